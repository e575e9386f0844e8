"""The student's threshold, and the student of a term list alone."""

import random

import numpy as np

import vermeil
from vermeil import Corpus, Document, Region, Span
from vermeil.workflows.silver.thresholds import best_threshold, threshold_counts, tune_across_folds


class Timid:
    """Gives the first word of each text a probability of 0.25."""

    labels, threshold = ("X",), 0.4

    def candidates(self, corpus, min_probability):
        return Corpus.of(Document(text, [Span(0, 3, "X", 0.25)]) for text in corpus.texts)


def gold(count, is_name, asked=None):
    spans = [Span(0, 3, "X")] * is_name + [Span(8, 11, "X")]
    return Corpus.of(Document("Ada met Bob", spans, asked=asked) for _ in range(count))


def test_a_folds_own_gold_never_chooses_its_threshold():
    taggers = [Timid(), Timid()]
    overall = tune_across_folds(taggers, [gold(50, is_name=True), gold(20, is_name=False)])
    assert [tagger.threshold for tagger in taggers] == [0.4, 0.2]
    assert overall == 0.2


def test_one_fold_keeps_the_default_for_its_own_score():
    tagger = Timid()
    assert tune_across_folds([tagger], [gold(50, is_name=True)]) == 0.2
    assert tagger.threshold == 0.4


def test_a_span_that_the_gold_was_not_asked_about_does_not_count():
    counts = threshold_counts(Timid(), gold(50, is_name=False, asked=[Region(4, 11)]))
    assert np.array_equal(counts[0], [0, 0, 50])
    assert best_threshold([counts]) == 0.4


def test_the_student_of_a_term_list_finds_names_that_it_lacks(tmp_path):
    draw = random.Random(0)
    words = ["".join(draw.choices("abdeklmnorstu", k=6)) for _ in range(300)]
    drugs, others = [f"{word}mycin" for word in words[:150]], words[150:]

    def text(drugs):
        return Corpus.of(
            Document(f"We gave {drug} to the {draw.choice(others)} .", [Span(8, 19, "DRUG")])
            for drug in drugs
        )

    (tmp_path / "DRUG.txt").write_text("\n".join(drugs[:40]))
    raw, unlisted = text(drugs[:120] * 2).unannotated(), text(drugs[120:])
    model = vermeil.silver(raw, members=f"gazetteer:{tmp_path / 'DRUG.txt'}", jobs=1).model
    assert vermeil.evaluate(unlisted, model.tag(unlisted)).f1 > 0.9
