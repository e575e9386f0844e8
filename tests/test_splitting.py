"""The grouped splitter, and the commands that rely on it."""

from dataclasses import replace

import numpy as np
import pytest

import vermeil
from vermeil import Corpus, Document, Span
from vermeil.corpus.splitting import assign_folds, document_groups
from vermeil.merging.out_of_fold import out_of_fold
from vermeil.studies.sentences import sentence_split


def articles(count, sentences=10, seed=0):
    """Lists of sentences. Each article has names of its own among words that all share."""
    random = np.random.default_rng(seed)

    def sentence(article):
        names = [f"Name{article}x{n}" for n in random.choice(8, 3, replace=False)]
        return " ".join([*names, *(f"w{n}" for n in random.integers(2000, size=9))]) + "."

    return [[sentence(article) for _ in range(sentences)] for article in range(count)]


def lines(count, sentences=10):
    return [line for article in articles(count, sentences) for line in article]


def excerpts(texts_by_document):
    return Corpus.of(
        Document(text, [], f"doc{doc}#{100 * place}")
        for doc, texts in enumerate(texts_by_document)
        for place, text in enumerate(texts)
    )


@pytest.mark.parametrize(
    "copy",
    ["{} #news", "{} # today", "RT @ada: {}", "{} https://example.org/a", "So true! {}", "{}"],
)
def test_near_duplicates_share_a_group(copy):
    texts = [*lines(5), "Go home", "서울에 갔다", "北京很大"]
    groups = document_groups(Corpus.of([*texts, *(copy.format(t.upper()) for t in texts)]))
    long_enough = 50 if copy.startswith("So") else len(texts)
    assert groups[: len(texts)].tolist() == list(range(len(texts)))
    assert groups[len(texts) :][:long_enough].tolist() == list(range(long_enough))


def test_excerpts_stay_with_their_document_and_a_byline_joins_none():
    byline = "Reporting by the city desk and editing by the night desk."
    texts = [[*article, byline] for article in articles(12)]
    assert document_groups(excerpts(texts)).tolist() == np.repeat(range(12), 11).tolist()
    whole = Corpus.of([byline, *map(" ".join, texts)])
    assert document_groups(whole).max() == 11
    flat = Corpus.of(text for article in texts for text in article)
    assert document_groups(flat, neighbours=True).max() == 11


@pytest.mark.parametrize("name", [None, "{}", "line-{}", "notes#{}"])
def test_articles_saved_as_lines_are_found_whatever_their_running_ids(name):
    corpus = Corpus.of(Document(t, id=name and name.format(n)) for n, t in enumerate(lines(12)))
    assert document_groups(corpus, neighbours=True).tolist() == np.repeat(range(12), 10).tolist()
    assert document_groups(corpus).max() == 119


def test_random_sentences_are_independent():
    drawn = np.random.default_rng(0).choice(lines(400, 2), 200, replace=False).tolist()
    assert document_groups(Corpus.of(drawn), neighbours=True).max() == 199


def test_random_sentences_that_keep_their_order_are_not_taken_for_a_few_articles():
    every = lines(400)
    rows = np.sort(np.random.default_rng(0).choice(len(every), 200, replace=False))
    assert document_groups(Corpus.of(every[row] for row in rows), neighbours=True).max() > 150


@pytest.mark.parametrize("texts", [[], [""], ["", " ", "!", "?"], ["a"] * 3])
def test_texts_with_next_to_nothing_in_them(texts):
    groups = document_groups(Corpus.of(texts), neighbours=True)
    assert len(set(groups.tolist())) == len({text.strip() for text in texts})


def test_folds_are_even_and_divide_no_group():
    groups = np.repeat(np.arange(60), np.random.default_rng(0).integers(1, 20, 60))
    folds = assign_folds(groups, 5)
    assert len(set(zip(groups, folds, strict=True))) == 60
    assert np.ptp(np.bincount(folds)) < 10
    assert (folds != assign_folds(groups, 5, seed=1)).any()
    assert sorted(assign_folds(np.array([7, 3, 9]), 5, weights=np.zeros(3))) == [0, 1, 2]


def test_split_keeps_copies_and_excerpts_together_in_any_order():
    corpus = excerpts(articles(20, 4))
    copies = [replace(doc, text=f"{doc.text} #news", id=f"{doc.id}-copy") for doc in corpus]
    documents = [*corpus, *copies]
    parts = vermeil.split(documents, test=0.2, dev=16)
    sources = [{name.split("#")[0] for name in part.ids} for part in parts.parts.values()]
    assert [len(own) for own in sources] == [14, 2, 4]
    assert set(vermeil.split(documents[::-1], test=0.2, dev=16).test.ids) == set(parts.test.ids)


def test_split_refuses_to_divide_the_only_document():
    with pytest.raises(vermeil.InputError, match="more documents"):
        vermeil.split(excerpts(articles(1)))


def _article_of(text):
    return text[4:].split("x")[0]


@pytest.mark.parametrize("as_lines", [False, True])
def test_studies_test_on_other_articles(as_lines):
    corpus = Corpus.of(lines(8) if as_lines else map(" ".join, articles(8)))
    pool, test = sentence_split(corpus, None, 25, seed=0)
    assert (len(pool), len(test)) == (50, 25)
    assert not set(map(_article_of, pool.texts)) & set(map(_article_of, test.texts))


class Recorder:
    """A tagger that marks each name, with score 1 if it was trained on that article."""

    def __init__(self, training):
        self.seen = {_article_of(w) for t in training.texts for w in t.split() if "Name" in w}

    def candidates(self, corpus, least):
        return Corpus.of(
            Document(t, [Span(0, 4, "X", float(_article_of(t) in self.seen))]) for t in corpus.texts
        )


def _annotated(texts):
    starts = ([i for i in range(len(text)) if text.startswith("Name", i)] for text in texts)
    return Corpus.of(
        Document(text, [Span(i, i + 4, "X") for i in own])
        for text, own in zip(texts, starts, strict=True)
    )


def test_merging_and_auditing_never_train_on_the_document_that_they_judge():
    corpus = _annotated([" ".join(article) for article in articles(6, 30)])
    found = out_of_fold(corpus, Recorder, 4, 0, 10**6, 0)
    assert found.doc.tolist() == list(range(6)) and not found.score.any()


@pytest.mark.parametrize("documents", [1, 2])
def test_enormous_documents_are_judged_in_sections(documents):
    corpus = _annotated([" ".join(article) for article in articles(documents, 300)])
    found = out_of_fold(corpus, Recorder, 4, 0, 10**6, 0)
    assert len(found) >= 100
    assert {doc.covered(span) for doc in corpus.with_spans(found) for span in doc.spans} == {"Name"}
