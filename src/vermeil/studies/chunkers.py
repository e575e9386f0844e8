"""The committee of Kang, van Mulligen and Kors (2012), and how its layers are scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.alignment import first_difference, transfer
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.table import EMPTY
from vermeil.errors import InputError
from vermeil.merging import merge_layers
from vermeil.scoring import score
from vermeil.scoring.units import units_of
from vermeil.studies.design import Design, Materials
from vermeil.studies.sampling import by_group, without_pos
from vermeil.studies.training import trained
from vermeil.studies.trials import Measured, once
from vermeil.taggers import Tagger, TrainingData
from vermeil.taggers.classic.barrier import BarrierChunker
from vermeil.taggers.classic.hmm import HMMChunker
from vermeil.taggers.classic.maxent import MaxEntChunker
from vermeil.taggers.classic.pos import PosTagger
from vermeil.taggers.classic.svm import SVMChunker
from vermeil.taggers.classic.transformation import TransformationChunker
from vermeil.workflows.preempting.preempter import labels_among

TRAINABLE = ("hmm", "maxent", "svm")
COMBINED, DEFAULT, ALL_LABELS = "combined", "Vermeil's default", "all"
_PHRASES = ("NP", "VP")
_PART_CHARACTERS = 1 << 20

Layers = dict[str, Corpus]


@dataclass(frozen=True)
class SilverDesign(Design):
    """The options that the studies of silver share."""

    labels: tuple[str, ...] = ()  # scored apart; by default NP and VP, or else all together
    trim: bool | None = None  # by default, for phrase chunks

    def with_labels_of(self, corpus: Corpus) -> Self:
        phrases = tuple(label for label in _PHRASES if label in corpus.labels)
        labels = labels_among(corpus, self.labels) if self.labels else phrases or (ALL_LABELS,)
        return replace(self, labels=labels, trim=bool(phrases) if self.trim is None else self.trim)


@dataclass(frozen=True, eq=False)
class Documents:
    """The same annotated documents, as they are trained on and as they are labelled and tested."""

    gold: Corpus
    plain: Corpus  # has no POS tags, and no tokens if running text was given

    @classmethod
    def of(cls, gold: Corpus, plain: Corpus | None) -> "Documents":
        if plain is None:
            return cls(gold, without_pos(gold))
        row = {text: i for i, text in enumerate(plain.fingerprints.tolist())}
        rows = np.array([row.get(text, -1) for text in gold.fingerprints.tolist()])
        if (rows < 0).any():
            doc = int(rows.argmin())
            if len(plain) == len(gold):
                raise InputError(
                    f"{gold.describe(doc)} has another text than {plain.describe(doc)}: "
                    f"{first_difference(gold.texts[doc], plain.texts[doc])}. "
                    "--plain takes the same documents, differing only in white space."
                )
            cause = f"it lacks the text of {gold.describe(doc)}"
            raise InputError.at(plain.name, None, cause, "Give the same documents as running text.")
        return cls(gold, transfer(gold, replace(plain[rows], tokens=EMPTY, sentences=EMPTY)))

    def __len__(self) -> int:
        return len(self.gold)

    def __getitem__(self, rows: Ints) -> "Documents":
        return Documents(self.gold[rows], self.plain[rows])

    @property
    def raw(self) -> Corpus:
        return self.plain.unannotated()

    def teaching(self, silver: Corpus, gold_pos: bool) -> Corpus:
        """`silver` over these documents, with `gold_pos` on their given sentences, tokens and POS."""
        return transfer(silver, self.gold) if gold_pos else silver


class Exam:
    """Annotated text that many taggers label and are scored on."""

    def __init__(self, gold: Corpus, design: SilverDesign, known: Sequence[str]):
        """`known` are the labels of the whole corpus, of which `gold` may lack some."""
        self.gold, self.labels, self.trim, self.known = (
            gold,
            design.labels,
            bool(design.trim),
            known,
        )
        # A POS tagger remembers its answer for as long as it is shown the same object.
        self._parts = list(gold.unannotated().batches(_PART_CHARACTERS))
        self._units = units_of(gold, gold.spans, "document")

    def layers(self, taggers: Mapping[str, Tagger]) -> Layers:
        return {name: self.layer(tagger, name) for name, tagger in taggers.items()}

    def layer(self, tagger: Tagger, name: str) -> Corpus:
        """A tagger speaks only for its own labels, so that it does not vote against the others."""
        found = Corpus.concat(map(tagger.tag, self._parts)).spans
        own = tagger.labels if isinstance(tagger, BarrierChunker | TransformationChunker) else None
        return replace(self.gold.with_spans(found, name, own), name=name)

    def vote(
        self, layers: Layers, threshold: int | None = None, trim: bool | None = None
    ) -> Corpus:
        """By default at least half must agree: 3 of 5 for NP and 2 of 4 for VP."""
        trim = self.trim if trim is None else trim
        merged = merge_layers(list(layers.values()), "vote", trim=trim, threshold=threshold).corpus
        spans = merged.spans[merged.spans.label_in(self.known) >= 0]
        return self.gold.with_spans(replace(spans, extras=None))

    def marks(
        self,
        layer: Corpus,
        *name: str | int,
        trim: bool | None = None,
        against: Corpus | None = None,
    ) -> Measured:
        """Counts per group of documents, under `name` followed by each label."""
        gold = self.gold if against is None else against
        scores = score(gold, layer, self.trim if trim is None else trim, strict=True)
        scores = replace(scores, units=self._units)
        return {
            (*name, label): by_group(
                self.gold, scores.only(self.known if label == ALL_LABELS else [label]).by_unit
            )
            for label in self.labels
        }

    def marks_on(self, rows: Ints, layer: Corpus, *name: str | int) -> Measured:
        """For a layer over some of the documents. It is scored in place, so that draws pair up."""
        placed, gold = (
            self.gold.with_spans(replace(spans, doc=rows[spans.doc]).sorted())
            for spans in (layer.spans, self.gold[rows].spans)
        )
        return self.marks(placed, *name, against=gold)


def pos_tagger(gold: Corpus, seed: int) -> PosTagger:
    return PosTagger.fit(segment(gold).by_character_where_unspaced(), seed)


def train_chunkers(corpus: Corpus, pos: PosTagger, seed: int) -> dict[str, Tagger]:
    """Silver in `corpus` counts as much as gold, as in the paper."""
    data = TrainingData(corpus)
    return {
        t.name: trained(t, data)
        for t in (HMMChunker(seed), MaxEntChunker(seed, pos), SVMChunker(seed, pos))
    }


class FixedChunkers:
    """The members that are never retrained on silver.

    The rule chunker learns once from `--rules`, as GATE's did from newswire. Without that it learns
    from the same gold as the others. The barrier rules sit only on a committee for phrase chunks.
    """

    def __init__(self, materials: Materials, seed: int):
        self.seed, self.labels, rules = seed, materials.corpus.labels, materials.rules
        self.ready = None if rules is None else once(lambda: self._trained(rules, None))
        self._layers: dict[Exam, Layers] = {}

    def _trained(self, gold: Corpus, pos: PosTagger | None) -> dict[str, Tagger]:
        data = TrainingData(gold)
        taggers: list[Tagger] = [
            TransformationChunker(self.seed, ("NP",) if "NP" in self.labels else None, pos)
        ]
        if set(_PHRASES) & set(self.labels):
            taggers.append(BarrierChunker())
        return {tagger.name: trained(tagger, data) for tagger in taggers}

    def layers(self, gold: Corpus, pos: PosTagger, *exams: Exam) -> list[Layers]:
        if self.ready is None:
            taggers = self._trained(gold, pos)
            return [exam.layers(taggers) for exam in exams]
        for exam in exams:
            if exam not in self._layers:
                self._layers[exam] = exam.layers(self.ready())
        return [self._layers[exam] for exam in exams]


def part_of(layers: Layers, rows: Ints) -> Layers:
    return {name: layer[rows] for name, layer in layers.items()}
