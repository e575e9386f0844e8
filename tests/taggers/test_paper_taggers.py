"""The five chunkers of the silver-standard paper, and their kernels against slow references."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vermeil
from vermeil import Corpus, Document, Region, Span
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.sentence_digests import sentence_digests
from vermeil.errors import InputError
from vermeil.scoring import score
from vermeil.taggers import TrainingData, new_tagger
from vermeil.taggers.classic.hmm import NGRAM_ORDER, CharacterModels
from vermeil.taggers.classic.maxent import MaxEntChunker
from vermeil.taggers.classic.pos import PosTagger
from vermeil.taggers.classic.rewrite_rules import TAG, RewriteRules, apply_rules
from vermeil.taggers.classic.svm import SVMChunker
from vermeil.taggers.classic.transformation import TransformationChunker
from vermeil.taggers.decoding.tag_sets import iob_classes
from vermeil.taggers.features.feature_set import attribute_values
from vermeil.taggers.features.templates import MAX_OFFSET, PADDING, atoms_of, conjunction_keys

TRAINABLE = ("hmm", "maxent", "svm", "transformation")
WORDS = {
    "DT": "the a this",
    "JJ": "small active human red",
    "NN": "cell gene protein factor receptor virus",
    "MD": "may can",
    "VB": "bind activate inhibit",
    "VBZ": "binds activates inhibits",
    "IN": "in of with",
    ".": ".",
}


def chunked(count, seed):
    """Sentences of a toy grammar, with tokens, POS tags and NP and VP chunks."""
    random, documents = np.random.default_rng(seed), []

    def noun_phrase():
        return "NP", ["DT", *["JJ"] * random.integers(3), *["NN"] * random.integers(1, 3)]

    for _ in range(count):
        verb = "VP", ["MD", "VB"] if random.random() < 0.5 else ["VBZ"]
        more = [(None, ["IN"]), noun_phrase()] * random.integers(2)
        text, tokens, pos, spans = "", [], [], []
        for label, tags in [noun_phrase(), verb, noun_phrase(), *more, (None, ["."])]:
            first = len(text)
            for tag in tags:
                word = random.choice(WORDS[tag].split())
                tokens.append((len(text), len(text) + len(word)))
                text += f"{word} "
            pos += tags
            spans += [Span(first, len(text) - 1, label)] if label else []
        whole = [(0, len(text) - 1)]
        documents.append(Document(text[:-1], spans, tokens=tokens, pos=pos, sentences=whole))
    return Corpus.of(documents)


def running_text(corpus):
    return Corpus.of([Document(document.text, document.spans) for document in corpus])


@pytest.fixture(scope="module")
def models():
    data = TrainingData(chunked(80, 0))
    return {name: new_tagger(name).fit(data) for name in (*TRAINABLE, "barrier")}


@pytest.mark.parametrize("name", TRAINABLE)
def test_a_grammar_is_learnt_and_found_in_running_text(models, name):
    test = running_text(chunked(40, 1))
    assert score(test, models[name].tag(test)).f1 > 0.97


@pytest.mark.parametrize("name", TRAINABLE)
def test_a_saved_model_records_its_gold(models, name, tmp_path):
    vermeil.save(models[name], tmp_path / "model")
    recorded = vermeil.load(tmp_path / "model").trained_on
    assert len(recorded) > 50 and recorded.tolist() == sentence_digests(chunked(80, 0)).tolist()


def test_the_barrier_rules_need_no_training():
    text = "The active protein may bind the small receptor in human cells."
    spans = new_tagger("barrier").fit(TrainingData())(text)
    assert [(text[s.start : s.end], s.label) for s in spans] == [
        ("The active protein", "NP"),
        ("may bind", "VP"),
        ("the small receptor", "NP"),
        ("human cells", "NP"),
    ]


@pytest.mark.parametrize("name", [*TRAINABLE, "barrier"])
def test_a_saved_model_tags_alike_even_on_odd_text(models, name, tmp_path):
    texts = Corpus.of([*chunked(5, 2).texts, "", " ", ".", "Ωmega 細胞 binds 🙂", "gene " * 700])
    vermeil.save(models[name], tmp_path / "model")
    before, after = models[name].tag(texts), vermeil.load(tmp_path / "model").tag(texts)
    assert len(before.spans) > 15 and list(before) == list(after)
    assert np.array_equal(before.spans.score, after.spans.score, equal_nan=True)


@pytest.mark.parametrize("name", ["maxent", "svm", "transformation"])
def test_a_label_that_was_not_asked_is_not_learnt_as_outside(name):
    documents = list(chunked(150, 0))
    only_np = [replace(d, spans=[s for s in d.spans if s.label == "NP"]) for d in documents[30:]]
    test = chunked(40, 1)

    def verb_recall(asked):
        gold = Corpus.of([*documents[:30], *(replace(d, asked=asked) for d in only_np)])
        return score(test, vermeil.train(gold, tagger=name).tag(test)).labels["VP"].recall

    assert verb_recall([Region(labels=["NP"])]) > 0.9
    assert verb_recall(None) < 0.5


def test_the_hmm_refuses_gold_with_no_complete_sentence():
    parts = [
        replace(d, spans=[s for s in d.spans if s.label == label], asked=[Region(labels=[label])])
        for d, label in zip(chunked(4, 0), ["NP", "VP"] * 2, strict=True)
    ]
    with pytest.raises(InputError, match="judged for every label"):
        vermeil.train(Corpus.of(parts), tagger="hmm")


def test_the_rule_chunker_can_keep_to_one_label():
    test = chunked(20, 1)
    tagged = TransformationChunker(only=("NP",)).fit(TrainingData(chunked(80, 0))).tag(test)
    assert tagged.labels == ["NP"] and score(test, tagged).labels["NP"].f1 > 0.97


def test_a_shared_pos_tagger_changes_nothing(models):
    data, test = TrainingData(chunked(80, 0)), running_text(chunked(20, 1))
    pos = PosTagger.fit(data.examples.tokens)
    for tagger in (MaxEntChunker(pos=pos), SVMChunker(pos=pos), TransformationChunker(pos=pos)):
        assert list(tagger.fit(data).tag(test)) == list(models[tagger.name].tag(test))
    tokens = segment(test)
    divided = tokens.cut_at(tokens.start[:1] + 1)
    assert len(pos.values(divided)) == len(pos.values(tokens)) + 1


def test_given_pos_tags_are_matched_by_name(models):
    pos = models["svm"].pos_
    nouns = Corpus.of([Document("the gene", tokens=[(0, 3), (4, 8)], pos=["VB", "NN"])])
    assert [pos.tags[i] for i in pos.training_values(segment(nouns))] == ["VB", "NN"]


def test_the_svm_has_the_margins_of_a_polynomial_kernel(monkeypatch):
    from sklearn.metrics.pairwise import polynomial_kernel
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.svm import LinearSVC

    monkeypatch.setattr("vermeil.taggers.classic.svm._TOLERANCE", 1e-4)
    monkeypatch.setattr("vermeil.taggers.classic.svm._MAX_EPOCHS", 2000)
    data = TrainingData(chunked(12, 0))
    svm, classes = SVMChunker().fit(data), iob_classes(data.examples)
    inputs = []
    for document in data.gold:
        words, own = document.text.split(), classes[len(inputs) :].tolist()
        words, tags, own = (["", "", *map(str, c), "", ""] for c in (words, document.pos, own))
        inputs += [
            words[t : t + 5] + tags[t : t + 5] + own[t : t + 2] for t in range(len(words) - 4)
        ]
    kernel = polynomial_kernel(OneHotEncoder().fit_transform(inputs), degree=2, gamma=1, coef0=1)
    # The kernel's own constant is the bias, so the reference is a linear SVM on its square root.
    values, vectors = np.linalg.eigh(kernel)
    mapped = vectors * np.sqrt(values.clip(0))
    reference = LinearSVC(C=1, loss="hinge", fit_intercept=False, tol=1e-6, max_iter=100_000)
    margins = reference.fit(mapped, classes).decision_function(mapped).max(axis=1)

    tokens = data.examples.tokens
    decided, own = svm.classifier_.decode(
        tokens, {"pos": svm.pos_.training_values(tokens)}, 1, False
    )
    assert decided.tolist() == classes.tolist()
    assert margins.max() > 1.1 and own == pytest.approx(margins, abs=0.01)


def log_probability(classifier, tokens, pos, path):
    """By plain look-ups of every key, which also checks the scorer's kernels."""
    features, words = classifier.features, classifier.features.word_keys(tokens.vocabulary)
    weights = dict(zip(features.keys.tolist(), classifier.weights, strict=True))
    columns = {"pos": pos, "class": np.array(path, np.uint64)}
    padded_tokens = features.pad_tokens(
        tokens, columns, tokens.vocabulary.ids, len(tokens.vocabulary)
    )
    values = attribute_values(words.attributes, padded_tokens)
    offsets = [atoms_of(template)[0][1] for template in features.word_templates]
    total, classes = 0.0, len(classifier.legal) - 2
    for t, position in enumerate(padded_tokens.position):
        keys = [
            words.keys[i, padded_tokens.word_at[position + offset]]
            for i, offset in enumerate(offsets)
        ]
        keys += [
            conjunction_keys(values, padded_tokens.position, features.conjunctions, i)[t]
            for i in range(len(features.token_templates))
        ]
        scores = sum(weights.get(int(key), 0) for key in keys)[:classes]
        total += scores[path[t]] - np.log(np.exp(scores).sum())
    return total


def test_a_wide_beam_finds_the_best_legal_path(models):
    model, tokens = models["maxent"], segment(Corpus.of(["the gene may bind"]))
    pos, greedy_missed = model.pos_.values(tokens), 0
    legal = [
        path
        for path in itertools.product(range(5), repeat=4)
        if all(c % 2 or c == 0 or c in (b, b + 1) for b, c in itertools.pairwise((0, *path)))
    ]
    for seed in range(6):
        weights = np.random.default_rng(seed).normal(0, 0.2, model.classifier_.weights.shape)
        weights[:, 5:] = 0
        classifier = replace(model.classifier_, weights=weights.astype(np.float32))
        chances = {path: log_probability(classifier, tokens, pos, path) for path in legal}
        path, steps = classifier.decode(tokens, {"pos": pos}, 125, True)
        assert tuple(path) == max(chances, key=chances.get)
        assert steps.sum() == pytest.approx(max(chances.values()), abs=1e-3)
        greedy_missed += tuple(classifier.decode(tokens, {"pos": pos}, 1, True)[0]) != tuple(path)
    assert greedy_missed


def test_character_models_are_witten_bell_and_sum_to_one():
    from vermeil.compiled.hashing import build_table

    words = "binds binding bound kinase kinases binds interleukin".split()
    tokens = segment(Corpus.of([" ".join(words)]))
    models = CharacterModels.fit(tokens, np.zeros(len(words), np.int64), np.ones(len(words)))
    following = defaultdict(Counter)
    for word in (f"^{word}$" for word in words):
        for i in range(1, len(word)):
            for first in range(max(i - NGRAM_ORDER + 1, 0), i + 1):
                following[word[first:i]][word[i]] += 1

    def chance(context, character):
        shorter = chance(context[1:], character) if context else 1 / 256
        seen = following[context]
        spared = NGRAM_ORDER * len(seen)
        return (seen[character] + spared * shorter) / (seen.total() + spared) if seen else shorter

    for context in ("", "^bin", "inase", "zz"):
        assert sum(chance(context, chr(c)) for c in range(256)) == pytest.approx(1)
    asked = segment(Corpus.of(["binds bindase interleukins x"]))
    found = models.log_probabilities(build_table(models.keys), asked, 1, 8)[:, 0]
    expected = [
        sum(np.log(chance(w[max(i - NGRAM_ORDER + 1, 0) : i], w[i])) for i in range(1, len(w)))
        for w in (f"^{word}$" for word in asked.words)
    ]
    assert found == pytest.approx(expected, rel=1e-4)


small = st.integers(0, 2)
offsets = st.lists(st.integers(-MAX_OFFSET, MAX_OFFSET), min_size=2, max_size=2).map(sorted)
one_offset = st.integers(-MAX_OFFSET, MAX_OFFSET).map(lambda offset: [offset, offset])
conditions = st.tuples(st.integers(0, 1), offsets | one_offset, small).map(
    lambda c: (c[0], *c[1], c[2])
)


@given(
    st.lists(st.tuples(small, small, st.lists(conditions, max_size=3)), max_size=5),
    st.integers(0, 2**16),
)
def test_rules_apply_in_order_and_each_everywhere_at_once(rules, seed):
    random = np.random.default_rng(seed)
    sentences = [random.integers(3, size=(2, n)) for n in random.integers(1, 30, 40)]
    gap = np.full((2, MAX_OFFSET), PADDING)
    values = np.hstack([gap, *(p for s in sentences for p in (s.astype(np.uint64), gap))])
    firsts = MAX_OFFSET + np.cumsum([0] + [s.shape[1] + MAX_OFFSET for s in sentences[:-1]])
    apply_rules(values, RewriteRules.of(rules), firsts)
    for first, rows in zip(firsts, (s.tolist() for s in sentences), strict=True):
        for before, after, tests in rules:
            rows[TAG] = [
                after
                if tag == before
                and all(v in rows[r][max(t + a, 0) : max(t + b + 1, 0)] for r, a, b, v in tests)
                else tag
                for t, tag in enumerate(rows[TAG])
            ]
        assert values[TAG, first : first + len(rows[TAG])].tolist() == rows[TAG]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("hmm", 0.78), ("maxent", 0.88), ("svm", 0.88), ("transformation", 0.86)]
)
def test_chunking_newswire(shared, name, least):
    train, test = (vermeil.read(shared / f"data/conll2000/{p}.txt.gz") for p in ("train", "test"))
    assert score(test, vermeil.train(train[:2000], tagger=name).tag(test)).f1 > least
