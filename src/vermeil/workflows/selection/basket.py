"""The units taken so far, and the two ways of taking more."""

from collections.abc import Callable

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.compiled.hashing import number_keys
from vermeil.corpus import Corpus
from vermeil.corpus.duplicates import DuplicateFilter
from vermeil.corpus.excerpts import cut
from vermeil.taggers.crf.tagger import CRF
from vermeil.workflows.selection.budget import Budget
from vermeil.workflows.selection.greedy import Greedy
from vermeil.workflows.selection.lessons import Syllabus
from vermeil.workflows.selection.survey import Survey

_ROUNDS = 4
SHORTLIST_TOKENS = 2_000_000
_SHORTLIST_BUDGETS = 4  # the shortlist also costs at least this many times the budget


class Basket:
    def __init__(
        self,
        survey: Survey,
        seen: DuplicateFilter,
        budget: Budget,
        advance: Callable[[float], None],
    ):
        self._survey, self._seen, self._budget, self._advance = survey, seen, budget, advance
        self.asked = survey.facts.wanted.copy()
        self.taken, self.is_random, self.is_repeat = np.zeros((3, len(self.asked)), bool)
        self.spent = 0

    def _take(self, unit: int, cost: int) -> bool:
        if not self._seen.add_if_new(self._survey.text_of(unit)):
            self.is_repeat[unit] = True
            return False
        self.taken[unit] = True
        self.spent += cost
        self._advance(cost)
        return True

    def fill_at_random(self, limit: int, seed: int) -> None:
        """A random unit is asked every label, or it could not calibrate them."""
        facts = self._survey.facts
        cost = self._budget.costs(facts.sizes, facts.offered.sum(axis=1))
        order = np.random.default_rng([seed, 1]).permutation(
            np.flatnonzero((cost > 0) & (cost <= limit))
        )
        for unit, own in zip(order.tolist(), cost[order].tolist(), strict=True):
            if self.spent + own <= limit:
                self._take(unit, own)
        self.asked[self.taken] = facts.offered[self.taken]
        self.is_random = self.taken & facts.is_sample

    def fill_by_coverage(self, crf: CRF, gold: Corpus, seed: int) -> None:
        facts, limit = self._survey.facts, self._budget.steps
        cost = self._budget.costs(facts.sizes, self.asked.sum(axis=1))
        unlisted = np.zeros(len(cost), bool)
        offered = np.flatnonzero(cost)
        unlisted[offered[number_keys(facts.hashes[offered])[1]]] = True
        # A second shortlist is needed only when the first ran out because it was mostly repeats.
        while (unlisted := unlisted & ~self.taken & (cost <= limit - self.spent)).any():
            listed, stands_for = self._shortlist(unlisted, cost, seed)
            unlisted[listed] = False
            candidates = Corpus.concat(
                cut(batch, parts) for batch, parts, _ in self._survey.by_batch(listed)
            )
            self._fill_from(
                Syllabus(crf, gold, candidates.unannotated(), stands_for), listed, cost[listed]
            )
            if limit - self.spent < np.median(cost[listed]):
                break

    def _shortlist(self, eligible: Bools, cost: Ints, seed: int) -> tuple[Ints, Floats]:
        """What is taken and what may be, and how many units each stands for.

        A large pool is thinned by priority sampling (Duffield, Lund and Thorup 2007), which
        favours doubtful units and still lets sums over the pool be estimated without bias.
        """
        facts, units = self._survey.facts, np.flatnonzero(eligible)
        weight = (facts.doubt[units] / cost[units]) ** 2 + 1e-12
        priority = weight / (1 - np.random.default_rng([seed, 2]).random(len(units)))
        order = np.argsort(-priority, kind="stable")
        count = 1 + max(
            np.searchsorted(np.cumsum(facts.sizes[units[order]]), SHORTLIST_TOKENS),
            np.searchsorted(np.cumsum(cost[units[order]]), _SHORTLIST_BUDGETS * self._budget.steps),
        )
        bar = priority[order[count]] if count < len(order) else 0
        stands_for = self.taken.astype(np.float64)
        stands_for[units[order[:count]]] = np.maximum(bar / weight[order[:count]], 1)
        listed = np.flatnonzero(stands_for)
        return listed, stands_for[listed]

    def _fill_from(self, syllabus: Syllabus, listed: Ints, cost: Ints) -> None:
        begun, limit = self.spent, self._budget.steps
        for done in range(1, _ROUNDS + 1):
            left = cost * ~(self.taken | self.is_repeat)[listed] * (cost <= limit - self.spent)
            if not left.any():
                return
            taken = np.flatnonzero(self.taken[listed])
            greedy = Greedy(syllabus.lessons(taken), left)
            for earlier in taken.tolist():
                greedy.cover(earlier)
            goal = begun + (limit - begun) * done // _ROUNDS
            while self.spent < goal and (best := greedy.best(limit - self.spent)) is not None:
                if self._take(int(listed[best]), int(cost[best])):
                    greedy.cover(best)
