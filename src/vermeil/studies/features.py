"""What the paper's pre-empter relies on (Derczynski and Bontcheva, Tables 11 and 12)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.studies.design import Materials
from vermeil.studies.estimates import ACCURACY, gain
from vermeil.studies.outcome import Chart, Table
from vermeil.studies.sampling import require_enough, with_spans
from vermeil.studies.sentences import (
    YES_NO_MEASURES,
    SentenceDesign,
    keeps,
    measures,
    yes_no_counts,
)
from vermeil.studies.trials import Measured, Trial, Trials
from vermeil.workflows.preempting import Preempter
from vermeil.workflows.preempting.detector import ANY
from vermeil.workflows.preempting.methods import new_detector
from vermeil.workflows.preempting.ngrams import GROUPS, LENGTHS
from vermeil.workflows.preempting.preempter import OWN_RULE, check_has_features

_ABLATION_SIZE, _LISTING_SIZE, _LISTED = 1_000, 10_000, 16
_NOTHING, _CHANGE = "nothing", "Change in accuracy"
# What is removed, and the groups and lengths that are left.
_ABLATIONS = {
    _NOTHING: (GROUPS, LENGTHS),
    **{f"{n}-grams": (GROUPS, tuple(m for m in LENGTHS if m != n)) for n in LENGTHS},
    **{f"{g}-grams": (tuple(h for h in GROUPS if h != g), LENGTHS) for g in GROUPS},
}


@dataclass(frozen=True)
class Features(SentenceDesign):
    name = "features"
    question = "Which features tell that a sentence holds a span?"

    base: int = 0  # training sentences for the ablation
    pool: int = 0  # ... and for the maximum-entropy model whose features are listed
    method: str = "svm"

    def settled(self, materials: Materials) -> Self:
        check_has_features(new_detector(self.method))
        pool = self.split(materials)[0]
        if with_spans(pool).all() or not with_spans(pool).any():
            cause = "the study needs sentences with spans and sentences without"
            raise InputError.at(pool.name, None, cause, "Choose other labels with --keep-label.")
        base = self.base or min(_ABLATION_SIZE, max(len(pool) // 2, 1))
        listing = self.pool or min(_LISTING_SIZE, len(pool))
        require_enough(
            pool,
            len(pool),
            max(base, listing),
            "sentences outside the test set",
            "--base or --pool",
        )
        return replace(self, base=base, pool=listing)

    def tables(self, materials: Materials, trials: Trials) -> list[Table]:
        pool, test = self.split(materials)

        def ablated(removed: str, repeat: int) -> Measured:
            (groups, lengths), seed = _ABLATIONS[removed], self.seed + repeat
            detector = new_detector(self.method, seed, groups=groups, lengths=lengths)
            kept = keeps(detector, pool[np.sort(self.order(pool, repeat)[: self.base])], test, seed)
            return {(removed,): yes_no_counts(test, kept[ANY], with_spans(test))}

        listed: dict[str, Trial] = {
            f"{removed}-{repeat}": partial(ablated, removed, repeat)
            for repeat in range(self.repeats)
            for removed in _ABLATIONS
        }
        record = trials.run(listed | {"strongest": partial(self._strongest, pool)})
        rows = [
            {"Removed": removed, **measures(record[removed,], YES_NO_MEASURES)}
            | {
                _CHANGE: gain(record[removed,], record[_NOTHING,], ACCURACY)
                if removed != _NOTHING
                else None
            }
            for removed in _ABLATIONS
        ]
        columns = [record[column,][0].tolist() for column in ("Group", "Feature", "Weight")]
        strongest = [
            {"Group": group, "Feature": repr(value), "Weight": weight}
            for group, value, weight in zip(*columns, strict=True)
        ]
        return [
            Table(
                "Ablation",
                rows,
                f"{self.method} from {self.base:,} sentences, tested on {len(test):,}; "
                f"means of {count_noun(self.repeats, 'draw')}.",
                Chart("bars", "Removed", [_CHANGE], axis=_CHANGE),
            ),
            Table(
                "Strongest features",
                strongest,
                f"maxent from {self.pool:,} sentences. A positive weight speaks for a span.",
            ),
        ]

    def _strongest(self, pool: Corpus) -> Measured:
        gold = pool[np.sort(self.order(pool, 0)[: self.pool])]
        preempter = Preempter("maxent", recall=OWN_RULE, whole_documents=True, seed=self.seed)
        features = preempter.fit(gold, calibrate=False).strongest(_LISTED)[ANY]
        return {
            (column,): np.array([feature[i] for feature in features])
            for i, column in enumerate(("Group", "Feature", "Weight"))
        }
