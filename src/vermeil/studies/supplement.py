"""A little gold, with and without silver for the rest (Kang et al. 2012, Table 2)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun
from vermeil.studies.chunkers import (
    COMBINED,
    DEFAULT,
    TRAINABLE,
    Documents,
    Exam,
    FixedChunkers,
    Layers,
    SilverDesign,
    part_of,
    pos_tagger,
    train_chunkers,
)
from vermeil.studies.design import Materials
from vermeil.studies.estimates import estimate, gain
from vermeil.studies.outcome import Chart, Table
from vermeil.studies.sampling import pool_and_test, require_enough, shuffled
from vermeil.studies.training import trained
from vermeil.studies.trials import Measured, Record, Trial, Trials, once
from vermeil.taggers import TrainingData, new_tagger

_PAPER_POOL = 500
_SHARES = (0.02, 0.05, 0.1, 0.2, 0.5)  # of the pool: 10, 25, 50, 100 and 250 of 500
GOLD, BOTH, SILVER = "Gold", "Gold + silver", "Silver"


@dataclass(frozen=True)
class Supplement(SilverDesign):
    name = "supplement"
    question = "How much does silver add to a little gold?"
    takes = ("test", "plain", "rules")

    sizes: tuple[int, ...] = ()  # gold documents; each set holds the one before
    pool: int = 0  # gold and silver documents together
    test_size: int | None = None  # documents; by default all that are not in the pool
    repeats: int = 10
    default_repeats: int = 3  # of those, how many also run Vermeil's default
    gold_pos: bool = False  # train on the silver documents' given sentences, tokens and POS

    def settled(self, materials: Materials) -> Self:
        corpus, held_out = materials.corpus, materials.test is None
        wanted = max(_PAPER_POOL, len(corpus) // 4, 2 * max(self.sizes, default=0))
        pool = self.pool or min(wanted, 3 * len(corpus) // 4 if held_out else len(corpus))
        require_enough(corpus, len(corpus), max(pool, 2) + held_out, "documents", "--pool")
        sizes = self.sizes or tuple(sorted({max(round(share * pool), 1) for share in _SHARES}))
        require_enough(corpus, pool, max(sizes) + 1, "documents for gold and silver", "--sizes")
        design = replace(self, pool=pool, sizes=sizes)
        return replace(
            design.with_labels_of(corpus), default_repeats=min(self.default_repeats, self.repeats)
        )

    def tables(self, materials: Materials, trials: Trials) -> list[Table]:
        run = _Run(self, materials)
        listed: dict[str, Trial] = {"whole": run.whole_pool}
        for kind, repeats, trial in (
            ("paper", self.repeats, run.paper),
            ("default", self.default_repeats, run.default),
        ):
            for repeat in range(repeats):
                for size in self.sizes:
                    listed[f"{kind}-{size}-{repeat}"] = partial(trial, size, repeat)
        if self.default_repeats:
            listed["default-whole"] = run.default_on_whole_pool
        record = trials.run(listed)
        about = (
            f"Gold and silver together are always {self.pool:,} documents, and the test set is "
            f"{len(run.test.gold):,} others. Means of {count_noun(self.repeats, 'draw')}, and for Vermeil's "
            f"default of the first {self.default_repeats}; alone, that is the crf with the same raw text."
        )
        return [*(self._table(record, label, about) for label in self.labels), self._silver(record)]

    def _table(self, record: Record, label: str, about: str) -> Table:
        rows = [
            {
                "System": system,
                "Gold documents": size,
                GOLD: estimate(alone),
                BOTH: estimate(record[system, size, BOTH, label]),
                "Gain": gain(record[system, size, BOTH, label], alone),
            }
            for system in (*TRAINABLE, COMBINED, DEFAULT)
            for size in (*self.sizes, self.pool)
            if (alone := record[system, size, GOLD, label])
        ]
        chart = Chart("lines", "Gold documents", [GOLD, BOTH], each="System")
        return Table(f"F1 on {label}", rows, about, chart)

    def _silver(self, record: Record) -> Table:
        rows = [
            {"Gold documents": size, **{n: estimate(record[SILVER, size, n]) for n in self.labels}}
            for size in self.sizes
        ]
        return Table("F1 of the silver itself", rows, "Against the gold that was withheld.")


class _Run:
    def __init__(self, design: Supplement, materials: Materials):
        self.design, self.materials, seed = design, materials, design.seed
        documents = Documents.of(materials.corpus, materials.plain)
        pool, others = pool_and_test(materials.corpus, design.pool, seed, bool(materials.test))
        self.pool, held_out = documents[pool], materials.test or documents.plain[others]
        held_out = held_out[np.sort(shuffled(len(held_out), seed, "test")[: design.test_size])]
        self.test = Exam(held_out, design, materials.corpus.labels)
        self.text = Exam(self.pool.plain, design, materials.corpus.labels)
        self.fixed = FixedChunkers(materials, seed)
        self.pool_pos = once(lambda: pos_tagger(self.pool.gold, seed))

    def _drawn(self, size: int, repeat: int) -> tuple[np.ndarray, np.ndarray]:
        order = shuffled(len(self.pool), self.design.seed, "gold", repeat)
        return np.sort(order[:size]), np.sort(order[size:])

    def _marks(self, layers: Layers, fixed: Layers, size: int, kind: str) -> Measured:
        systems = {**layers, COMBINED: self.test.vote(layers | fixed)}
        return {
            name: counts
            for system, layer in systems.items()
            for name, counts in self.test.marks(layer, system, size, kind).items()
        }

    def whole_pool(self) -> Measured:
        gold, pos = self.pool.gold, self.pool_pos()
        layers = self.test.layers(train_chunkers(gold, pos, self.design.seed))
        return self._marks(layers, self.fixed.layers(gold, pos, self.test)[0], len(gold), GOLD)

    def paper(self, size: int, repeat: int) -> Measured:
        (own, rest), seed = self._drawn(size, repeat), self.design.seed + repeat
        gold = self.pool.gold[own]
        pos = pos_tagger(gold, seed)
        teachers = train_chunkers(gold, pos, seed)
        fixed_on_test, fixed_on_text = self.fixed.layers(gold, pos, self.test, self.text)
        unseen = Exam(self.pool.plain[rest], self.design, self.text.known)
        silver = unseen.vote(unseen.layers(teachers) | part_of(fixed_on_text, rest))
        students = train_chunkers(
            Corpus.concat([gold, self.pool[rest].teaching(silver, self.design.gold_pos)]),
            self.pool_pos() if self.design.gold_pos else pos,
            seed,
        )
        return {
            **self._marks(self.test.layers(teachers), fixed_on_test, size, GOLD),
            **self._marks(self.test.layers(students), fixed_on_test, size, BOTH),
            **self.text.marks_on(rest, silver, SILVER, size),
        }

    def _alone(self, data: TrainingData, seed: int) -> Measured:
        layer = self.test.layer(trained(new_tagger("crf", seed), data), DEFAULT)
        return self.test.marks(layer, DEFAULT, len(data.gold), GOLD)

    def default_on_whole_pool(self) -> Measured:
        return self._alone(TrainingData(self.pool.gold), self.design.seed)

    def default(self, size: int, repeat: int) -> Measured:
        (own, rest), seed = self._drawn(size, repeat), self.design.seed + repeat
        gold, raw = self.pool.gold[own], self.pool[rest].raw
        model = self.materials.default_silver(raw, gold, None, seed)
        layer = self.test.layer(model, DEFAULT)
        alone = self._alone(TrainingData(gold, raw=raw), seed)
        return alone | self.test.marks(layer, DEFAULT, size, BOTH)
