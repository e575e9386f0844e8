"""Converts corpora to and from spaCy's `Doc`s, Hugging Face datasets and pandas data frames."""

from collections.abc import Iterable
from typing import Any, Unpack

from vermeil.corpus import Corpus
from vermeil.errors import UsageError, require
from vermeil.files.notes import DataNotes
from vermeil.formats import docbin, huggingface, native
from vermeil.formats.shared.losses import restrict_to_capabilities
from vermeil.io.corpora import Inputs, read, read_batches
from vermeil.io.values import read_values
from vermeil.settings.files import ReadOptions, WriteOptions


def to_spacy(inputs: Inputs, nlp: Any = None, **reading: Unpack[ReadOptions]) -> list[Any]:
    """Convert a corpus to spaCy's `Doc`s.

    Args:
        inputs: The files, folders or corpora to convert.
        nlp: The pipeline whose vocabulary the `Doc`s use. The default is a blank one.
        **reading: The options for reading files, as in `read`.

    Returns:
        A `Doc` for each document, with exactly its text and with its spans in `doc.ents`.

    Example:
        >>> docs = vermeil.to_spacy("gold.jsonl")
    """
    vocab, losses = (nlp or require("spacy", "spacy").blank("xx")).vocab, DataNotes()
    batches = restrict_to_capabilities(
        read_batches(inputs, **reading), docbin.CAPABILITIES, "spaCy", {}, losses
    )
    docs = [doc for batch in batches for doc in docbin.corpus_to_docs(batch, vocab, losses)]
    losses.report("spaCy")
    return docs


def from_spacy(docs: Iterable[Any], span_group: str | None = None) -> Corpus:
    """Convert spaCy's `Doc`s to a corpus.

    Args:
        docs: One `Doc`, or several.
        span_group: A key of `doc.spans` to read in place of the entities.

    Returns:
        A corpus with a document for each `Doc`.

    Example:
        >>> corpus = vermeil.from_spacy(nlp.pipe(texts))
    """
    notes = DataNotes()
    corpus = docbin.docs_to_corpus(
        [docs] if hasattr(docs, "ents") else docs, "spaCy", notes, span_group
    )
    notes.report()
    return corpus


def to_dataset(inputs: Inputs, scheme: str = "iob2", **reading: Unpack[ReadOptions]) -> Any:
    """Convert a corpus to a Hugging Face dataset.

    Args:
        inputs: The files, folders or corpora to convert.
        scheme: The tag scheme, such as `iob2` or `bioes`.
        **reading: The options for reading files, as in `read`.

    Returns:
        A `datasets.Dataset` with a row of `tokens` and `ner_tags` for each sentence.

    Example:
        >>> dataset = vermeil.to_dataset("gold.jsonl")
    """
    datasets = require("datasets", "datasets")
    writing, losses = WriteOptions(scheme=scheme), DataNotes()
    batches = restrict_to_capabilities(
        read_batches(inputs, **reading), huggingface.CAPABILITIES, "dataset", writing, losses
    )
    dataset = datasets.Dataset(huggingface.to_table(batches, writing, losses))
    losses.report("dataset")
    return dataset


def from_dataset(dataset: Any, **reading: Unpack[ReadOptions]) -> Corpus:
    """Convert a Hugging Face dataset to a corpus.

    Args:
        dataset: One split of a dataset, whose rows hold tokens and tags or plain texts.
        **reading: The options of `read`, such as the `column` that holds the tags.

    Returns:
        A corpus with the documents of the dataset.

    Example:
        >>> corpus = vermeil.from_dataset(dataset["train"], column="chunk_tags")
    """
    return read(dataset, **reading)


def to_pandas(inputs: Inputs, by: str = "document", **reading: Unpack[ReadOptions]) -> Any:
    """Convert a corpus to a pandas data frame.

    Args:
        inputs: The files, folders or corpora to convert.
        by: `"document"` for a row for each document and annotator, or `"span"` for each span.
        **reading: The options for reading files, as in `read`.

    Returns:
        A data frame. With `by="document"`, its columns are the fields of the native file.

    Example:
        >>> vermeil.to_pandas("gold.jsonl", by="span").label.value_counts()
    """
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
    """Convert a pandas data frame to a corpus.

    Args:
        frame: A frame whose rows hold a text and perhaps `spans`, or tokens and tags. An index
            other than 0, 1, 2... gives the ids or, if there is an id column, a field.
        **reading: The options of `read`, such as the `text_field` that holds the text.

    Returns:
        A corpus with the documents of the frame.

    Example:
        >>> corpus = vermeil.from_pandas(frame, text_field="abstract")
    """
    return read(read_values(frame, reading), **reading)
