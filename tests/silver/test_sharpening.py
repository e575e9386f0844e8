"""The evidence that the whole text adds to a teacher's candidates."""

import numpy as np

from vermeil import Corpus
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.workflows.silver.sharpening import sharpen

LABELS = ("LOC", "PER")


def sharpened(sentences, place_share=0.5):
    """Return P(LOC) for the third word of each sentence, given with the tagger's P(LOC)."""
    tokens = segment(Corpus.of_texts([text for text, _ in sentences]))
    first = np.repeat(tokens.doc_bounds[:-1] + 2, 2)
    scores = np.ravel([(0.98 * own, 0.98 * (1 - own)) for _, own in sentences])
    spans = tokens.span_table(first, first + 1, np.tile([0, 1], len(sentences)), LABELS, scores)
    rate = len(sentences) / len(tokens)
    rates = {"LOC": place_share * rate, "PER": (1 - place_share) * rate}
    spans = sharpen(spans, tokens, rates, pool_labels=True)
    places = spans[spans.label == 0]
    return np.bincount(places.doc, places.score, len(sentences))


def names(count, seed, ending=""):
    letters = np.random.default_rng(seed).choice(list("bcdfgklmnprst"), (count, 7))
    return ["".join(row).title() + ending for row in letters]


def test_a_doubtful_name_takes_the_label_of_other_names_in_its_context():
    known = [(f"Flights to {name} resumed", 0.9) for name in names(20, 0)]
    known += [(f"Then said {name} sadly", 0.1) for name in names(20, 1)]
    doubtful = [("Flights to Xyz resumed", 0.4), ("Then said Qwv sadly", 0.6)]
    place, person = sharpened(known + doubtful)[-2:]
    assert place > 0.7 and person < 0.3


def test_a_doubtful_name_takes_the_label_of_names_that_are_spelt_alike():
    known = [(f"We saw {name} there", 0.9) for name in names(20, 0, "ville")]
    known += [(f"We saw {name} there", 0.1) for name in names(20, 1, "sson")]
    doubtful = [("We saw Xyzville there", 0.45), ("We saw Qwvsson there", 0.55)]
    place, person = sharpened(known + doubtful)[-2:]
    assert place > 0.5 > person


def test_a_label_that_never_wins_keeps_most_of_its_share_and_goes_to_its_best_candidates():
    doubts = np.linspace(0.01, 0.3, 60)
    sentences = [(f"We saw {n} there", own) for n, own in zip(names(60, 0), doubts, strict=True)]
    places = sharpened(sentences, place_share=0.3)
    assert 0.2 < places.mean() < 0.3
    assert places[-10:].min() > places[:10].max()
