"""PubTator: a title line, an abstract line, and a tab-separated line for each mention."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.plain_text import replace_line_breaks
from vermeil.formats.shared.document_files import documents_with_ids
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import Mention, SpanResolver, make_mention
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(span_fields=("concept",))
_PASSAGE = re.compile(r"([^\s|]+)\|([a-zA-Z])\|(.*)")
_MENTION_START = r"\n[^\s|]+\t\d+\t\d+\t"


@dataclass
class _Article:
    """The passages and mentions of one article."""

    id: str
    line: int
    passages: list[str] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)


def _articles(source: Source) -> Iterator[_Article]:
    record, size = None, 0
    for number, line in source.lines():
        if (size := size + len(line)) > MAX_DOCUMENT_CHARACTERS:
            raise source.too_long(number, "the record", MAX_DOCUMENT_CHARACTERS)
        if not line.strip():
            continue
        passage = _PASSAGE.fullmatch(line.lstrip())
        if passage and (not record or passage[2] in "tT" or passage[1] != record.id):
            if record:
                yield record
            record, size = _Article(passage[1], number), 0
        fields = line.split("\t")
        if record and passage:
            record.passages.append(passage[3])
        elif not record or fields[0].strip() != record.id or len(fields) < 4:
            remedy = "After ID|t|title and ID|a|abstract, give ID, start, end, text and type with tabs between."
            raise source.error(
                number, f"{line[:60]!r} does not belong to the record above it", remedy
            )
        elif not fields[1].strip().isdecimal():
            source.note("Left out {}", "relation", 1, number)
        else:
            _, start, end, quote, label, concept, *_ = (*fields, "", "")
            extras = {"concept": concept.strip()} if concept.strip() else None
            with source.expecting("PubTator", number):
                record.mentions.append(
                    make_mention(start, end, label.strip(), quote=quote, extras=extras)
                )
    if record:
        yield record


def read(source: Source) -> Iterator[Document]:
    """Read each article as a document. A file with no mention at all is read as raw text."""
    judged = source.reading.get("all_read") or source.contains(_MENTION_START)
    for record in _articles(source):
        text = "\n".join(record.passages).removesuffix("\n")
        spans = (
            SpanResolver.for_source(source, record.line)
            .within(record.id)
            .spans(text, record.mentions)
        )
        yield Document(text, spans if spans or judged else None, record.id)


def _field(value: object) -> str:
    return replace_line_breaks(str(value)).replace("\t", " ")


def _lines(document: Document, notes: DataNotes) -> Iterator[str]:
    """Yield a document's lines. The text before its first line break is the title."""
    name = re.sub(r"[\s|]", "_", document.id or "")
    notes.add("wrote _ for white space or | in the id of {}", "document", name != document.id)
    title, _, abstract = document.text.partition("\n")
    title = replace_line_breaks(title if abstract else document.text, notes)
    abstract = replace_line_breaks(abstract, notes)
    yield f"{name}|t|{title}\n{name}|a|{abstract}\n"
    for span in document.spans or ():
        concept = (span.extras or {}).get("concept") or ""
        fields = (name, span.start, span.end, document.covered(span), span.label, concept)
        yield "\t".join(map(_field, fields)) + "\n"
    yield "\n"


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    empty, has_spans = 0, False
    with atomic_write(output) as stream:
        for document in documents_with_ids(batches):
            stream.write("".join(_lines(document, notes)).encode())
            empty += document.spans == ()
            has_spans = has_spans or bool(document.spans)
    if not has_spans:
        notes.add("has no mention, so cannot show that {} were annotated", "document", empty)
