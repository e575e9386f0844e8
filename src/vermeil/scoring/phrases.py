"""Counts a system's errors by the phrase that they concern."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.results import Table
from vermeil.scoring.matching import find_identical
from vermeil.scoring.scores import Scores

_ROWS_IN_TABLE, _ROWS_IN_JSON = 10, 100
_MAX_SHOWN_CHARACTERS = 60


@dataclass(frozen=True, eq=False)
class PhraseErrors:
    """How often each phrase is wrong. White space within a phrase counts as one space.

    Attributes:
        false: The wrong predictions, by phrase and label.
        missed: The gold spans that were not found, by phrase and label.
        confused: The spans with the right offsets and the wrong label, by phrase, gold label and
            predicted label. They count as neither false nor missed.
    """

    false: Counter[tuple[str, ...]]
    missed: Counter[tuple[str, ...]]
    confused: Counter[tuple[str, ...]]

    @property
    def repeated_share(self) -> float:
        """The share of the errors that occur more than once."""
        counts = [*self.false.values(), *self.missed.values(), *self.confused.values()]
        return sum(count for count in counts if count > 1) / max(sum(counts), 1)

    @property
    def label_confusions(self) -> Counter[tuple[str, ...]]:
        """The counts of `confused` by gold label and predicted label."""
        return Counter(key[1:] for key in self.confused.elements())

    def to_json(self) -> dict[str, Any]:
        def rows(counts: Counter[tuple[str, ...]], *names: str) -> list[dict[str, Any]]:
            top = counts.most_common(_ROWS_IN_JSON)
            return [dict(zip(names, key, strict=True), count=count) for key, count in top]

        return {
            "false_phrases": rows(self.false, "text", "label"),
            "missed_phrases": rows(self.missed, "text", "label"),
            "confused_phrases": rows(self.confused, "text", "gold", "predicted"),
            "label_confusions": rows(self.label_confusions, "gold", "predicted"),
        }

    def tables(self) -> list[Table]:
        """Return a table of the most frequent errors of each kind that has any."""
        kinds = [
            ("Most frequent false phrases", ["False phrase", "Label"], self.false),
            ("Most frequent missed phrases", ["Missed phrase", "Label"], self.missed),
            ("Most frequent wrong labels", ["Confused phrase", "Gold", "Predicted"], self.confused),
            ("Most frequent confusions", ["Gold label", "Taken for"], self.label_confusions),
        ]
        return [
            Table(
                [*header, "Times"],
                [[*map(_shown, key), n] for key, n in counts.most_common(_ROWS_IN_TABLE)],
                caption,
                left=len(header),
            )
            for caption, header, counts in kinds
            if counts
        ]


def _shown(phrase: str) -> str:
    """Shorten a phrase, and replace the control characters that a terminal would act on."""
    if len(phrase) > _MAX_SHOWN_CHARACTERS:
        phrase = phrase[: _MAX_SHOWN_CHARACTERS - 1] + "…"
    return "".join("\ufffd" if c < " " or "\x7f" <= c <= "\x9f" else c for c in phrase)


def phrase_errors(scores: Scores) -> PhraseErrors:
    documents = scores.documents
    missed, false = scores.gold_spans[~scores.found], scores.predicted_spans[~scores.is_correct]
    partner = find_identical(documents, missed, false, same_label=False)
    confused, taken_for = missed[partner >= 0], false[partner[partner >= 0]]
    false = false[np.delete(np.arange(len(false)), partner[partner >= 0])]
    missed = missed[partner < 0]
    return PhraseErrors(
        _count(documents, false), _count(documents, missed), _count(documents, confused, taken_for)
    )


def _count(documents: Corpus, spans: SpanTable, *others: SpanTable) -> Counter[tuple[str, ...]]:
    """Count spans by their phrase, their label and the label of the same row in `others`."""
    rows = zip(spans.doc.tolist(), spans.start.tolist(), spans.end.tolist(), strict=True)
    phrases = [" ".join(documents.texts[doc][start:end].split()) for doc, start, end in rows]
    labels = [[table.labels[n] for n in table.label.tolist()] for table in (spans, *others)]
    return Counter(sorted(zip(phrases, *labels, strict=True)))  # Ties stay in alphabetical order.
