"""A tagger trained on a random, a pre-empted or a selected batch (Derczynski and Bontcheva,
Tables 4 and 6)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.errors import UsageError
from vermeil.feedback import count_noun
from vermeil.studies.design import Materials
from vermeil.studies.estimates import gain
from vermeil.studies.outcome import Chart, Table
from vermeil.studies.sampling import require_enough, token_counts
from vermeil.studies.sentences import SentenceDesign, keeps, tagger_marks, tagger_row
from vermeil.studies.trials import Measured, Record, Trials
from vermeil.workflows.preempting.detector import ANY
from vermeil.workflows.preempting.methods import DEFAULT_METHOD, METHODS
from vermeil.workflows.selection import Budget, select_from

_PAPER_SIZE = 500
_BASE, _RANDOM, _PREEMPTED = "base", "+ random", "+ pre-empted"
_BY_DEFAULT = "+ pre-empted, Vermeil's default"
_AS_LONG, _SELECTED = "+ random, as many tokens", "+ select, as many tokens"


@dataclass(frozen=True)
class Downstream(SentenceDesign):
    name = "downstream"
    question = "Which batch of annotation gives the best tagger?"

    base: int = 0  # random sentences, from which the pre-empter learns too
    add: int = 0
    method: str = "svm"
    tagger: str = "crf"

    def settled(self, materials: Materials) -> Self:
        if self.method not in METHODS:
            raise UsageError.unknown("method", self.method, METHODS)
        pool = self.split(materials)[0]
        usual = max(min(_PAPER_SIZE, len(pool) // 6), 1)
        base, add = self.base or usual, self.add or usual
        require_enough(
            pool, len(pool), base + add, "sentences outside the test set", "--base or --add"
        )
        return replace(self, base=base, add=add)

    def tables(self, materials: Materials, trials: Trials) -> list[Table]:
        pool, test = self.split(materials)
        record = trials.run(
            {
                str(repeat): partial(self._trial, pool, test, repeat)
                for repeat in range(self.repeats)
            }
        )
        about = (
            f"The {self.tagger}, tested on {len(test):,} sentences; means of {count_noun(self.repeats, 'draw')}. "
            f"The paper's pre-empter is {self.method}. A pre-empted batch is the first sentences "
            "that it keeps, which may be fewer than were asked for."
        )
        cost = "Annotators are paid for what they read, and pre-empted sentences tend to be longer."
        return [
            _table(record, "At equal sentences", [_BASE, _RANDOM, _PREEMPTED, _BY_DEFAULT], about),
            _table(record, "At equal tokens", [_BASE, _AS_LONG, _PREEMPTED, _SELECTED], cost),
        ]

    def _trial(self, pool: Corpus, test: Corpus, repeat: int) -> Measured:
        order, seed = self.order(pool, repeat), self.seed + repeat
        base, rest = pool[order[: self.base]], pool[order[self.base :]]
        sizes = token_counts(rest)
        preempted, by_default = (
            np.flatnonzero(keeps(method, base, rest, seed)[ANY])[: self.add]
            for method in (self.method, DEFAULT_METHOD)
        )
        budget = int(sizes[preempted].sum())
        batches = {
            _BASE: np.arange(0),
            _RANDOM: np.arange(self.add),
            _PREEMPTED: preempted,
            _BY_DEFAULT: by_default,
            _AS_LONG: np.flatnonzero(sizes.cumsum() <= budget),
            _SELECTED: _selected(base, rest, budget, seed),
        }
        measured: Measured = {}
        for name, rows in batches.items():
            measured |= tagger_marks(
                name, self.tagger, Corpus.concat([base, rest[rows]]), test, seed
            )
        return measured


def _selected(gold: Corpus, pool: Corpus, tokens: int, seed: int) -> Ints:
    if not tokens:
        return np.arange(0)
    raw = replace(pool.unannotated(), ids=[str(row) for row in range(len(pool))])
    known = gold if gold.labels else gold[:0]
    chosen = select_from(
        raw.batches(), known, Budget(tokens), whole_documents=True, seed=seed, jobs=1
    )
    return np.array(chosen.corpus.ids, np.int64)


def _table(record: Record, title: str, names: list[str], about: str) -> Table:
    """`names` begins with the base and then the random batch."""
    rows = [
        tagger_row(record, name)
        | {"F1 − random": gain(record[name,], record[names[1],]) if number > 1 else None}
        for number, name in enumerate(names)
    ]
    return Table(title, rows, about, Chart("bars", "Training set", ["F1"]))
