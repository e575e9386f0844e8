"""XML that never loads an outside entity or touches the network."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from vermeil.errors import InputError, UsageError
from vermeil.files.limits import LARGEST_WHOLE_FILE, LONGEST_WITH_MARKUP
from vermeil.files.notes import DataNotes
from vermeil.files.source import Source

Element = Any

_PIECE = 1 << 16
_DECLARES_OLDER = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf)""", re.IGNORECASE)
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _named_encoding(source: Source) -> str | None:
    """`--encoding` is for files that are not Unicode and declare no older encoding themselves."""
    named = source.reading.get("encoding")
    if not named or source.decoding.encoding in ("utf-16", "utf-32"):
        return None
    if _DECLARES_OLDER.match(source.magic) and not named.lower().startswith("utf"):
        return None
    return source.decoding.encoding.removesuffix("-sig")


def _events(
    source: Source, event: str, tags: tuple[str, ...] | None, limit: int = LARGEST_WHOLE_FILE
) -> Iterator[Element]:
    try:
        parser = etree.XMLPullParser(
            (event,),
            tag=tags,
            resolve_entities="internal",
            no_network=True,
            load_dtd=False,  # and leave collect_ids alone: turning it off makes libxml2 load DTDs
            remove_comments=True,
            remove_pis=True,
            encoding=_named_encoding(source),
        )
    except LookupError as error:
        raise UsageError(f"--encoding: {error}. Try utf-8 or windows-1252.") from error
    try:
        with source.binary() as stream:
            piece, held = stream.read(_PIECE).lstrip(b" \t\r\n"), 0
            while piece:
                parser.feed(piece)
                held += len(piece)
                for _, element in parser.read_events():
                    held = 0 if tags else held
                    yield element
                if held > limit:
                    raise source.too_long(None, "a document", limit)
                piece = stream.read(_PIECE)
        parser.close()
        yield from (element for _, element in parser.read_events())
    except etree.XMLSyntaxError as error:
        raise _explained(error, source) from None


def _explained(error: Any, source: Source) -> InputError:
    detail = re.sub(
        r",? (line \d+|use XML_PARSE_HUGE|try XML_PARSE_HUGE).*",
        "",
        error.msg or "",
        flags=re.DOTALL,
    )
    remedy = "Correct it, or get the file again."
    if "encod" in detail.lower() or "UTF-8" in detail:
        remedy = "Name its encoding, as in --encoding windows-1252."
    elif "entity" in detail.lower():
        remedy = "Entities from outside the file are never loaded: write the text itself."
    return source.error(error.lineno, f"this is not valid XML ({detail.strip()})", remedy)


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def root_name(source: Source) -> str:
    return local_name(next(_events(source, "start", None)))


def root_of(source: Source, expected: str) -> Element:
    """The whole tree."""
    root, *_ = (
        _events(source, "start", (f"{{*}}{expected}",)) if root_name(source) == expected else [None]
    )
    if root is None:
        raise ValueError(f"its root is not <{expected}>")
    return root


def elements(source: Source, *tags: str) -> Iterator[Element]:
    """Each element with one of `tags`, in flat memory: it is gone once the next is asked for."""
    for element in _events(source, "end", tags, LONGEST_WITH_MARKUP):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def text_in(element: Element | None) -> str:
    """All the text inside, without the markup."""
    if element is None:
        return ""
    return "".join(element.itertext()) if len(element) else element.text or ""


def legal(text: str, tally: DataNotes | None = None) -> str:
    """The text with a space for each character that XML forbids, so that no offset moves."""
    cleaned, count = _ILLEGAL.subn(" ", text)
    if tally:
        tally.add("wrote {} as spaces, since XML forbids them", "control character", count)
    return cleaned


def add(parent: Element, tag: str, text: object = None, **attributes: object) -> Element:
    child = etree.SubElement(parent, tag, {k: legal(str(v)) for k, v in attributes.items()})
    child.text = None if text is None else legal(str(text))
    return child
