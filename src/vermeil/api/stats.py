"""The `stats` function, which counts what a corpus holds."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from vermeil.arrays import run_bounds
from vermeil.corpus import Corpus
from vermeil.corpus.asked import is_fully_annotated
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import asked_labels
from vermeil.io.corpora import Inputs, read_batches_with_notes
from vermeil.results import Result, Table, percent
from vermeil.settings.files import ReadOptions


@dataclass
class Stats(Result):
    """The counts for a corpus. A document that three people annotated counts three times."""

    documents: int = 0
    annotated_documents: int = 0
    sentences: int = 0
    judged_sentences: int = 0  # the sentences that someone annotated
    sentences_with_spans: int = 0
    tokens: int = 0
    overlapping_spans: int = 0
    invalid_tag_sequences: int = 0
    schemes: list[str] = field(default_factory=list)
    labels: Counter[str] = field(default_factory=Counter)
    annotators: Counter[str] = field(default_factory=Counter)

    @property
    def spans(self) -> int:
        return self.labels.total()

    @property
    def entity_sentence_share(self) -> float | None:
        """The share of the annotated sentences that hold a span."""
        return self.sentences_with_spans / self.judged_sentences if self.judged_sentences else None

    def add(self, batch: Corpus) -> None:
        """Add a batch of documents to the counts."""
        tokens = segment(batch)
        first, last = tokens.token_ranges(batch.spans)
        sentence_of = run_bounds(tokens.opens.view(np.uint8))[1:] - 1
        bounds = tokens.sentence_bounds
        # A span adds 1 at its first sentence and takes it away after its last.
        changes = np.zeros(len(bounds), np.int64)
        np.add.at(changes, sentence_of[first[first < last]], 1)
        np.add.at(changes, sentence_of[last[first < last] - 1] + 1, -1)
        has_span = np.cumsum(changes)[:-1] > 0
        judged = np.ones(len(has_span), bool)
        if len(tokens) and not is_fully_annotated(batch):
            asked = asked_labels(batch, tokens.start, tokens.end).any(axis=1)
            judged = has_span | np.logical_or.reduceat(asked, bounds[:-1])
        self.documents += len(batch)
        self.annotated_documents += int(batch.annotated.sum())
        self.sentences += len(has_span)
        self.judged_sentences += int(judged.sum())
        self.sentences_with_spans += int(has_span.sum())
        self.tokens += len(tokens)
        self.overlapping_spans += len(batch.spans) - len(batch.spans.flattened())
        self.labels.update(batch.spans.label_counts())
        self.annotators.update(filter(None, batch.annotators))

    def to_json(self) -> dict[str, Any]:
        counts = {
            **vars(self),
            "spans": self.spans,
            "entity_sentence_share": self.entity_sentence_share,
        }
        return counts | {
            "labels": dict(self.labels.most_common()),
            "annotators": dict(self.annotators),
        }

    def summary(self) -> list[str | Table]:
        share = self.entity_sentence_share
        share_note = "" if share is None else f"{percent(share)}% of annotated"
        rows: list[tuple[str, int, str]] = [
            ("documents", self.documents, f"{self.annotated_documents:,} annotated"),
            ("sentences", self.sentences, f"{self.judged_sentences:,} annotated"),
            ("  with a span", self.sentences_with_spans, share_note),
            ("tokens", self.tokens, ""),
            ("spans", self.spans, f"{self.overlapping_spans:,} overlapping"),
        ]
        for label, count in self.labels.most_common():
            rows.append((f"  {label}", count, f"{percent(count / self.spans)}%"))
        if self.annotators:
            rows.append(("annotators", len(self.annotators), ""))
        if self.schemes:
            schemes = ", ".join(self.schemes).upper()
            rows.append(("invalid tag sequences", self.invalid_tag_sequences, schemes))
        return [Table(["", "count", ""], rows, "Counts")]


def stats(inputs: Inputs, **reading: Unpack[ReadOptions]) -> Stats:
    """Count the documents, sentences, tokens and spans of a corpus, one batch at a time.

    Args:
        inputs: The files, folders or corpora to count.
        **reading: The options for reading files, as in `read`.

    Returns:
        The counts. Tags count as invalid against the scheme that their file follows most closely.

    Example:
        >>> vermeil.stats("gold.conll").labels
    """
    counts, notes = Stats(), DataNotes()
    for batch in read_batches_with_notes(inputs, reading, notes):
        counts.add(batch)
    counts.invalid_tag_sequences, counts.schemes = notes.invalid_tags, sorted(notes.schemes)
    return counts
