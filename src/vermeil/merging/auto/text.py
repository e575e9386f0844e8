"""What the words say of each candidate, by a tagger that never saw that passage's answers."""

from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Floats
from vermeil.corpus import Corpus
from vermeil.merging.out_of_fold import out_of_fold
from vermeil.merging.panel import Panel
from vermeil.merging.stretches import NOTHING, Stretches, opens_run
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.crf.training import TrainingSettings
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.training_data import TrainingData

_FEWEST_SPANS, _MOST_LABELS = 50, 60
_MOST_CHARACTERS = 1_500_000
_SMALL_CHARACTERS = 100_000
_LEAN_TEMPLATES = (
    *("prefix1[0]", "prefix2[0]", "prefix4[0]", "length[0]", "tail[0]"),
    *("word[0]", "lower[0]", "shape[0]", "pattern[0]", "prefix3[0]", "suffix2[0]", "suffix3[0]"),
    *("suffix4[0]", "lower[-1]", "lower[1]", "lower[-2]", "lower[2]", "shape[-1]", "shape[1]"),
    *("lower[-1] lower[0]", "lower[0] lower[1]", "shape[-1] shape[0] shape[1]"),
)
_SETTINGS = TrainingSettings(rate=0.15, margin=1.0, dropout=0.3, damping=0.01)
_DOUBT = 0.03  # no tagger is surer than this
# How far the tagger is heard on whether there is a span, on its label and on its boundaries.
_ON_PRESENCE, _ON_LABEL, _ON_BOUNDARIES = 0.5, 1.0, 0.7
_PRESENCE_OFFSET = 0.7  # it misses rare true spans more often than it invents
_FULL_SKILL = 0.5


def expectations(panel: Panel, believed: Stretches) -> Stretches:
    """The spans that the tagger finds possible, scored. Nothing if there is too little to learn."""
    if (believed.score > 0.5).sum() < _FEWEST_SPANS or len(panel.labels) > _MOST_LABELS:
        return NOTHING

    def learn(training: Corpus) -> CRF:
        if training.base[-1] < _SMALL_CHARACTERS:
            tagger = CRF(panel.seed, epochs=2, settings=_SETTINGS)
        else:  # with this much text, a lean tagger and one pass do as well
            tagger = CRF(panel.seed, 1, WordFeatures(), _LEAN_TEMPLATES, _SETTINGS)
        return tagger.fit(TrainingData(silver=training))

    corpus = replace(panel.judged, spans=panel.table(believed[believed.score > 0.05]))
    found = out_of_fold(corpus, learn, 2, panel.seed, _MOST_CHARACTERS, least=0.02)
    start, end = panel.documents.positions(found)
    return Stretches.of(start, end, found.label_in(panel.labels), score=found.score)


@dataclass(frozen=True, eq=False)
class TextEvidence:
    """In log odds for each candidate."""

    if_marked: Floats  # what it adds to the annotators' evidence
    if_unmarked: Floats  # its own opinion

    @classmethod
    def of(cls, candidates: Stretches, expected: Stretches) -> "TextEvidence":
        """The candidates' scores are the belief in them so far."""
        own = np.append(expected.score, 0)[expected.find(candidates)]
        extent = np.cumsum(opens_run(candidates.start, candidates.end)) - 1
        any_label = np.bincount(extent, own)[extent]
        one, other = candidates.overlapping_pairs()
        anything = np.minimum(own + np.bincount(one, own[other], len(own)), 1)
        evidence = (
            _ON_PRESENCE * _log_odds(anything)
            + _PRESENCE_OFFSET
            + _ON_LABEL * np.log((own + _DOUBT) / (any_label + _DOUBT))
            + _ON_BOUNDARIES * np.log((any_label + _DOUBT) / (anything + _DOUBT))
        )
        # A tagger that cannot find what the annotators agree on is not listened to.
        skill = min(own @ candidates.score / (candidates.score.sum() + 1) / _FULL_SKILL, 1)
        return cls(skill * evidence, _log_odds(skill * own))


def _log_odds(probability: Floats) -> Floats:
    doubted = _DOUBT + (1 - 2 * _DOUBT) * probability
    return np.log(doubted / (1 - doubted))
