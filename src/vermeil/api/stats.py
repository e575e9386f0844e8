"""The `stats` function, which counts what a corpus holds."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any, Unpack

import numpy as np

from vermeil.arrays import run_bounds
from vermeil.corpus import Corpus
from vermeil.corpus.asked import is_fully_annotated
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import asked_labels
from vermeil.io.corpora import Inputs, track_batches
from vermeil.results import Result, Table, percent
from vermeil.settings.converting import StatsSettings
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings


@dataclass(frozen=True)
class EntityCount:
    """How often one text is a span of some label, and in how many documents."""

    text: str
    mentions: int
    documents: int


class _EntityCounter:
    """Counts the texts of spans by label. Texts that differ only in white space are the same."""

    def __init__(self) -> None:
        self._mentions: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._documents: Counter[tuple[str, str]] = Counter()

    def add(self, batch: Corpus) -> None:
        spans, seen = batch.spans, set()
        columns = (spans.doc, spans.start, spans.end, spans.label)
        for doc, start, end, number in zip(*(own.tolist() for own in columns), strict=True):
            label, text = spans.labels[number], " ".join(batch.texts[doc][start:end].split())
            self._mentions[label][text] += 1
            seen.add((doc, label, text))
        self._documents.update(key[1:] for key in seen)

    def commonest(self, label: str, count: int) -> list[EntityCount]:
        found = self._mentions[label].most_common(count)
        return [EntityCount(text, own, self._documents[label, text]) for text, own in found]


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
    entities: dict[str, list[EntityCount]] = field(default_factory=dict)  # commonest, by label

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
            "entities": {label: list(map(asdict, own)) for label, own in self.entities.items()},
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
        entities = [
            (
                label,
                own.text if len(own.text) <= 60 else f"{own.text[:59]}…",
                own.mentions,
                own.documents,
            )
            for label, listed in self.entities.items()
            for own in listed
        ]
        header = ["Label", "Most frequent", "Mentions", "Documents"]
        frequent = Table(header, entities, "The most frequent entities", left=2) if entities else ""
        return [Table(["", "count", ""], rows, "Counts"), frequent]


@takes_settings(StatsSettings)
def stats(inputs: Inputs, *, settings: StatsSettings, **reading: Unpack[ReadOptions]) -> Stats:
    """Count the documents, sentences, tokens and spans of a corpus, one batch at a time.

    Args:
        inputs: The files, folders or corpora to count.
        **reading: The options for reading files, as in `read`.

    Returns:
        The counts, with the most frequent `entities` of each label.
        Tags count as invalid against the scheme that their file follows most closely.

    Example:
        >>> vermeil.stats("gold.conll").labels
    """
    counts, notes, entities = Stats(), DataNotes(), _EntityCounter()
    for batch in track_batches(inputs, reading, "Counting", notes):
        counts.add(batch)
        if settings.top:
            entities.add(batch)
    for label, _ in counts.labels.most_common():
        counts.entities[label] = entities.commonest(label, settings.top)
    counts.invalid_tag_sequences, counts.schemes = notes.invalid_tags, sorted(notes.schemes)
    return counts
