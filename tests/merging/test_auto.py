from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from tests.merging.panels import LABELS, annotator, f1, layer, marked, spammer, truth, worker
from vermeil import Corpus, Document, Region, Span
from vermeil.corpus.span_array import SpanArray
from vermeil.merging import merge_layers
from vermeil.merging.methods.auto.lattice import SpanLattice
from vermeil.merging.methods.auto.model import Auto
from vermeil.scoring import score

GOLD = truth(250)
NO_TEXT = Auto(text=False)


@pytest.mark.parametrize("seed", range(5))
def test_lattice_against_enumeration(seed):
    random = np.random.default_rng(seed)
    start = np.sort(random.integers(12, size=8))
    end, log_odds = start + random.integers(1, 5, size=8), random.normal(size=8) * 2
    weights = {
        choice: np.exp(log_odds @ choice)
        for choice in product((0, 1), repeat=8)
        if not any(start[b] < end[a] for a, b in combinations(np.flatnonzero(choice), 2))
    }
    expected = sum(np.array(choice) * weight for choice, weight in weights.items())
    found = SpanLattice(SpanArray.of(start, end, np.zeros(8))).probabilities(log_odds)
    assert found == pytest.approx(expected / sum(weights.values()))


def test_two_annotators_and_one_sentence():
    text = "Ada left Leeds for Acme."
    merged = merge_layers(
        [layer("a", text, "Ada/PER", "Leeds/LOC"), layer("b", text, "Ada/PER", "Leeds/ORG")]
    )
    agreed, disputed = merged.corpus[0].spans
    assert marked(merged.corpus)[0] == "Ada/PER"
    assert agreed.score > 0.7 > 0.5 > disputed.score


def test_what_all_agree_on_is_kept_however_odd():
    odd = [layer(name, "so it goes", "it/RARE", id="odd") for name in "ab"]
    layers = [Corpus.concat([worker(GOLD, name, i), odd[i]]) for i, name in enumerate("ab")]
    assert marked(merge_layers(layers).corpus)[-1] == "it/RARE"


def test_spammers_are_flagged_and_ignored():
    layers = [worker(GOLD, f"w{i}", i) for i in range(3)] + [
        spammer(GOLD, f"x{i}", i) for i in range(4)
    ]
    merged = merge_layers([*layers, annotator(GOLD, "x-idle", lambda doc: [])])
    assert [a.name[0] == "x" for a in merged.annotators] == [a.spammer for a in merged.annotators]
    assert f1(GOLD, merged) > 0.9
    real = score(GOLD, layers[0])
    assert merged.annotators[0].precision == pytest.approx(real.precision, abs=0.03)
    assert merged.annotators[0].recall == pytest.approx(real.recall, abs=0.03)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_spammer_does_not_pass_for_a_dictionary_with_one_label_and_little_text(workers):
    def one_label(own):
        return Corpus.of(replace(d, spans=[replace(s, label="X") for s in d.spans]) for d in own)

    layers = [*(worker(GOLD[:60], f"w{i}", i) for i in range(workers)), spammer(GOLD[:60], "x", 0)]
    # This spammer marks only the ordinary words, so nobody ever contradicts its label.
    layers[-1] = annotator(layers[-1], "x", lambda d: [s for s in d.spans if s.start < 24])
    merged = merge_layers(list(map(one_label, layers)), NO_TEXT)
    assert f1(one_label(GOLD[:60]), merged) > 0.9
    assert [a.name for a in merged.annotators if a.spammer] == ["x"]


def test_partial_dictionaries_add_up():
    def dictionary(i):
        return annotator(
            GOLD, f"d{i}", lambda d: [s for s in d.spans if ord(d.covered(s)[1]) % 5 == i]
        )

    merged = merge_layers([dictionary(i) for i in range(5)])
    assert f1(GOLD, merged) > 0.97
    assert not any(a.spammer for a in merged.annotators)


def test_silence_of_thorough_annotators_counts():
    def eager(doc):
        return (
            [*doc.spans, replace(doc.spans[0], start=0, end=5)] if doc.id[-1] in "12" else doc.spans
        )

    layers = [
        annotator(GOLD, "eager", eager),
        *(worker(GOLD, f"w{i}", i, 0.05, 0) for i in range(3)),
    ]
    assert score(GOLD, merge_layers(layers, NO_TEXT).corpus).precision > 0.99


def test_near_copies_are_one_vote():
    bad = worker(GOLD, "bad", 9, 0.1, 0.4)
    copies = [worker(bad, f"copy{i}", i, 0.03, 0) for i in range(3)]
    layers = [bad, *copies, *(worker(GOLD, f"w{i}", i, 0.05, 0.05) for i in range(3))]
    merged = merge_layers(layers, NO_TEXT)
    assert f1(GOLD, merged) > 0.93 > 0.7 > f1(GOLD, merge_layers(layers, "vote"))
    assert [a.copy_of for a in merged.annotators] == [None, "bad", "bad", "bad", None, None, None]


def test_the_text_settles_what_two_annotators_cannot():
    layers = [worker(GOLD, f"w{i}", i, 0.2, 0.2) for i in range(2)]
    assert f1(GOLD, merge_layers(layers)) > f1(GOLD, merge_layers(layers, NO_TEXT)) + 0.04


def test_gold_reveals_a_mistake_that_most_share():
    def confused(doc):
        return [replace(s, label="LOC") if s.label == "ORG" else s for s in doc.spans]

    wrong = annotator(GOLD, "wrong", confused)
    layers = [
        worker(GOLD, "right", 0, 0.05, 0),
        *(worker(wrong, f"w{i}", i, 0.3, 0.1) for i in (1, 2, 3)),
    ]
    rest = [
        score(GOLD[50:], merge_layers(layers, NO_TEXT, gold=g).corpus[50:]).f1
        for g in (None, GOLD[:50])
    ]
    assert rest[1] > max(rest[0] + 0.1, 0.9)


@pytest.mark.parametrize("method", ["auto", "weighted"])
@pytest.mark.parametrize("better", "ab")
def test_check_questions_break_a_tie(method, better):
    layers = [
        layer(
            name,
            "Ada left",
            f"Ada/{name}",
            extras={"checks": {"right": 9 if name == better else 4, "total": 10}},
        )
        for name in "ab"
    ]
    merged = merge_layers(layers, method)
    assert marked(merged.corpus) == [f"Ada/{better}"]
    assert merged.corpus[0].extras is None


@pytest.mark.parametrize("method", ["auto", "vote", "dawid-skene"])
def test_one_label_tasks(method):
    def task(name, label, seed):
        answers = worker(GOLD, name, seed, 0.1, 0.05)
        return Corpus.of(
            replace(
                d, spans=[s for s in d.spans if s.label == label], asked=[Region(labels=[label])]
            )
            for d in answers
        )

    layers = [
        task(f"{label}{i}", label, 3 * i + n) for n, label in enumerate(LABELS) for i in range(3)
    ]
    assert f1(GOLD, merge_layers(layers, method)) > 0.9


def test_long_spans_with_vague_edges_are_not_lost():
    random = np.random.default_rng(0)

    def answer(doc):
        start, end = 6 * random.integers(4, 9), 6 * random.integers(18, 24) - 1
        return [Span(int(start), int(end), "P")] * (random.random() < 0.8)

    texts = Corpus.of(Document("words " * 30, id=str(i)) for i in range(40))
    merged = merge_layers([annotator(texts, f"w{i}", answer) for i in range(5)], NO_TEXT)
    assert sum(len(doc.spans) == 1 for doc in merged.corpus) >= 38


def long_spans(workers, slips, spread):
    """Gold with one span of 14 words in each text, and workers who move its edges."""
    random = np.random.default_rng(0)
    gold = Corpus.of(Document("words " * 40, [Span(72, 155, "P")], str(i)) for i in range(80))

    def answer(doc):
        shifts = 6 * random.integers(-spread, spread + 1, 2) * (random.random(2) < slips)
        return [Span(int(72 + shifts[0]), int(155 + shifts[1]), "P")] * (random.random() < 0.8)

    return gold, [annotator(gold, f"w{i}", answer) for i in range(workers)]


@pytest.mark.parametrize(("slips", "spread"), [(0.15, 2), (0.4, 5)])
def test_long_spans_are_merged_as_well_as_by_any_method(slips, spread):
    gold, layers = long_spans(5, slips, spread)
    best = max(f1(gold, merge_layers(layers, m)) for m in ("vote", "borda", "dawid-skene"))
    assert f1(gold, merge_layers(layers, NO_TEXT)) >= best - 0.005


def test_weights_count_where_edges_are_vague():
    _, layers = long_spans(3, 0.6, 5)
    plain, weighted = (
        f1(layers[0], merge_layers(layers, NO_TEXT, weights=weights))
        for weights in (None, {"w0": 10})
    )
    assert weighted > plain + 0.2


def test_two_taggers_with_the_same_mistakes_outvote_a_poor_third():
    shared = worker(GOLD, "shared", 0, 0.05, 0.05)
    layers = [worker(shared, name, seed, 0.02, 0.01) for seed, name in enumerate("ab", 1)]
    layers.append(worker(GOLD, "poor", 3, 0.1, 0.5))
    assert f1(GOLD, merge_layers(layers, NO_TEXT)) >= f1(GOLD, merge_layers(layers, "vote")) - 0.005


def scoring_taggers(score_of):
    """Three layers that each miss and mislabel much, and score a span by whether it is right."""
    layers = []
    for seed, name in enumerate("abc"):
        random, own = np.random.default_rng(seed), worker(GOLD, name, seed, 0.4, 0.3)
        right = [
            span in true.spans for doc, true in zip(own, GOLD, strict=True) for span in doc.spans
        ]
        scores = score_of(np.array(right), random.random(len(right)))
        layers.append(replace(own, spans=replace(own.spans, score=scores)))
    return layers


def test_span_scores_settle_disputes_on_any_scale():
    plain, scored, rescaled = (
        merge_layers(scoring_taggers(score_of), NO_TEXT)
        for score_of in (
            lambda right, noise: noise * np.nan,
            lambda right, noise: (right + 2 * noise) / 3,
            lambda right, noise: 50 * (right + 2 * noise) - 70,
        )
    )
    assert f1(GOLD, scored) > f1(GOLD, plain) + 0.02
    assert marked(rescaled.corpus) == marked(scored.corpus)


@pytest.mark.parametrize(
    "score_of", [lambda right, noise: 1 + 0 * noise, lambda right, noise: noise - right]
)
def test_span_scores_that_are_constant_or_misleading_are_ignored(score_of):
    plain = merge_layers(scoring_taggers(lambda right, noise: noise * np.nan), NO_TEXT)
    assert marked(merge_layers(scoring_taggers(score_of), NO_TEXT).corpus) == marked(plain.corpus)
