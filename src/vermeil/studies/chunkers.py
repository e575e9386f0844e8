"""What the silver studies share: the committee of Kang, van Mulligen and Kors (2012), and scoring.

The paper is "Training text chunkers on a silver standard corpus: can silver replace gold?".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.alignment import first_difference, transfer
from vermeil.corpus.sampling import random_generator, random_order, sample_rows
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.table import EMPTY
from vermeil.errors import InputError
from vermeil.merging import merge_layers
from vermeil.scoring import score
from vermeil.scoring.units import resampling_units
from vermeil.settings.study import StudySettings
from vermeil.studies.design import Design, StudyInputs, fit_tagger, split_by_group, sum_by_group
from vermeil.studies.sentences import without_pos
from vermeil.studies.trials import Measurements, compute_once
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
_NOUN_PHRASE, _VERB_PHRASE = "NP", "VP"
_BATCH_CHARACTERS = 1 << 20

Predictions = dict[str, Corpus]  # Each tagger's layer, by the tagger's name.


@dataclass(frozen=True, eq=False)
class PairedCorpus:
    """The same annotated documents in two forms.

    Attributes:
        gold: The form that is trained on, with the corpus's own tokens and POS tags.
        plain: The form that is tagged and tested on. It has no POS tags, and it has no tokens if
            running text was given.
    """

    gold: Corpus
    plain: Corpus

    @classmethod
    def match(cls, gold: Corpus, plain: Corpus | None) -> "PairedCorpus":
        """Find each gold document in the running text, and copy its spans there."""
        if plain is None:
            return cls(gold, without_pos(gold))
        row_by_text = {text: row for row, text in enumerate(plain.fingerprints.tolist())}
        rows = np.array([row_by_text.get(text, -1) for text in gold.fingerprints.tolist()])
        if (rows < 0).any():
            doc = int(rows.argmin())
            if len(plain) == len(gold):
                raise InputError(
                    f"{gold.describe(doc)} has another text than {plain.describe(doc)}: "
                    f"{first_difference(gold.texts[doc], plain.texts[doc])}. "
                    "`plain=...` takes the same documents, differing only in white space."
                )
            cause = f"it lacks the text of {gold.describe(doc)}"
            raise InputError.at(plain.name, None, cause, "Give the same documents as running text.")
        return cls(gold, transfer(gold, replace(plain[rows], tokens=EMPTY, sentences=EMPTY)))

    def __len__(self) -> int:
        return len(self.gold)

    def __getitem__(self, rows: Ints) -> "PairedCorpus":
        return PairedCorpus(self.gold[rows], self.plain[rows])

    @property
    def raw(self) -> Corpus:
        return self.plain.unannotated()

    def training_silver(self, silver: Corpus, gold_pos: bool) -> Corpus:
        """Return these documents' silver, moved onto the gold's tokens and tags if `gold_pos`."""
        return transfer(silver, self.gold) if gold_pos else silver


class EvaluationSet:
    """Annotated text that several taggers label, vote on and are scored on.

    Args:
        gold: The text and its true spans.
        labels: The labels to score separately. `ALL_LABELS` stands for the micro-average.
        trim: Whether votes and scores ignore stopwords at the edges of spans.
        corpus_labels: The labels of the whole corpus, some of which `gold` may lack.
    """

    def __init__(
        self, gold: Corpus, labels: Sequence[str], trim: bool, corpus_labels: Sequence[str]
    ):
        self.gold, self.labels, self.trim, self.corpus_labels = gold, labels, trim, corpus_labels
        # A POS tagger caches its output for as long as it is given the same batch objects.
        self._batches = list(gold.unannotated().batches(_BATCH_CHARACTERS))
        self._units = resampling_units(gold, gold.spans, "document")

    def tag(self, tagger: Tagger, name: str = "") -> Corpus:
        """Return a tagger's layer. A rule chunker abstains on the labels that it does not know."""
        spans = Corpus.concat(map(tagger.tag, self._batches)).spans
        is_rule_based = isinstance(tagger, BarrierChunker | TransformationChunker)
        name = name or tagger.name
        layer = self.gold.with_spans(spans, name, tagger.labels if is_rule_based else None)
        return replace(layer, name=name)

    def tag_each(self, taggers: Mapping[str, Tagger]) -> Predictions:
        return {name: self.tag(tagger, name) for name, tagger in taggers.items()}

    def vote(
        self, layers: Predictions, threshold: int | None = None, trim: bool | None = None
    ) -> Corpus:
        """Keep the spans with enough votes. By default that is half of those who know the label."""
        trim = self.trim if trim is None else trim
        merged = merge_layers(list(layers.values()), "vote", trim=trim, threshold=threshold).corpus
        spans = merged.spans[merged.spans.label_indices(self.corpus_labels) >= 0]
        return self.gold.with_spans(replace(spans, extras=None))

    def score(
        self,
        layer: Corpus,
        *key: str | int,
        trim: bool | None = None,
        reference: Corpus | None = None,
    ) -> Measurements:
        """Return the layer's counts for each label, under `key` followed by that label."""
        gold = self.gold if reference is None else reference
        scores = score(gold, layer, self.trim if trim is None else trim, strict=True)
        scores = replace(scores, units=self._units)
        measurements: Measurements = {}
        for label in self.labels:
            counts = scores.only(self.corpus_labels if label == ALL_LABELS else [label]).by_unit
            measurements[*key, label] = sum_by_group(self.gold, counts)
        return measurements

    def score_subset(self, rows: Ints, layer: Corpus, *key: str | int) -> Measurements:
        """Score a layer over some rows. The rest count as empty, so that all draws pair up."""
        predicted, gold = (
            self.gold.with_spans(replace(spans, doc=rows[spans.doc]).sorted())
            for spans in (layer.spans, self.gold[rows].spans)
        )
        return self.score(predicted, *key, reference=gold)


class SilverDesign(Design):
    """The base class of the studies that train the paper's committee on documents.

    The `phrase_chunks` setting gives NP and VP the paper's treatment. They are scored separately
    and trimmed, the transformation chunker learns only NP, and the barrier chunker votes too.
    """

    options: ClassVar[tuple[str, ...]] = (*Design.options, "phrase_chunks", "labels", "trim")
    corpora = ("test", "plain", "rules")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        corpus = inputs.corpus
        phrases = tuple(label for label in (_NOUN_PHRASE, _VERB_PHRASE) if label in corpus.labels)
        if settings.phrase_chunks and not phrases:
            cause = "`phrase_chunks=True` needs the label NP or VP, and it has neither"
            raise InputError.at(corpus.name, None, cause, "Rename labels with `map_labels=...`.")
        self._phrases = () if settings.phrase_chunks is False else phrases
        self.phrase_chunks = bool(self._phrases)
        self.labels = self._phrases or (ALL_LABELS,)
        if settings.labels:
            self.labels = labels_among(corpus, settings.labels)
        self.trim = self.phrase_chunks if settings.trim is None else settings.trim
        self._pretrained = None
        if inputs.rules is not None:
            self._pretrained = compute_once(partial(self._train_fixed, inputs.rules, None))
        self._pretrained_layers: dict[EvaluationSet, Predictions] = {}

    def evaluation_set(self, gold: Corpus, whole: Corpus | None = None) -> EvaluationSet:
        """Prepare `gold`, a part of `whole` (by default the corpus), for tagging and scoring."""
        return EvaluationSet(gold, self.labels, self.trim, (whole or self.inputs.corpus).labels)

    def split_pool(self, size: int) -> tuple[PairedCorpus, Corpus]:
        """Return `size` random documents to train on, and the test set."""
        corpus, test = self.inputs.corpus, self.inputs.test
        documents = PairedCorpus.match(corpus, self.inputs.plain)
        if test:
            rows = sample_rows(len(corpus), size, random_generator(self.seed, "pool"))
            return documents[rows], test
        rows, others = split_by_group(corpus, size, self.seed, "pool")
        return documents[rows], documents.plain[others]

    def gold_order(self, pool: PairedCorpus, repeat: int) -> Ints:
        """Return the order in which one repeat takes the pool's documents as gold."""
        return random_order(len(pool), random_generator(self.seed, "gold", repeat))

    def tag_with_fixed(
        self, gold: Corpus, pos: PosTagger, *texts: EvaluationSet
    ) -> list[Predictions]:
        """Tag each text with the members that are never retrained on silver.

        They learn once from the `rules` corpus, as GATE's chunker did from newswire. Without that
        corpus they learn from `gold`, like the other members.
        """
        if self._pretrained is None:
            taggers = self._train_fixed(gold, pos)
            return [text.tag_each(taggers) for text in texts]
        for text in texts:
            if text not in self._pretrained_layers:
                self._pretrained_layers[text] = text.tag_each(self._pretrained())
        return [self._pretrained_layers[text] for text in texts]

    def _train_fixed(self, gold: Corpus, pos: PosTagger | None) -> dict[str, Tagger]:
        labels = (_NOUN_PHRASE,) if _NOUN_PHRASE in self._phrases else None
        taggers: list[Tagger] = [TransformationChunker(self.seed, labels, pos)]
        if self.phrase_chunks:
            taggers.append(BarrierChunker())
        data = TrainingData(gold)
        return {tagger.name: fit_tagger(tagger, data) for tagger in taggers}


def train_pos_tagger(gold: Corpus, seed: int) -> PosTagger:
    return PosTagger.fit(segment(gold).split_unspaced_words(), seed)


def train_chunkers(corpus: Corpus, pos: PosTagger, seed: int) -> dict[str, Tagger]:
    """Train the three trainable members. As in the paper, silver weighs as much as gold."""
    data = TrainingData(corpus)
    taggers = (HMMChunker(seed), MaxEntChunker(seed, pos), SVMChunker(seed, pos))
    return {tagger.name: fit_tagger(tagger, data) for tagger in taggers}


def select_rows(layers: Predictions, rows: Ints) -> Predictions:
    return {name: layer[rows] for name, layer in layers.items()}
