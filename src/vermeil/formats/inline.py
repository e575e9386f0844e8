"""Annotation inside running text: `Mira/B-PER left/O`, or `<ENAMEX TYPE="PERSON">Mira</ENAMEX> left`.

Each line is a document, and its text is read without the markup.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from vermeil.corpus import Corpus, Document, Span
from vermeil.files.source import Source
from vermeil.formats.plain_text import line_groups
from vermeil.formats.shared.document_files import document_id
from vermeil.formats.shared.standoff import SpanResolver, join_tokens
from vermeil.formats.shared.tag_spellings import is_outside, is_positional
from vermeil.formats.shared.tags import TaggedDocument, TagReader

_SEPARATORS = "|/_"
_SAMPLE_WORDS = 5000
_MIN_TAGGED_WORDS = 0.9  # the share of words that end in a tag
_MIN_OUTSIDE_TAGS = 0.3
_MIN_LOOSE_TAGS = 0.15  # an article about tagging has fewer among its words
_MIN_WORDS_WITH_POS = 8
_MIN_MUC_LINES = 0.02
_MIN_MARKED_LINES = 0.2  # fewer may be ordinary text that quotes some markup
_POS_TAG = re.compile(r"[A-Z]{1,6}[\d$]?(?:[-+|][A-Z]+\$?)*|-[A-Z]+-|\W{1,2}")

_ENTITY_NAMES = (
    "per|pers|person|loc|location|org|organi[sz]ation|misc|gpe|np|vp|pp|entity|ne|persname"
    "|placename|orgname|gene|protein|disease|chemical|drug|species"
)
_MUC_ELEMENT = re.compile(r"<(?:b_)?(?:ENAMEX|TIMEX[23]?|NUMEX)\s[^<>]*>", re.IGNORECASE)
_NOT_MUC_TAG = re.compile(r"</?(?!(?:[be]_)?(?:ENAMEX|TIMEX|NUMEX))[^\W\d][^<>]*>", re.IGNORECASE)
_TYPED_NAMES = (
    "category|cons|rs|name|term|annotation|mention|ent|tag"  # with the label as an attribute
)
_STRUCTURE_NAMES = frozenset(
    "a abbr b big blockquote body br caption center cite code dd del div dl doc docno dt em font "
    "h1 h2 h3 h4 h5 h6 head headline hl hr html i img input ins kbd li link mark ol option p pre q "
    "s script sentence small span strong style sub sup table td text th title tr tt u ul".split()
)
_ELEMENT = re.compile(
    r"""<(?P<close>/?)(?P<name>[^\W\d][\w.:-]*+)(?P<rest>(?:[\s=](?:"[^"<]*"|'[^'<]*'|[^<>])*+)?/?)>"""
)
_LABEL_ATTRIBUTE = re.compile(
    r"""(?:^|\b(?:type|label|category|sem|tag)\s*)=\s*(?:"([^"]+)"|'([^']+)'|([^\s"']+))""",
    re.IGNORECASE,
)
# Rasa's `[Mira](PER)`, and `[PER Mira]`.
_BRACKETED = (
    re.compile(r"\[(?P<words>[^\[\]\n]+)\]\((?P<label>(?!URL\)|LINK\))[A-Z][A-Z_-]+)\)"),
    re.compile(
        rf"\[(?P<label>{_ENTITY_NAMES.upper()}|ADJP|ADVP|SBAR|PRT):? +(?P<words>[^\[\]\n]*[^\[\]\s]) *\]"
    ),
)
_HEADER_ELEMENT = re.compile(r"<(DOCNO|DOCID)>[^<]*</\1>|<[?!][^<>]*>", re.IGNORECASE)
_MAX_SPAN_LINES = 20
_CHARACTER_REFERENCE = re.compile(r"&#?\w+;")


def _tag_layout(source: Source) -> tuple[str, bool, bool] | None:
    """Return the mark between a word and its tags, and whether it has a POS tag and a span tag."""
    lines = (line for line in source.head_lines() if not line.startswith("-DOCSTART-"))
    words = "\n".join(lines).split(maxsplit=_SAMPLE_WORDS)[:_SAMPLE_WORDS]
    joined = "".join(words)
    for separator in _SEPARATORS:
        if joined.count(separator) < _MIN_TAGGED_WORDS * len(words):
            continue
        pairs = [pair for word in words if (pair := _split_word(word, separator))[0]]
        if not pairs or len(pairs) < _MIN_TAGGED_WORDS * len(words):
            continue
        tags = Counter(tag for _, tag in pairs)
        positional = sum(n for tag, n in tags.items() if is_positional(tag) and not tag.islower())
        outside = tags["O"] or sum(
            n for tag, n in tags.items() if tag.isupper() and is_outside(tag)
        )
        if len(words) > 1 and (
            positional + outside >= _MIN_TAGGED_WORDS * len(pairs)
            or (outside >= _MIN_OUTSIDE_TAGS * len(pairs) and len(words) == len(pairs))
            or (outside >= _MIN_OUTSIDE_TAGS * len(pairs) and outside >= _MIN_WORDS_WITH_POS)
        ):
            has_pos = all(_split_word(word, separator)[0] for word, _ in pairs)
            return separator, has_pos, True
        are_pos = sum(n for tag, n in tags.items() if _POS_TAG.fullmatch(tag))
        are_pos *= any(len(tag) > 1 for tag in tags)
        is_running_text = len(words) >= 3 * source.head.strip().count("\n")
        if is_running_text and are_pos >= max(_MIN_TAGGED_WORDS * len(words), _MIN_WORDS_WITH_POS):
            return separator, True, False
    return None


def _split_word(word: str, separator: str) -> tuple[str, str]:
    """Split off the last tag. The word is empty if there is none."""
    if separator == "_" and (found := re.fullmatch(r"(.+?)_([BIESLU]-\w+)", word)):
        return found[1], found[2]  # the label may hold an underscore too
    form, _, tag = word.rpartition(separator)
    return (form, tag) if tag else ("", word)


def has_tagged_words(source: Source) -> bool:
    """Return whether the words carry tags. With one word on a line, `|` divides CoNLL columns."""
    layout = _tag_layout(source)
    return bool(layout and (layout[0] != "|" or not _has_word_on_each_line(source)))


def _has_word_on_each_line(source: Source) -> bool:
    return all(len(line.split()) <= 1 for line in source.head_lines())


def _tagged_documents(
    source: Source, separator: str, has_pos: bool, has_tags: bool
) -> Iterator[TaggedDocument]:
    groups = line_groups(source) if _has_word_on_each_line(source) else None
    lines = ((n, " ".join(group)) for n, group in groups) if groups else source.lines()
    for number, line in lines:
        if not line.strip() or line.startswith("-DOCSTART-"):
            continue
        words, columns = line.split(), []
        for _ in range(has_pos + has_tags):
            pairs = [_split_word(word, separator) for word in words]
            if untagged := [tag for word, tag in pairs if not word]:
                remedy = f"Write each as word{separator}TAG, or give `from_format='lines'`."
                raise source.error(number, f"{untagged[0][:60]!r} lacks a tag", remedy)
            words = [word for word, _ in pairs]
            columns.append([tag for _, tag in pairs])
        text, tokens, sentences = join_tokens([words])
        pos = columns[-1] if has_pos else None
        yield (
            Document(text, tokens=tokens, pos=pos, sentences=sentences),
            columns[0] if has_tags else None,
        )


def read_tags(source: Source) -> Iterator[Corpus]:
    if not (layout := _tag_layout(source)):
        raise ValueError("its words do not end in tags, as in Mira/B-PER")
    reader = TagReader(SpanResolver.for_source(source))
    return reader.annotate_documents(_tagged_documents(source, *layout))


def _element_label(element: re.Match[str]) -> str | None:
    """Return the label that an opening tag gives its words, or None if it is only structure."""
    name = element["name"]
    if name.lower() in _STRUCTURE_NAMES or element["rest"].endswith("/"):
        return None
    if found := _LABEL_ATTRIBUTE.search(element["rest"]):
        return found[1] or found[2] or found[3]
    return name.removeprefix("START:")  # OpenNLP writes <START:person> and <END>


def _element_name(element: re.Match[str]) -> tuple[str, bool]:
    """Return the name that pairs an opening tag with a closing one, and whether this one closes."""
    if element["name"] == "END" and not element["close"]:
        return "start", True
    if element["name"].startswith(("b_", "e_")):  # as in IEER's <b_enamex> and <e_enamex>
        return element["name"][2:], element["name"].startswith("e_")
    return element["name"].lower().partition(":")[0], bool(element["close"])


def _marks_entity(line: str) -> bool:
    """Return whether a line has a pair of tags that is unlikely to be anything but an entity."""
    opened = {}
    for element in _ELEMENT.finditer(line):
        name, closes = _element_name(element)
        if closes and name in opened:
            return True
        is_entity = element["name"].isupper() or re.fullmatch(f"{_ENTITY_NAMES}|start", name)
        is_typed = re.fullmatch(_TYPED_NAMES, name) and _LABEL_ATTRIBUTE.search(element["rest"])
        if not closes and _element_label(element) and (is_entity or is_typed):
            opened[name] = element
    return any(pattern.search(line) for pattern in _BRACKETED)


def is_muc(source: Source) -> bool:
    """Return whether the file marks entities with MUC's ENAMEX, TIMEX and NUMEX."""
    lines = [line for line in source.head_lines() if line.strip()]
    marked = sum(bool(_MUC_ELEMENT.search(line)) for line in lines)
    return marked >= max(_MIN_MUC_LINES * len(lines), 1)


def has_marked_spans(source: Source) -> bool:
    if "<" not in source.head and "[" not in source.head:
        return False
    lines = [line for line in source.head_lines() if line.strip()]
    return is_muc(source) or sum(map(_marks_entity, lines)) >= max(
        _MIN_MARKED_LINES * len(lines), 1
    )


def _unescape(text: str) -> str:
    return _CHARACTER_REFERENCE.sub(lambda found: html.unescape(found[0]), text)


def _strip_markup(marked: str, first_line: int, source: Source) -> Document | None:
    """Return the text and its spans, or None if a span is still open at its end."""
    for pattern in _BRACKETED:
        marked = pattern.sub(r'<ne type="\g<label>">\g<words></ne>', marked)
    elements = list(_ELEMENT.finditer(marked))
    closed = {name for name, closes in map(_element_name, elements) if closes}
    pieces, at, length = [], 0, 0
    unclosed: list[tuple[str, str, int]] = []  # the name, label and start of each open span
    spans: list[tuple[int, int, str]] = []
    for element in elements:
        name, closes = _element_name(element)
        is_markup = name in closed or name in _STRUCTURE_NAMES or element["rest"] or name == "start"
        if not (is_markup or re.fullmatch(_ENTITY_NAMES, name)):
            continue  # a word in angle brackets, such as <unk>
        pieces.append(_unescape(marked[at : element.start()]))
        length, at = length + len(pieces[-1]), element.end()
        if name == "start":  # OpenNLP pads its tags with spaces
            at += marked.startswith(" ", at) and (not closes or pieces[-1].endswith(" "))
        if closes and name not in _STRUCTURE_NAMES and unclosed:
            opened, label, start = unclosed.pop()
            if opened != name:
                cause = f"{element[0]} closes no open tag"
                raise source.error(first_line, cause, "Close each tag before the one around it.")
            spans.append((start, length, label))
        elif not closes and (own := _element_label(element)):
            unclosed.append((name, own, length))
    if unclosed:
        return None
    text = "".join([*pieces, _unescape(marked[at:])])
    shift = len(text) - len(text.lstrip())
    trimmed = [
        Span(end - len(covered.lstrip()) - shift, start + len(covered.rstrip()) - shift, label)
        for start, end, label in spans
        if (covered := text[start:end]).strip()
    ]
    return Document(text.strip(), sorted(trimmed))


def _marked_lines(source: Source) -> Iterator[Document]:
    """Yield each line as a document, together with the next ones if a span runs on into them."""
    wrappers = _NOT_MUC_TAG if is_muc(source) else _wrapper_pattern(source)
    pending: list[str] = []
    first = 1
    for number, line in source.lines():
        first = first if pending else number
        pending.append(wrappers.sub("", _HEADER_ELEMENT.sub("", line)))
        if document := _strip_markup("\n".join(pending), first, source):
            pending = []
            if document.text:
                yield document
        elif len(pending) > _MAX_SPAN_LINES:
            break
    if pending:
        raise source.error(first, "a tag is never closed", "Close it, or remove it.")


def _wrapper_pattern(source: Source) -> re.Pattern[str]:
    """Return a pattern for the tags of elements that wrap whole lines, and so mark no span."""
    names = set()
    for line in map(str.strip, source.head_lines()):
        elements = list(_ELEMENT.finditer(line))
        if not elements or elements[0].start():
            continue
        name, _ = _element_name(elements[0])
        own = [element for element in elements if _element_name(element)[0] == name]
        wraps_others = len(own) == 2 < len(elements) and own[1].end() == len(line)
        is_entity = re.fullmatch(f"{_ENTITY_NAMES}|start", name)
        if not is_entity and (elements[0][0] == line or wraps_others):
            names.add(re.escape(elements[0]["name"]))
    return re.compile(rf"</?(?:{'|'.join(sorted(names)) or 'DOC'})(?:\s[^<>]*)?>")


def read_spans(source: Source) -> Iterator[Document]:
    """Read each line as a document or, in a folder, the whole file as one."""
    if source.root is None:
        yield from _marked_lines(source)
        return
    lines, spans, at = list(_marked_lines(source)), [], 0
    for line in lines:
        spans.append([Span(s.start + at, s.end + at, s.label) for s in line.spans or ()])
        at += len(line.text) + 1
    text = "\n".join(line.text for line in lines)
    yield Document(text, list(chain(*spans)), document_id(source))


def refuse_loose_tags(source: Source) -> None:
    """Stop at a text whose words are mixed with tags in a layout that no reader knows."""
    words = Counter(re.split(r"""[\s,;|/'"\[\]()]+""", source.head)[:_SAMPLE_WORDS])
    begins = [word for word in words if word.startswith("B-") and len(word) > 3]
    insides = [f"I{word[1:]}" for word in begins if f"I{word[1:]}" in words]
    count = words["O"] + sum(words[word] for word in (*begins, *insides))
    has_outside = words["O"] >= max(sum(map(words.__getitem__, begins)), 2)
    if begins and (insides or has_outside) and count >= _MIN_LOOSE_TAGS * words.total():
        SpanResolver.for_source(source).refuse_unread(
            f"it holds tags such as {begins[0]}, in a layout that Vermeil cannot work out",
            "Put a token and its tag on each line, or name the format with `from_format=...`.",
        )
