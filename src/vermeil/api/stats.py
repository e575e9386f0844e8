"""What a corpus holds."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from vermeil.arrays import bounds_of
from vermeil.corpus import Corpus
from vermeil.corpus.asked import is_fully_judged
from vermeil.corpus.segmentation.tokens import segment
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import asked_labels
from vermeil.io.inputs import Inputs, read_noting
from vermeil.results import percent
from vermeil.settings.files import ReadOptions
from vermeil.tables import text_table


@dataclass
class Stats:
    """Counts over lines: a document that three people annotated counts three times."""

    documents: int = 0
    annotated_documents: int = 0
    sentences: int = 0
    judged_sentences: int = 0  # those that someone was asked about and answered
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
        """The share of the judged sentences that hold a span."""
        return self.sentences_with_spans / self.judged_sentences if self.judged_sentences else None

    def add(self, batch: Corpus) -> None:
        tokens = segment(batch)
        first, last = tokens.token_ranges(batch.spans)
        sentence_of = bounds_of(tokens.opens.view(np.uint8))[1:] - 1
        bounds = tokens.sentence_bounds
        covers = np.zeros(len(bounds), np.int64)
        np.add.at(covers, sentence_of[first[first < last]], 1)
        np.add.at(covers, sentence_of[last[first < last] - 1] + 1, -1)
        bearing = np.cumsum(covers)[:-1] > 0
        judged = np.ones(len(bearing), bool)
        if len(tokens) and not is_fully_judged(batch):
            asked = asked_labels(batch, tokens.start, tokens.end).any(axis=1)
            judged = bearing | np.logical_or.reduceat(asked, bounds[:-1])
        self.documents += len(batch)
        self.annotated_documents += int(batch.annotated.sum())
        self.sentences += len(bearing)
        self.judged_sentences += int(judged.sum())
        self.sentences_with_spans += int(bearing.sum())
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

    def __str__(self) -> str:
        share = self.entity_sentence_share
        rows: list[tuple[str, object, str]] = [
            ("documents", self.documents, f"{self.annotated_documents:,} annotated"),
            ("sentences", self.sentences, f"{self.judged_sentences:,} judged"),
            (
                "  with a span",
                self.sentences_with_spans,
                "" if share is None else f"{percent(share)}% of judged",
            ),
            ("tokens", self.tokens, ""),
            ("spans", self.spans, f"{self.overlapping_spans:,} overlapping"),
            *(
                (f"  {name}", n, f"{percent(n / self.spans)}%")
                for name, n in self.labels.most_common()
            ),
        ]
        if self.annotators:
            rows.append(("annotators", len(self.annotators), ""))
        if self.schemes:
            rows.append(
                (
                    "invalid tag sequences",
                    self.invalid_tag_sequences,
                    ", ".join(self.schemes).upper(),
                )
            )
        return text_table(["", "count", ""], rows)


def stats(inputs: Inputs, **reading: Unpack[ReadOptions]) -> Stats:
    """Count documents, sentences, tokens and labels, in flat memory.

    Tags count as invalid against the scheme that their file follows most closely.
    """
    counts, tally = Stats(), DataNotes()
    for batch in read_noting(inputs, reading, tally):
        counts.add(batch)
    counts.invalid_tag_sequences, counts.schemes = tally.invalid_tags, sorted(tally.schemes)
    return counts
