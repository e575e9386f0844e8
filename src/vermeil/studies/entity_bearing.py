"""Adding and removing text with and without spans (Derczynski and Bontcheva, Tables 1, 2, 7, 8)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.studies.design import Materials
from vermeil.studies.estimates import BEARING, estimate, gain
from vermeil.studies.outcome import Chart, Table
from vermeil.studies.sampling import require_enough, sentences_of, token_counts, with_spans
from vermeil.studies.sentences import SentenceDesign, tagger_marks, tagger_row, yes_no_counts
from vermeil.studies.trials import Measured, Trials
from vermeil.workflows.units import Units

_PAPER_SIZE = 2_000
_BASE, _WITHOUT, _RANDOM, _WITH, _AS_LONG = _ADDED = (
    "base",
    "+ without spans",
    "+ random",
    "+ with spans",
    "+ random, as many tokens",
)
_ALL, _LESS_WITHOUT, _LESS_WITH = _REMOVED = ("all", "− without spans", "− with spans")


@dataclass(frozen=True)
class EntityBearing(SentenceDesign):
    name = "entity-bearing"
    question = "Does text with spans teach a tagger more than text without?"

    base: int = 0  # sentences
    add: int = 0
    remove: int | None = None  # 0 leaves that part out
    tagger: str = "crf"

    def settled(self, materials: Materials) -> Self:
        pool = self.split(materials)[0]
        bearing = int(with_spans(pool).sum())
        rarer = min(bearing, len(pool) - bearing)
        if rarer < 2:
            cause = f"{bearing:,} of its {len(pool):,} sentences hold a span, so there is nothing to compare"
            raise InputError.at(pool.name, None, cause, "Choose rarer labels with --keep-label.")
        base = self.base or min(_PAPER_SIZE, max(len(pool) // 5, 1))
        require_enough(pool, len(pool), base + 2, "sentences outside the test set", "--base")
        left = min(
            int((with_spans(pool)[self.order(pool, repeat)[base:]] == kind).sum())
            for repeat in range(self.repeats)
            for kind in (True, False)
        )
        # The default must not depend on the draws, or more repeats would change it.
        add = self.add or max(min(_PAPER_SIZE, rarer * (len(pool) - base) // len(pool) * 3 // 4), 1)
        remove = min(_PAPER_SIZE, rarer * 3 // 4) if self.remove is None else self.remove
        require_enough(pool, left, add, "more sentences of the rarer kind", "--add or --base")
        require_enough(pool, rarer, remove, "sentences of the rarer kind", "--remove")
        return replace(self, base=base, add=add, remove=remove)

    def tables(self, materials: Materials, trials: Trials) -> list[Table]:
        pool, test = self.split(materials)

        def trial(name: str, repeat: int) -> Measured:
            training = pool[np.sort(self._drawn(pool, name, repeat))]
            return tagger_marks(name, self.tagger, training, test, self.seed + repeat)

        removed = _REMOVED if self.remove else ()
        record = trials.run(
            {
                f"{number}-{repeat}": partial(trial, name, repeat)
                for repeat in range(self.repeats)
                for number, name in enumerate((*_ADDED, *removed))
            }
        )
        added = [
            tagger_row(record, name)
            | {
                column: None if name in (_BASE, other) else gain(record[name,], record[other,])
                for column, other in (("F1 − base", _BASE), ("F1 − random", _RANDOM))
            }
            for name in _ADDED
        ]
        equal = {
            "Training set": _WITH,
            "F1 − random, as many tokens": gain(record[_WITH,], record[_AS_LONG,]),
        }
        less = [
            tagger_row(record, name)
            | {"F1 − all": None if name == _ALL else gain(record[name,], record[_ALL,])}
            for name in removed
        ]
        about = (
            f"The {self.tagger}, tested on {len(test):,} sentences with {len(test.spans):,} spans. "
            f"Means of {count_noun(self.repeats, 'draw')}."
        )
        longer = "Sentences with spans tend to be longer, and so to cost more."
        return [
            _distribution(materials.corpus),
            Table("Adding text", added, about, Chart("bars", "Training set", ["F1"])),
            Table("At equal tokens", [equal], longer),
            Table("Removing text", less, about),
        ]

    def _drawn(self, pool: Corpus, name: str, repeat: int) -> Ints:
        order, bearing = self.order(pool, repeat), with_spans(pool)
        if name in _REMOVED:
            gone = order[bearing[order] == (name == _LESS_WITH)][: self.remove]
            return order if name == _ALL else np.setdiff1d(order, gone)
        base, rest = order[: self.base], order[self.base :]
        if name == _AS_LONG:
            sizes = token_counts(pool)
            budget = sizes[rest[bearing[rest]][: self.add]].sum()
            return np.append(base, rest[sizes[rest].cumsum() <= budget])
        offered = {
            _BASE: rest[:0],
            _WITHOUT: rest[~bearing[rest]],
            _RANDOM: rest,
            _WITH: rest[bearing[rest]],
        }
        return np.append(base, offered[name][: self.add])


def _distribution(corpus: Corpus) -> Table:
    sentences = sentences_of(corpus)
    holding = Units.of(sentences, whole_documents=True).holding(corpus.labels)
    columns = {"any": holding.any(axis=1), **dict(zip(corpus.labels, holding.T, strict=True))}
    rows = [
        {
            "Label": label,
            "With": int(own.sum()),
            "Without": int((~own).sum()),
            "Share": estimate([yes_no_counts(sentences, own, own)], BEARING),
        }
        for label, own in columns.items()
    ]
    return Table("Sentences with spans", rows)
