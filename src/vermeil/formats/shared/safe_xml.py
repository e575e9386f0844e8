"""Reads and writes XML. The parser never loads an external entity or uses the network."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from vermeil.errors import InputError, UsageError
from vermeil.files.limits import MAX_MARKUP_CHARACTERS, MAX_WHOLE_FILE_SIZE
from vermeil.files.notes import DataNotes
from vermeil.files.source import Source

Element = Any

_READ_BYTES = 1 << 16
_LEGACY_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf)""", re.IGNORECASE)
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _named_encoding(source: Source) -> str | None:
    """Return the `encoding` option, unless the file is Unicode or declares a legacy encoding."""
    named = source.reading.get("encoding")
    if not named or source.decoding.encoding in ("utf-16", "utf-32"):
        return None
    if _LEGACY_ENCODING.match(source.magic) and not named.lower().startswith("utf"):
        return None
    return source.decoding.encoding.removesuffix("-sig")


def _parse_events(
    source: Source, event: str, tags: tuple[str, ...] | None, limit: int = MAX_WHOLE_FILE_SIZE
) -> Iterator[Element]:
    """Parse the file in pieces, and yield the element of each `event`.

    `limit` is the most bytes allowed between two elements with one of `tags` or, without `tags`, in
    the whole file.
    """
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
        raise UsageError(f"`encoding=...`: {error}. Try utf-8 or windows-1252.") from error
    try:
        with source.binary() as stream:
            piece, pending_bytes = stream.read(_READ_BYTES).lstrip(b" \t\r\n"), 0
            while piece:
                parser.feed(piece)
                pending_bytes += len(piece)
                for _, element in parser.read_events():
                    pending_bytes = 0 if tags else pending_bytes
                    yield element
                if pending_bytes > limit:
                    raise source.too_long(None, "a document", limit)
                piece = stream.read(_READ_BYTES)
        parser.close()
        yield from (element for _, element in parser.read_events())
    except etree.XMLSyntaxError as error:
        raise _syntax_error(error, source) from None


def _syntax_error(error: Any, source: Source) -> InputError:
    """Return lxml's syntax error as an error that gives the line and a remedy."""
    detail = re.sub(
        r",? (line \d+|use XML_PARSE_HUGE|try XML_PARSE_HUGE).*",
        "",
        error.msg or "",
        flags=re.DOTALL,
    )
    remedy = "Correct it, or get the file again."
    if "encod" in detail.lower() or "UTF-8" in detail:
        remedy = "Name its encoding, as in `encoding='windows-1252'`."
    elif "entity" in detail.lower():
        remedy = "Entities from outside the file are never loaded: write the text itself."
    return source.error(error.lineno, f"this is not valid XML ({detail.strip()})", remedy)


def local_name(element: Element) -> str:
    """Return an element's tag without its namespace."""
    return element.tag.rpartition("}")[2]


def root_name(source: Source) -> str:
    return local_name(next(_parse_events(source, "start", None)))


def parse_root(source: Source, expected: str) -> Element:
    """Parse the whole file and return its root, whose tag must be `expected`."""
    if root_name(source) != expected:
        raise ValueError(f"its root is not <{expected}>")
    root, *_ = _parse_events(source, "start", (f"{{*}}{expected}",))  # unpacking parses to the end
    return root


def iter_elements(source: Source, *tags: str) -> Iterator[Element]:
    """Yield each element with one of `tags`. To save memory, it is cleared before the next one."""
    for element in _parse_events(source, "end", tags, MAX_MARKUP_CHARACTERS):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def inner_text(element: Element | None) -> str:
    """Return all the text inside an element, without its markup."""
    if element is None:
        return ""
    return "".join(element.itertext()) if len(element) else element.text or ""


def replace_illegal(text: str, notes: DataNotes | None = None) -> str:
    """Replace each character that XML forbids with a space, so that no offset moves."""
    cleaned, count = _ILLEGAL.subn(" ", text)
    if notes:
        notes.add("wrote {} as spaces, since XML forbids them", "control character", count)
    return cleaned


def add_child(parent: Element, tag: str, text: object = None, **attributes: object) -> Element:
    """Append a child element to `parent` and return it."""
    child = etree.SubElement(
        parent, tag, {k: replace_illegal(str(v)) for k, v in attributes.items()}
    )
    child.text = None if text is None else replace_illegal(str(text))
    return child
