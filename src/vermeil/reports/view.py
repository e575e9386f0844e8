"""The page of `vermeil view`: documents with their spans, or a stated sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from vermeil.arrays import Ints, ranges
from vermeil.corpus import Corpus
from vermeil.errors import UsageError
from vermeil.feedback import count_noun
from vermeil.files.output import PathName
from vermeil.reports import blocks
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import HOW_TO_READ, passages
from vermeil.reports.sentences import Sentences, title_of
from vermeil.results import Displayable
from vermeil.scoring.crosswise import Pool, documents_of
from vermeil.scoring.layers import stack_annotators

DEFAULT_LIMIT = 200
_SENTENCES_PER_DOCUMENT = 15  # on average, for each document that the limit allows
_LEAST_SENTENCES = 200


@dataclass(frozen=True, eq=False, repr=False)
class View(Displayable):
    name: str
    sentences: Sentences
    shown: Ints  # rows of `sentences.table`, in order
    statement: str  # what part of the corpus is shown

    def to_json(self) -> dict[str, Any]:
        stack = self.sentences.stack
        return {
            "documents": len(stack.documents),
            "shown_documents": len(np.unique(self.sentences.table.doc[self.shown])),
            "shown_sentences": len(self.shown),
            "layers": [layer.name for layer in stack.layers],
            "labels": list(stack.labels),
        }

    def __str__(self) -> str:
        return self.statement

    def highlighted(self, filters: bool, labels: Sequence[str] = ()) -> Block:
        stack, docs = self.sentences.stack, self.sentences.table.doc[self.shown].tolist()
        pairs = zip(docs, self.sentences.passages(self.shown), strict=True)
        groups = [
            (title_of(stack.documents, doc), [passage for _, passage in own])
            for doc, own in groupby(pairs, itemgetter(0))
        ]
        return passages(groups, [*stack.labels, *labels], filters=filters)


def view_of(
    corpora: Sequence[Corpus],
    limit: int = DEFAULT_LIMIT,
    labels: Sequence[str] = (),
    disagreements: bool = False,
    seed: int = 0,
) -> View:
    """At most `limit` documents, drawn at random from those with a sentence that is wanted."""
    if not any(corpus.annotated.any() for corpus in corpora):
        corpora = list(map(_with_questions_shown, corpora))
    sentences = Sentences(stack_annotators(corpora))
    table = sentences.table
    wanted, condition = _wanted(sentences, labels, disagreements)
    docs, first, sizes = np.unique(table.doc[wanted], return_index=True, return_counts=True)
    drawn = np.sort(np.random.default_rng(seed).permutation(len(docs))[:limit])
    most = _fair_share(sizes[drawn], max(limit * _SENTENCES_PER_DOCUMENT, _LEAST_SENTENCES))
    shown = wanted[ranges(first[drawn], first[drawn] + np.minimum(sizes[drawn], most))]

    whole = count_noun(len(docs), "document")
    statement = f"a random sample of {len(drawn):,} of {whole}" if len(drawn) < len(docs) else whole
    if condition:
        statement = f"the sentences with {condition} in {statement}"
    statement = f"Showing {statement}."
    if shortened := int((sizes[drawn] > most).sum()):
        statement += f" Cut short after {most:,} sentences: {count_noun(shortened, 'document')}."
    if len(shown) < len(wanted):
        statement += " A higher --limit shows more."
    return View(", ".join(corpus.name for corpus in corpora), sentences, shown, statement)


def _with_questions_shown(corpus: Corpus) -> Corpus:
    """A selection as if answered with nothing, which makes its asked sentences stand out."""
    return replace(corpus, annotated=np.array([bool(asked) for asked in corpus.asked], bool))


def _wanted(sentences: Sentences, labels: Sequence[str], disagreements: bool) -> tuple[Ints, str]:
    """The sentences that pass the filters, and the filters in words."""
    stack = sentences.stack
    for label in labels:
        if label not in stack.labels:
            raise UsageError.unknown("label", label, stack.labels or ["(the files have no spans)"])
    if disagreements and len(stack.layers) < 2:
        raise UsageError("Disagreements need two layers. Give more files, or leave the option out.")
    if not (labels or disagreements) or not stack.layers:
        return np.arange(len(sentences.table)), ""
    pool = Pool.of(stack)
    spans = pool.spans[pool.dissent()[0] > 0] if disagreements else pool.spans
    if labels:
        spans = spans[spans.label_in(labels) >= 0]
    words = ["a", *["disputed"] * disagreements, *[" or ".join(labels)] * bool(labels), "span"]
    return np.unique(sentences.holding(spans)), " ".join(words)


def _fair_share(sizes: Ints, budget: int) -> int:
    """The highest cap on each of `sizes` that keeps their sum within `budget`."""
    for done, size in enumerate(np.sort(sizes).tolist()):
        if size * (len(sizes) - done) > budget:
            return budget // (len(sizes) - done)
        budget -= size
    return int(sizes.max(initial=0))


def write_report(result: View, path: PathName) -> None:
    page_of(result).write(path)


def page_of(result: View) -> Page:
    stack = result.sentences.stack
    counts = [
        [
            layer.name,
            len(documents_of(layer)),
            *np.bincount(layer.spans.label, minlength=len(stack.labels)),
        ]
        for layer in stack.layers
    ]
    return Page(
        "Documents",
        f"{result.name}. {result.statement}",
        [
            blocks.folded(
                "Spans in the whole corpus",
                blocks.table(["Layer", "Documents", *stack.labels], counts),
            ),
            blocks.paragraph(HOW_TO_READ if len(stack.layers) > 1 else ""),
            result.highlighted(filters=True),
        ],
    )
