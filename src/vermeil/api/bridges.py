"""To and from spaCy's `Doc`s, Hugging Face datasets and pandas frames."""

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from vermeil.corpus import Corpus
from vermeil.errors import InputError, UsageError, require
from vermeil.files.notes import DataNotes
from vermeil.formats import docbin, huggingface, native
from vermeil.formats.shared.losses import fitted
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.io.inputs import Inputs, read, read_batches
from vermeil.settings.files import ReadOptions, WriteOptions


def to_spacy(inputs: Inputs, nlp: Any = None, **reading: Unpack[ReadOptions]) -> list[Any]:
    """A `Doc` for each document, with exactly its text, in the vocabulary of `nlp`."""
    vocab, losses = (nlp or require("spacy", "spacy").blank("xx")).vocab, DataNotes()
    batches = fitted(read_batches(inputs, **reading), docbin.HOLDS, "spaCy", {}, losses)
    docs = [doc for batch in batches for doc in docbin.docs_of(batch, vocab, losses)]
    losses.report("spaCy")
    return docs


def from_spacy(docs: Iterable[Any], span_group: str | None = None) -> Corpus:
    """The entities of some `Doc`s, or the spans in one of their groups."""
    notes = DataNotes()
    corpus = docbin.corpus_of([docs] if hasattr(docs, "ents") else docs, "spaCy", notes, span_group)
    notes.report()
    return corpus


def to_dataset(inputs: Inputs, scheme: str = "iob2", **reading: Unpack[ReadOptions]) -> Any:
    """A `datasets.Dataset` with a row of `tokens` and `ner_tags` for each sentence."""
    datasets, writing, losses = (
        require("datasets", "datasets"),
        WriteOptions(scheme=scheme),
        DataNotes(),
    )
    batches = fitted(read_batches(inputs, **reading), huggingface.HOLDS, "dataset", writing, losses)
    dataset = datasets.Dataset(huggingface.to_table(batches, writing, losses))
    losses.report("dataset")
    return dataset


def from_dataset(dataset: Any, **reading: Unpack[ReadOptions]) -> Corpus:
    """A `datasets.Dataset` of tokens and tags, or of texts."""
    if isinstance(dataset, dict):
        raise UsageError(f"Choose one split of the dataset: {', '.join(dataset)}.")
    placing = SpanResolver("dataset", reading, DataNotes())
    batches = dataset.with_format("arrow").iter(2000)
    return _gathered(
        huggingface.read_table(dataset.features.arrow_schema, batches, placing), placing
    )


def to_pandas(inputs: Inputs, by: str = "document", **reading: Unpack[ReadOptions]) -> Any:
    """A frame with a row for each line of the native file or, with `by="span"`, for each span."""
    if by not in ("document", "span"):
        raise UsageError.unknown("kind of row", by, ("document", "span"))
    pandas, records = require("pandas", "pandas"), native.to_records(read(inputs, **reading))
    if by == "document":
        return pandas.DataFrame(records, columns=None if records else ["id", "text"])
    spans = [
        (
            r["id"],
            r.get("annotator"),
            s["start"],
            s["end"],
            s["label"],
            r["text"][s["start"] : s["end"]],
            s.get("score"),
        )
        for r in records
        for s in r.get("spans", ())
    ]
    return pandas.DataFrame(
        spans, columns=["id", "annotator", "start", "end", "label", "covered", "score"]
    )


def from_pandas(frame: Any, **reading: Unpack[ReadOptions]) -> Corpus:
    """A frame with a row for each document: a text and perhaps `spans`, or tokens and tags."""
    records = frame.convert_dtypes().astype(object).where(frame.notna(), None).to_dict("records")
    cells = (
        {str(name): huggingface.to_json_value(value) for name, value in row.items()}
        for row in records
    )
    placing = SpanResolver("data frame", reading, DataNotes())
    return _gathered(huggingface.read_rows(cells, {}, placing), placing)


def _gathered(batches: Iterator[Corpus], placing: SpanResolver) -> Corpus:
    try:
        corpus = Corpus.concat(batches)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError.at(placing.where, None, str(error), "Correct that row.") from error
    if placing.tally:
        placing.tally.report()
    return read(corpus, **(placing.reading or {}))
