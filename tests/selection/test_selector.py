"""`Selector` with a model in the loop, as an annotation tool drives it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.selection.texts import answered, asked_texts, documents
from tests.selection.word_tagger import WordTagger
from vermeil import Corpus
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.workflows.selection import Selector

TRUTH = documents(300, 2, sentences=2, per=0.15, loc=0.1)
RAW = TRUTH.unannotated()
TAGGER = CRF().fit(TrainingData(documents(40, 1)))


def texts_of(selector, units):
    return [selector.pool.unit_text(unit) for unit in units]


@pytest.mark.parametrize("untrained", [CRF(), WordTagger()], ids=lambda tagger: tagger.name)
def test_it_starts_without_gold_and_then_follows_the_retrained_tagger(untrained):
    selector = Selector.from_batches(RAW.batches(5000))
    first = selector.next(30)
    units = first
    for _ in range(3):
        selector.add_answers(answered(selector.selection(units), TRUTH))
        selector.update(untrained.clone().fit(TrainingData(selector.gold)))
        units = selector.next(10)
    later = np.flatnonzero(selector.is_chosen & ~selector.is_random)
    assert np.flatnonzero(selector.is_random).tolist() == sorted(first)
    assert len(later) == 30
    assert len(asked_texts(selector.gold)) == 50

    def names(units):
        return sum(w.istitle() for text in texts_of(selector, units) for w in text.split()[1:])

    assert names(later) > 2 * names(first)


@pytest.mark.parametrize("tagger", [None, TAGGER])
def test_it_gives_each_text_once_and_then_nothing(tagger, monkeypatch):
    monkeypatch.setattr("vermeil.workflows.selection.selector.INTERACTIVE_SHORTLIST_TOKENS", 60)
    originals = documents(40, 3)
    copies = Corpus.of(f"RT @ada: {text.upper()}" for text in originals.texts)
    selector = Selector.from_batches([originals, copies, originals], gold=originals[:5])
    selector.add_answers(originals[5:8])
    selector.exclude(originals.texts[8:10])
    if tagger:
        selector.update(tagger)
    given = []
    while units := selector.next(4):
        given += [text.removeprefix("RT @ada: ").upper() for text in texts_of(selector, units)]
    assert sorted(given) == sorted(text.upper() for text in originals.texts[10:])


def test_the_taggers_work_does_not_grow_with_the_pool(monkeypatch):
    monkeypatch.setattr("vermeil.workflows.selection.selector.INTERACTIVE_SHORTLIST_TOKENS", 500)
    scored = []

    class CountingTagger(WordTagger):
        def marginals(self, tokens):
            scored.append(len(tokens))
            return super().marginals(tokens)

    selector = Selector.from_batches(RAW.batches())
    selector.update(CountingTagger().fit(TrainingData(TRUTH[:20])))
    assert len(selector.next(20)) == 20
    assert len(scored) == 1 and scored[0] < 520 < selector.pool.sizes.sum() / 5


def test_it_goes_on_choosing_while_another_thread_updates_it():
    selector, given = Selector.from_batches(RAW.batches()), []
    with ThreadPoolExecutor(1) as background:
        for _ in range(10):
            update = background.submit(selector.update, TAGGER)
            given += [unit for _ in range(20) for unit in selector.next()]
            update.result()
    assert len(set(given)) == selector.is_chosen.sum() == 200
    assert not selector.is_repeat.any()


def test_a_random_check_can_be_mixed_in():
    selector = Selector.from_batches(RAW.batches())
    selector.update(TAGGER)
    units = selector.next() + selector.next(at_random=True)
    drawn = [selector.selection([unit], cut=True)[0].extras["drawn"][0]["how"] for unit in units]
    assert drawn == ["select", "random"]


def test_it_chooses_what_the_latest_tagger_is_unsure_about():
    class UnsureAbout(WordTagger):
        def __init__(self, word):
            self.word = word

        def marginals(self, tokens):
            unsure = (np.array(tokens.words)[tokens.vocabulary.ids] == self.word) / 2
            return np.column_stack([1 - unsure, unsure])

    selector = Selector.from_batches(RAW.batches())
    for word in ("met", "near"):
        selector.update(UnsureAbout(word))
        assert all(word in text.split() for text in texts_of(selector, selector.next(15)))
