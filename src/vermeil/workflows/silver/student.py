"""The student: one CRF, trained on the gold and on the probabilities of the silver."""

from typing import TypeVar

import numpy as np

from vermeil.corpus import Corpus
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF

C = TypeVar("C", bound=CRF)

_GOLD_SHARE = 0.06  # a small gold is repeated until it is about this share of the text
_MOST_REPEATS = 5


def teach(student: C, gold: Corpus, silver: Corpus) -> C:
    repeats = int(np.clip(_GOLD_SHARE * silver.base[-1] / max(gold.base[-1], 1), 1, _MOST_REPEATS))
    return student.fit(TrainingData(Corpus.concat([gold] * repeats), silver))
