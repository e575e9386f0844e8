"""Silver trains a better model than the gold does with the same raw text."""

import random

import pytest

import vermeil
from vermeil import Corpus, Document, Span

CUES = {
    "PER": ["we spoke with {} today", "the minister thanked {} warmly", "she married {} last year"],
    "LOC": ["we travelled to {} today", "the river floods {} often", "she lives in {} all year"],
}
NEUTRAL = ["the report mentions {} twice", "nobody remembers {} now", "they wrote about {} again"]


def generate(seed):
    """Return gold, raw and test text. Only some contexts reveal a name's label."""
    draw = random.Random(seed)

    def names(count):
        words = ("".join(draw.choices("abdeiklmnorstu", k=7)).title() for _ in range(count))
        return [(word, ("PER", "LOC")[i % 2]) for i, word in enumerate(words)]

    def sentence(name, label, has_cue):
        pattern = draw.choice(CUES[label] if has_cue else NEUTRAL)
        start = pattern.index("{")
        return Document(pattern.format(name) + " .", [Span(start, start + len(name), label)])

    new_names = names(100)
    gold = [sentence(*name, draw.random() < 0.7) for name in names(60)]
    raw = [sentence(*name, has_cue) for name in new_names for has_cue in (True, False, False)]
    test = [sentence(*name, False) for name in new_names]
    test = [Document(f"{doc.text} Really .", doc.spans) for doc in test]
    return Corpus.of(gold), Corpus.of(raw).unannotated(), Corpus.of(test)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_default_committee_beats_the_gold_with_the_raw_text(seed):
    gold, raw, test = generate(seed)
    baseline = vermeil.train(gold, raw=raw)
    student = vermeil.silver(raw, gold=gold, estimate=False, jobs=1).model
    without, with_silver = (vermeil.evaluate(test, m.tag(test)).f1 for m in (baseline, student))
    assert with_silver > without + 0.1
