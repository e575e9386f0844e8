"""The student of term lists alone, which must find the names that the lists lack.

A list's matches are positive examples, but the rest of the text is unlabelled rather than negative
(Elkan and Noto 2008). A model that is trained as if it were negative gives an unlisted name only a
small probability, yet a far greater one than it gives to other words.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from vermeil.corpus import Corpus, SpanTable
from vermeil.feedback import muted
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF, PHRASE_TEMPLATES
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.workflows.silver.student import NOISY_DATA_SETTINGS, train_student

# Without these, a model cannot learn the list by heart.
_IDENTIFYING = {f"{name}[0]" for name in "word lower head tail prefix4 prefix5 suffix5".split()}
_TEMPLATES = [own for own in PHRASE_TEMPLATES if _IDENTIFYING.isdisjoint(own.split())]
_EVEN_ODDS = 0.1  # An unlisted phrase with this probability is as likely to be a name as not.
_SHARPNESS = 2.0
_MIN_PROBABILITY = 0.02
_THRESHOLD = 0.07


def train_list_student(matches: Corpus, word_features: WordFeatures, seed: int) -> CRF:
    """Train on a list's matches, and on the unlisted phrases that look like them."""
    features = word_features.without_singletons()
    guesser = CRF(seed, None, features, _TEMPLATES, NOISY_DATA_SETTINGS)
    with muted():
        guesser.fit(TrainingData(silver=matches))
    guessed, listed = guesser.candidates(matches, _MIN_PROBABILITY).spans, matches.spans
    (start, end), (listed_start, listed_end) = matches.positions(guessed), matches.positions(listed)
    # A span overlaps no match if as many of them start before its end as end before its start.
    started = np.searchsorted(np.sort(listed_start), end)
    guessed = guessed[started == np.searchsorted(np.sort(listed_end), start, "right")]
    probability = expit(_SHARPNESS * (logit(guessed.score) - logit(_EVEN_ODDS)))
    spans = SpanTable.concat([listed, replace(guessed, score=probability)], [0, 0]).sorted()
    student = train_student(matches[:0], replace(matches, spans=spans), word_features, seed)
    student.threshold = _THRESHOLD
    return student
