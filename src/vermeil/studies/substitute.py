"""Silver in place of gold for a new domain (Kang et al. 2012, Table 1 and the discussion)."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.splitting import assign_folds
from vermeil.errors import InputError, UsageError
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
from vermeil.studies.sampling import groups_of, require_enough, shuffled
from vermeil.studies.training import trained
from vermeil.studies.trials import Measured, Record, Trial, Trials, once
from vermeil.taggers import Tagger, TrainingData, new_tagger
from vermeil.taggers.classic.pos import PosTagger

SOURCE, SILVER, GOLD = TRAINING = ("Source gold", "Target silver", "Target gold")
_THREE = "combined, trainable only"
_FIXED = ("transformation", "barrier")
_EXACT, _AGREEMENT, _VOTES = "untrimmed", "agreement", "votes"
_MOST_VOTES = len(TRAINABLE) + len(_FIXED)


@dataclass(frozen=True)
class Substitute(SilverDesign):
    name = "substitute"
    question = "Can silver replace gold in a new domain?"
    takes = ("source", "plain", "rules")

    documents: tuple[int, ...] = ()  # to sample from the source and from the target
    folds: int = 10
    default_folds: int = 2  # for Vermeil's default silver, which is slower; 0 leaves it out
    both_ways: bool = True
    gold_pos: bool = False  # train on the silver documents' given sentences, tokens and POS

    def settled(self, materials: Materials) -> Self:
        source, target = materials.source, materials.corpus
        if source is None:
            raise UsageError(
                "substitute compares two domains: vermeil study substitute SOURCE TARGET -o DIR."
            )
        if not set(source.labels) & set(target.labels):
            cause = f"it shares no label with {target.name}"
            raise InputError.at(source.name, None, cause, "Rename labels with --map.")
        if np.isin(target.fingerprints, source.fingerprints).mean() > 0.5:
            cause = f"most of its documents are in {source.name} too"
            raise InputError.at(target.name, None, cause, "Give corpora from two domains.")
        if len(self.documents) > 2:
            raise UsageError("--documents takes one number for both corpora, or one for each.")
        if self.folds < 2 or self.default_folds == 1 or self.default_folds > self.folds:
            raise UsageError("Give --folds from 2 up, and --default-folds 0 or from 2 to --folds.")
        asked = (self.documents * 2)[:2] or (len(source), len(target))
        documents = (min(asked[0], len(source)), min(asked[1], len(target)))
        for corpus, count in list(zip((source, target), documents, strict=True))[
            not self.both_ways :
        ]:
            require_enough(corpus, count, self.folds, "documents", "--folds")
        return replace(self.with_labels_of(target), documents=documents)

    def tables(self, materials: Materials, trials: Trials) -> list[Table]:
        assert materials.source is not None
        sides = [
            Documents.of(
                corpus[np.sort(shuffled(len(corpus), self.seed, "pool")[:count])], materials.plain
            )
            for corpus, count in zip(
                (materials.source, materials.corpus), self.documents, strict=True
            )
        ]
        fixed = FixedChunkers(materials, self.seed)
        tables = []
        for way, (source, target) in enumerate([sides, sides[::-1]][: 1 + self.both_ways]):
            run = _Run(self, materials, fixed, source.gold, target)
            record = trials.run({f"{way}-{key}": trial for key, trial in run.trials().items()})
            about = (
                f"The source is {len(source):,} documents of {source.gold.name}. Every score is on "
                f"{len(target):,} documents of {target.gold.name}, in {self.folds} folds."
            )
            own = [self._scores(record, about), *self._details(record)]
            tables += [replace(t, title=f"{t.title}, reversed") if way else t for t in own]
        return tables

    def _scores(self, record: Record, about: str) -> Table:
        rows = []
        for label in self.labels:
            for system in (*TRAINABLE, COMBINED, _THREE, DEFAULT):
                source, silver, gold = counts = [record.joined(system, t, label) for t in TRAINING]
                scores = dict(zip(TRAINING, map(estimate, counts), strict=True))
                gains = {
                    "Silver − source": gain(silver, source),
                    "Silver − gold": gain(silver, gold),
                }
                rows += [{"Label": label, "System": system, **scores, **gains}] * bool(source)
        return Table("F1 by training set", rows, about, Chart("bars", "System", TRAINING, "Label"))

    def _details(self, record: Record) -> list[Table]:
        fixed = [
            {"Label": label, "System": system, "F1": estimate(counts)}
            for label in self.labels
            for system in _FIXED
            if (counts := record.joined(system, SOURCE, label)) and counts[0][:, 1].any()
        ]
        exact = [
            {
                "Label": label,
                "System": system,
                "Untrimmed": estimate(counts := record.joined(system, _EXACT, label)),
                "Change": gain(counts, record.joined(system, SOURCE, label)),
            }
            for label in self.labels * bool(self.trim)
            for system in (*TRAINABLE, COMBINED)
        ]
        agreement = [
            {"Label": label, "Spans": spans}
            | {t: estimate(record.joined(_AGREEMENT, spans, t, label)) for t in TRAINING}
            for label in self.labels
            for spans in ("trimmed", _EXACT)[not self.trim :]
        ]
        votes = [
            {"Label": label, "Votes needed": votes, "F1": estimate(counts)}
            for label in self.labels
            for votes in range(1, _MOST_VOTES + 1)
            if (counts := record.joined(_VOTES, votes, label)) and counts[0][:, 1].any()
        ]
        return [
            Table("Chunkers that are not retrained", fixed),
            Table(
                "Without trimming",
                exact,
                "Trained on the source gold. Stopwords at the edges of a span count, in the vote and in the score.",
            ),
            Table(
                "Agreement between the trainable chunkers",
                agreement,
                "F1, pooled over the three pairs.",
            ),
            Table(
                "The silver by voting threshold",
                votes,
                "Elsewhere, at least half of the votes are needed.",
                Chart("lines", "Votes needed", ["F1"], series="Label"),
            ),
        ]


class _Taught(NamedTuple):
    """The committee's work on the whole target, having learnt from the source."""

    pos: PosTagger
    layers: Layers
    fixed: Layers
    silver: Corpus


class _Run:
    def __init__(
        self,
        design: Substitute,
        materials: Materials,
        fixed: FixedChunkers,
        source: Corpus,
        target: Documents,
    ):
        self.design, self.materials, self.source, self.target = design, materials, source, target
        groups = groups_of(target.gold)
        require_enough(
            target.gold, groups.max() + 1, design.folds, "independent documents", "--folds"
        )
        self.fold = assign_folds(groups, design.folds, design.seed)

        def teach() -> _Taught:
            pos, whole = pos_tagger(source, design.seed), self._exam(np.arange(len(target)))
            layers = whole.layers(train_chunkers(source, pos, design.seed))
            others = fixed.layers(source, pos, whole)[0]
            return _Taught(pos, layers, others, whole.vote(layers | others))

        self.taught = once(teach)
        self.from_source = [
            once(partial(self._from_source, g)) for g in range(design.default_folds)
        ]

    def trials(self) -> dict[str, Trial]:
        kinds = {"paper": self.paper}
        if groups := self.design.default_folds:
            kinds[f"default{groups}"] = self.default
        return {
            f"{kind}-{fold}": partial(trial, fold)
            for kind, trial in kinds.items()
            for fold in range(self.design.folds)
        }

    def _exam(self, rows: Ints) -> Exam:
        return Exam(self.target.plain[rows], self.design, self.target.gold.labels)

    def paper(self, fold: int) -> Measured:
        taught, seed, gold_pos = self.taught(), self.design.seed, self.design.gold_pos
        held, rest = np.flatnonzero(self.fold == fold), np.flatnonzero(self.fold != fold)
        exam, fixed, training = self._exam(held), part_of(taught.fixed, held), self.target[rest]
        pos, silver = (
            pos_tagger(training.gold, seed),
            training.teaching(taught.silver[rest], gold_pos),
        )
        committees = {
            SOURCE: part_of(taught.layers, held),
            SILVER: exam.layers(train_chunkers(silver, pos if gold_pos else taught.pos, seed)),
            GOLD: exam.layers(train_chunkers(training.gold, pos, seed)),
        }
        measured: Measured = {}
        for kind, layers in committees.items():
            voted = {COMBINED: exam.vote(layers | fixed), _THREE: exam.vote(layers)}
            for system, layer in (layers | voted | (fixed if kind == SOURCE else {})).items():
                measured |= exam.marks(layer, system, kind)
            for spans, trim in (("trimmed", True), (_EXACT, False)):
                pairs = [
                    exam.marks(a, _AGREEMENT, spans, kind, trim=trim, against=b)
                    for a, b in combinations(layers.values(), 2)
                ]
                measured |= {name: np.sum([pair[name] for pair in pairs], 0) for name in pairs[0]}
        teachers = committees[SOURCE] | fixed
        exact = committees[SOURCE] | {COMBINED: exam.vote(teachers, trim=False)}
        for system, layer in exact.items():
            measured |= exam.marks(layer, system, _EXACT, trim=False)
        for votes in range(1, len(teachers) + 1):
            measured |= exam.marks(exam.vote(teachers, votes), _VOTES, votes)
        return measured

    def _from_source(self, group: int) -> dict[str, Tagger]:
        """The crf and the silver student, which both see the same raw text of the target."""
        seed = self.design.seed
        raw = self.target[np.flatnonzero(self.fold % self.design.default_folds != group)].raw
        return {
            SOURCE: trained(new_tagger("crf", seed), TrainingData(self.source, raw=raw)),
            SILVER: self.materials.default_silver(raw, None, self.source, seed),
        }

    def default(self, fold: int) -> Measured:
        exam, gold = (
            self._exam(np.flatnonzero(self.fold == fold)),
            self.target.gold[self.fold != fold],
        )
        models = {
            **self.from_source[fold % self.design.default_folds](),
            GOLD: trained(new_tagger("crf", self.design.seed), TrainingData(gold)),
        }
        return {
            name: counts
            for kind, layer in exam.layers(models).items()
            for name, counts in exam.marks(layer, DEFAULT, kind).items()
        }
