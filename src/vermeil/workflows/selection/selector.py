"""`Selector`, which chooses units from a pool and remembers what it has chosen."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.compiled.hashing import number_keys
from vermeil.corpus import Corpus
from vermeil.corpus.duplicates import DuplicateFilter
from vermeil.corpus.sampling import random_order
from vermeil.corpus.segmentation.segmenter import learn_sentence_conventions
from vermeil.feedback import muted
from vermeil.taggers import ProbabilisticTagger, TrainingData
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.features.word_statistics import learn_word_statistics
from vermeil.workflows.drawn import RANDOM, SELECT, ChosenUnits, as_selection
from vermeil.workflows.selection.budget import Budget
from vermeil.workflows.selection.coverage import GreedyCoverage, Shortlist
from vermeil.workflows.selection.pool import UnitPool, read_pool
from vermeil.workflows.units import TextUnits

BATCH_SHORTLIST_TOKENS = 2_000_000
INTERACTIVE_SHORTLIST_TOKENS = 150_000
_MIN_SHORTLIST_BUDGETS = 4  # A batch's shortlist costs at least this many times the budget.
_BATCH_ROUNDS = 4  # Uncertainty is computed this many times while a batch is filled.
_SELF_TRAINING_EPOCHS = 5
_CLUSTERED_CHARACTERS = 2_000_000  # of the pool, for a tagger that has no word clusters
_MIN_PRIORITY_WEIGHT = 1e-12  # A unit with no uncertainty can still be sampled.
_RANDOM_STREAM, _SHORTLIST_STREAM = 1, 2  # These keep the two uses of the seed independent.


class Selector:
    """Chooses sentences (or documents) to annotate, at random or by feature coverage.

    It never chooses a text that is the same as, or nearly the same as, one in the gold or one that
    it chose before. `fill_at_random` and `fill_by_coverage` choose a batch. For annotation with a
    model in the loop, `next` gives a few units at a time. It is quick, and may be called while
    another thread is in `update`.

    Attributes:
        gold: The annotation so far, including all the answers that were added.
        spent: The cost of the chosen units, in tokens or judgments.
        is_chosen: Per unit, whether it was chosen.
        is_random: Per unit, whether it was chosen as part of a random sample.
        is_repeat: Per unit, whether it was passed over as a near-duplicate.
        asked: Per unit and label, what is asked if the unit is chosen.

    Example:
        >>> selector = Selector.from_batches(vermeil.read("raw.jsonl").batches())
        >>> first = selector.selection(selector.next(5))  # at random, as there is no tagger yet
        >>> selector.add_answers(vermeil.read("gold.jsonl"))
        >>> selector.update(vermeil.train(selector.gold))
        >>> texts = [selector.pool.unit_text(unit) for unit in selector.next(5)]
    """

    def __init__(
        self,
        pool: UnitPool,
        gold: Corpus,
        budget: Budget,
        seed: int = 0,
        on_spend: Callable[[float], None] = lambda cost: None,
    ):
        self.pool, self.gold, self.budget, self.seed = pool, gold, budget, seed
        self.spent = 0
        self.asked = pool.worth_asking.copy()
        self.is_chosen, self.is_random, self.is_repeat = np.zeros((3, len(pool)), bool)
        self._is_answered = np.zeros(len(pool), bool)
        self._on_spend, self._lock = on_spend, threading.RLock()
        self._word_features: WordFeatures | None = None
        self._ranking: tuple[ProbabilisticTagger, Ints, GreedyCoverage] | None = None
        self._updates = 0
        self._seen = DuplicateFilter()
        self.exclude(self._judged_texts(gold))

    @classmethod
    def from_batches(
        cls,
        batches: Iterable[Corpus],
        gold: Corpus | None = None,
        *,
        whole_documents: bool = False,
        seed: int = 0,
        jobs: int | None = None,
    ) -> Self:
        """Return a selector over raw text, with no limit on what it may spend."""
        gold = Corpus.of_texts([]) if gold is None else gold
        conventions = learn_sentence_conventions(gold)
        pool = UnitPool(read_pool(batches, seed), conventions, whole_documents, jobs=jobs)
        return cls(pool, gold, Budget(), seed)

    def exclude(self, texts: Iterable[str]) -> None:
        """Never choose these texts or their near-duplicates."""
        with self._lock:
            for text in texts:
                self._seen.add(text)

    def add_answers(self, answers: Corpus) -> None:
        """Add annotated documents to `gold`. They need not have been chosen here."""
        texts = self._judged_texts(answers)
        with self._lock:
            self.exclude(texts)
            self.gold = Corpus.concat([self.gold, answers])
            answered = set(texts)
            for unit in np.flatnonzero(self.is_chosen & ~self._is_answered).tolist():
                self._is_answered[unit] = self.pool.unit_text(unit) in answered

    def update(self, tagger: ProbabilisticTagger) -> None:
        """Make `next` choose by the uncertainty of a newly trained tagger.

        Each call scores a fresh sample of the pool, so the tagger's work does not grow with it.
        """
        self._updates += 1
        cost = self._costs()
        eligible = self._eligible(cost) & ~self.is_repeat
        if eligible.any():
            shortlist = self._shortlist(tagger, eligible, cost, INTERACTIVE_SHORTLIST_TOKENS)
            self._ranking = tagger, shortlist.units, self._greedy(shortlist, tagger, cost)
        else:
            self._ranking = None

    def next(self, count: int = 1, at_random: bool = False) -> list[int]:
        """Choose `count` more units, or as many as are left, and return their numbers in order.

        They are drawn at random if `at_random` is set, or if `update` has not been called yet.
        """
        chosen: list[int] = []
        with self._lock:
            while len(chosen) < count:
                unit = None if at_random else self._next_by_coverage()
                if unit is None and (unit := self._next_at_random()) is None:
                    break
                chosen.append(unit)
        return chosen

    def is_new(self, unit: int) -> bool:
        """Return whether a unit is unlike everything in the gold and everything chosen."""
        with self._lock:
            return self.pool.unit_text(unit) not in self._seen

    def take(self, unit: int) -> bool:
        """Choose a particular unit unless it is a repeat, and return whether it was chosen."""
        with self._lock:
            return self._choose(unit, int(self._costs(slice(unit, unit + 1))[0]))

    def fill_at_random(self, max_spent: int) -> None:
        """Choose random units for as long as `spent` stays within `max_spent`."""
        for unit, cost in self._random_order(max_spent):
            if self.spent + cost <= max_spent:
                self._choose_at_random(unit, cost)

    def fill_by_coverage(self, tagger: ProbabilisticTagger) -> None:
        """Spend the rest of the budget on the units that will teach `tagger` most."""
        cost = self._costs()
        unlisted = self._eligible(cost)
        min_cost = _MIN_SHORTLIST_BUDGETS * self.budget.max_cost
        # A second shortlist is needed only when the first ran out because it was mostly repeats.
        while (unlisted := unlisted & ~self.is_chosen & (cost <= self.remaining)).any():
            shortlist = self._shortlist(tagger, unlisted, cost, BATCH_SHORTLIST_TOKENS, min_cost)
            unlisted[shortlist.units] = False
            self._fill_from(shortlist, tagger, cost)
            if self.remaining < np.median(cost[shortlist.units]):
                break

    def selection(self, units: Sequence[int] | Ints, cut: bool = False) -> Corpus:
        """Return the documents that hold `units`, in the pool's order, asking about only those.

        With `cut`, each unit is a document of its own.
        """
        selections = []
        for batch, table, group in self.pool.group_by_batch(np.sort(np.asarray(units, np.int64))):
            chosen = ChosenUnits(
                table, self.asked[group], self.pool.labels, SELECT, self.is_random[group], RANDOM
            )
            selections.append(as_selection(batch, chosen, cut))
        return Corpus.concat(selections)

    @property
    def remaining(self) -> int:
        return self.budget.max_cost - self.spent

    def _judged_texts(self, gold: Corpus) -> list[str]:
        """Return the annotated text, divided in each way that the pool might be divided."""
        sentences = TextUnits.of(gold, conventions=self.pool.conventions)
        divisions = [sentences, sentences.split_like_raw_text()]
        if self.pool.whole_documents:
            divisions.append(TextUnits.of(gold, whole_documents=True))
        return [
            text
            for units in divisions
            for text, is_judged in zip(units.texts(), units.is_any_judged().tolist(), strict=True)
            if is_judged
        ]

    def _costs(self, units: slice = slice(None)) -> Ints:
        return self.budget.costs(self.pool.sizes[units], self.asked[units].sum(axis=1))

    def _choose(self, unit: int, cost: int) -> bool:
        """Choose a unit unless it is a repeat, and return whether it was chosen."""
        if self.is_chosen[unit]:
            return False
        if not self._seen.add_if_new(self.pool.unit_text(unit)):
            self.is_repeat[unit] = True
            return False
        self.is_chosen[unit] = True
        self.spent += cost
        self._on_spend(cost)
        return True

    def _choose_at_random(self, unit: int, cost: int) -> bool:
        if not self._choose(unit, cost):
            return False
        # A random unit is asked every label, because otherwise it could not calibrate them.
        self.asked[unit], self.is_random[unit] = (
            self.pool.available[unit],
            self.pool.is_random[unit],
        )
        return True

    def _random_order(self, max_cost: int) -> Iterator[tuple[int, int]]:
        """Return the units that cost at most `max_cost` in a random order, each with its cost."""
        cost = self.budget.costs(self.pool.sizes, self.pool.available.sum(axis=1))
        units = np.flatnonzero((cost > 0) & (cost <= max_cost))
        units = units[random_order(len(units), [self.seed, _RANDOM_STREAM])]
        return zip(units.tolist(), cost[units].tolist(), strict=True)

    @cached_property
    def _random_queue(self) -> Iterator[tuple[int, int]]:
        return self._random_order(self.budget.max_cost)

    def _next_at_random(self) -> int | None:
        for unit, cost in self._random_queue:
            if cost <= self.remaining and self._choose_at_random(unit, cost):
                return unit
        return None

    def _next_by_coverage(self) -> int | None:
        while (ranking := self._ranking) is not None:
            tagger, units, greedy = ranking
            if (unit := self._choose_greedily(units, greedy)) is not None:
                return unit
            self.update(tagger)  # The shortlist has run out.
        return None

    def _choose_greedily(self, units: Ints, greedy: GreedyCoverage) -> int | None:
        while (row := greedy.propose(self.remaining)) is not None:
            unit = int(units[row])
            if self.take(unit):
                greedy.cover(row)
                return unit
        return None

    def _eligible(self, cost: Ints) -> Bools:
        """Return which units can still be chosen, counting only the first copy of each text."""
        is_first = np.zeros(len(cost), bool)
        units = np.flatnonzero(cost)
        is_first[units[number_keys(self.pool.hashes[units])[1]]] = True
        return is_first & ~self.is_chosen & (cost <= self.remaining)

    def _shortlist(
        self,
        tagger: ProbabilisticTagger,
        eligible: Bools,
        cost: Ints,
        tokens: int,
        min_cost: int = 0,
    ) -> Shortlist:
        """Return the chosen units and a sample of the eligible ones, of about `tokens` tokens.

        This is priority sampling (Duffield, Lund and Thorup 2007). It favours uncertain units,
        and its weights still estimate sums over the pool without bias.
        """
        units = np.flatnonzero(eligible)
        weight = (self.pool.uncertainty[units] / cost[units]) ** 2 + _MIN_PRIORITY_WEIGHT
        random = np.random.default_rng([self.seed, _SHORTLIST_STREAM, self._updates])
        priority = weight / (1 - random.random(len(units)))
        order = np.argsort(-priority, kind="stable")
        count = 1 + max(
            np.searchsorted(np.cumsum(self.pool.sizes[units[order]]), tokens),
            np.searchsorted(np.cumsum(cost[units[order]]), min_cost),
        )
        threshold = priority[order[count]] if count < len(order) else 0
        represented = self.is_chosen.astype(np.float64)
        represented[units[order[:count]]] = np.maximum(threshold / weight[order[:count]], 1)
        listed = np.flatnonzero(represented)
        texts, word_features = self.pool.excerpts(listed), self._word_features_for(tagger)
        return Shortlist(listed, texts, represented[listed], tagger, word_features)

    def _word_features_for(self, tagger: ProbabilisticTagger) -> WordFeatures:
        """Return the tagger's own word clusters if it has any, and otherwise learn some, once."""
        own = getattr(tagger, "word_features", None)
        if isinstance(own, WordFeatures) and own.statistics:
            return own
        if self._word_features is None:
            tokens = tagger.segment(self.pool.text.sample(_CLUSTERED_CHARACTERS))
            statistics = learn_word_statistics(tokens, self.seed).without_singletons()
            self._word_features = WordFeatures(statistics=statistics)
        return self._word_features

    def _open_costs(self, units: Ints, cost: Ints) -> Ints:
        """Return the cost of each of `units`, or 0 if it can no longer be chosen."""
        is_open = ~(self.is_chosen[units] | self.is_repeat[units]) & (cost[units] <= self.remaining)
        return np.where(is_open, cost[units], 0)

    def _greedy(
        self, shortlist: Shortlist, tagger: ProbabilisticTagger, cost: Ints
    ) -> GreedyCoverage:
        state = shortlist.coverage_state(tagger)
        greedy = GreedyCoverage(state, self._open_costs(shortlist.units, cost))
        for row in np.flatnonzero(self.is_chosen[shortlist.units]).tolist():
            greedy.cover(row)
        return greedy

    def _fill_from(self, shortlist: Shortlist, tagger: ProbabilisticTagger, cost: Ints) -> None:
        spent_before, available = self.spent, self.remaining
        for round_number in range(1, _BATCH_ROUNDS + 1):
            if not self._open_costs(shortlist.units, cost).any():
                return
            greedy = self._greedy(shortlist, self._self_trained(tagger, shortlist), cost)
            goal = spent_before + available * round_number // _BATCH_ROUNDS
            while self.spent < goal:
                if self._choose_greedily(shortlist.units, greedy) is None:
                    break

    def _self_trained(
        self, tagger: ProbabilisticTagger, shortlist: Shortlist
    ) -> ProbabilisticTagger:
        """Return a tagger trained as if annotators had confirmed its tags on the chosen units.

        Its uncertainty falls on all the text that resembles them, in ways that single features
        cannot show.
        """
        pending = np.flatnonzero((self.is_chosen & ~self._is_answered)[shortlist.units])
        if not len(pending):
            return tagger
        training = Corpus.concat([self.gold, tagger.tag(shortlist.texts[pending])])
        if not training.labels:
            return tagger
        with muted():
            clone = tagger.clone(tagger.seed + len(pending), _SELF_TRAINING_EPOCHS)
            return clone.fit(TrainingData(training))
