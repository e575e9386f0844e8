"""What the studies of Derczynski and Bontcheva (2015) share. They draw and score sentences.

The paper is "Efficient Named Entity Annotation through Pre-empting".
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.excerpts import cut
from vermeil.corpus.sampling import random_generator, random_order, sample_rows
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.splitting import document_groups, is_dominant
from vermeil.corpus.table import NO_LABEL
from vermeil.feedback import count_noun
from vermeil.settings.study import StudySettings
from vermeil.studies.design import Design, StudyInputs, require_enough, split_by_group, sum_by_group
from vermeil.studies.estimates import F1, PRECISION, RECALL
from vermeil.workflows.preempting import Preempter
from vermeil.workflows.preempting.detector import ANY, Detector
from vermeil.workflows.preempting.methods import DEFAULT_METHOD
from vermeil.workflows.preempting.preempter import OWN_RULE

SPAN_METRICS = {"Precision": PRECISION, "Recall": RECALL, "F1": F1}
_REPEATS = 5


class SentenceDesign(Design):
    """The base class of the studies that draw training sentences and share one test set."""

    options: ClassVar[tuple[str, ...]] = (*Design.options, "test_size", "repeats")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        self.test_size, self.repeats = settings.test_size, settings.repeats or _REPEATS
        self.train, self.test = sentence_split(
            inputs.corpus, inputs.test, self.test_size, self.seed
        )

    def order(self, repeat: int) -> Ints:
        """Shuffle the training sentences. All conditions of a repeat share this, which pairs them."""
        return random_order(len(self.train), random_generator(self.seed, "sentences", repeat))

    def draw(self, size: int, repeat: int) -> Corpus:
        """Return the first `size` training sentences of a repeat."""
        return self.train[np.sort(self.order(repeat)[:size])]

    def require_sentences(self, need: int, *options: str) -> None:
        what = "sentences outside the test set"
        require_enough(self.train, len(self.train), need, what, *options)

    @property
    def test_description(self) -> str:
        return (
            f"Scores are means of {count_noun(self.repeats, 'draw')}, on {len(self.test):,} test "
            f"sentences with {len(self.test.spans):,} spans."
        )


def without_pos(corpus: Corpus) -> Corpus:
    untagged = np.full(len(corpus.tokens), NO_LABEL)
    return replace(corpus, tokens=replace(corpus.tokens, label=untagged, labels=()))


def split_into_sentences(corpus: Corpus) -> Corpus:
    """Return each sentence as a document, without POS tags.

    Sentences from a document that dominates the corpus lose their ids, so that they are grouped
    like the lines of a file and can fall on either side of a split.
    """
    table = segment(corpus).sentence_table()
    sentences = without_pos(cut(corpus, table))
    dominant = is_dominant(corpus, document_groups(corpus))[table.doc].tolist()
    ids = [None if drop else own for drop, own in zip(dominant, sentences.ids, strict=True)]
    return replace(sentences, ids=ids)


def sentence_split(
    corpus: Corpus, test: Corpus | None, test_size: int | None, seed: int
) -> tuple[Corpus, Corpus]:
    """Return the sentences to draw training data from, and the sentences to test on.

    Names recur within a document. So without `test`, whole documents are held out until there are
    `test_size` sentences, which is by default a quarter.
    """
    sentences = split_into_sentences(corpus)
    if test is not None:
        test = split_into_sentences(test)
        return sentences, test[sample_rows(len(test), test_size, random_generator(seed, "test"))]
    test_size = test_size or max(len(sentences) // 4, 1)
    require_enough(corpus, len(sentences), test_size + 1, "sentences", "test_size")
    test_rows, train_rows = split_by_group(sentences, test_size, seed, "test")
    return sentences[train_rows], sentences[test_rows]


def has_spans(sentences: Corpus) -> Bools:
    return np.diff(sentences.spans.bounds(len(sentences))) > 0


def has_label(sentences: Corpus, label: str) -> Bools:
    spans = sentences.spans
    return np.bincount(spans.doc[spans.label_indices([label]) >= 0], minlength=len(sentences)) > 0


def yes_no_counts(test: Corpus, predicted: Bools, truth: Bools) -> Ints:
    """Return the counts that `estimate` takes, for one yes-or-no answer about each sentence."""
    return sum_by_group(test, np.column_stack([predicted & truth, predicted, truth]))


def preempt_sentences(
    method: str | Detector, gold: Corpus, text: Corpus, seed: int, per_label: bool = False
) -> dict[str, Bools]:
    """Return which sentences of `text` a pre-empter keeps, for any span or for each gold label.

    Vermeil's default method aims at its usual recall. The others decide as in the paper.
    """
    is_default = method == DEFAULT_METHOD
    if not gold.labels:
        return {} if per_label else {ANY: np.full(len(text), is_default)}
    preempter = Preempter(
        method,
        recall=None if is_default else OWN_RULE,
        per_label=per_label,
        whole_documents=True,  # Each document is one sentence, which must not be split again.
        seed=seed,
    )
    raw = text.unannotated()
    preempter.fit(gold, raw if is_default else None, calibrate=is_default, jobs=1)
    return dict(zip(preempter.names, preempter.predict(raw).T, strict=True))
