"""The page of `vermeil view`: documents with their spans, or a stated sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from vermeil.arrays import Ints, ranges
from vermeil.corpus import Corpus
from vermeil.corpus.layers import AlignedLayers
from vermeil.corpus.sampling import sample_rows
from vermeil.errors import UsageError
from vermeil.feedback import count_noun, progress
from vermeil.files.output import PathName
from vermeil.reports import blocks
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import HOW_TO_READ, passages
from vermeil.reports.sentences import SentenceIndex, document_title
from vermeil.results import Result, Table
from vermeil.scoring.comparisons import count_dissent
from vermeil.settings.scoring import ViewSettings

_SENTENCES_PER_DOCUMENT = 15  # on average, for each document that the limit allows
_MIN_SENTENCES = 200


@dataclass(frozen=True, eq=False, repr=False)
class View(Result):
    """The result of `view`: the sentences that a page or a notebook shows."""

    names: list[str]  # of the corpora
    sentences: SentenceIndex
    shown: Ints  # rows of `sentences.table`, in order
    statement: str  # what part of the corpus is shown

    def to_json(self) -> dict[str, Any]:
        layers = self.sentences.layers
        return {
            "documents": len(layers.documents),
            "shown_documents": len(np.unique(self.sentences.table.doc[self.shown])),
            "shown_sentences": len(self.shown),
            "layers": layers.annotators,
            "labels": list(layers.labels),
        }

    def summary(self) -> list[str | Table]:
        return [self.statement]

    def highlighted(self, filters: bool, labels: Sequence[str] = ()) -> Block:
        layers, docs = self.sentences.layers, self.sentences.table.doc[self.shown].tolist()
        pairs = zip(docs, self.sentences.passages(self.shown), strict=True)
        groups = [
            (document_title(layers.documents, doc), [passage for _, passage in own])
            for doc, own in groupby(pairs, itemgetter(0))
        ]
        return passages(groups, [*layers.labels, *labels], filters=filters)


@progress("Choosing sentences")
def build_view(
    corpora: Sequence[Corpus],
    limit: int = ViewSettings.limit,
    labels: Sequence[str] = (),
    disagreements: bool = False,
    seed: int = 0,
) -> View:
    """Choose at most `limit` random documents among those with a sentence that passes the filters."""
    if not any(corpus.annotated.any() for corpus in corpora):
        corpora = list(map(_show_asked_regions, corpora))
    sentences = SentenceIndex(AlignedLayers.from_corpora(corpora).normalise())
    table = sentences.table
    wanted, condition = _filter_sentences(sentences, labels, disagreements)
    docs, first, sizes = np.unique(table.doc[wanted], return_index=True, return_counts=True)
    drawn = sample_rows(len(docs), limit, seed)
    cap = _largest_cap(sizes[drawn], max(limit * _SENTENCES_PER_DOCUMENT, _MIN_SENTENCES))
    shown = wanted[ranges(first[drawn], first[drawn] + np.minimum(sizes[drawn], cap))]

    whole = count_noun(len(docs), "document")
    statement = f"a random sample of {len(drawn):,} of {whole}" if len(drawn) < len(docs) else whole
    if condition:
        statement = f"the sentences with {condition} in {statement}"
    statement = f"Showing {statement}."
    if shortened := int((sizes[drawn] > cap).sum()):
        statement += f" Cut short after {cap:,} sentences: {count_noun(shortened, 'document')}."
    if len(shown) < len(wanted):
        statement += " A higher `limit=...` shows more."
    return View([corpus.name for corpus in corpora], sentences, shown, statement)


def _show_asked_regions(corpus: Corpus) -> Corpus:
    """Treat a selection as answered with no spans, which makes its asked sentences stand out."""
    return replace(corpus, annotated=np.array([bool(asked) for asked in corpus.asked], bool))


def _filter_sentences(
    sentences: SentenceIndex, labels: Sequence[str], disagreements: bool
) -> tuple[Ints, str]:
    """Return the sentences that pass the filters, and a description of the filters."""
    layers = sentences.layers
    for label in labels:
        if label not in layers.labels:
            raise UsageError.unknown("label", label, layers.labels or ["(the files have no spans)"])
    if disagreements and len(layers.annotators) < 2:
        raise UsageError("Disagreements need two layers. Give more files, or leave the option out.")
    if not (labels or disagreements) or not layers.annotators:
        return np.arange(len(sentences.table)), ""
    spans = layers.span_table[count_dissent(layers)[0] > 0] if disagreements else layers.span_table
    if labels:
        spans = spans[spans.label_indices(labels) >= 0]
    words = ["a", "disputed" if disagreements else "", " or ".join(labels), "span"]
    return np.unique(sentences.locate(spans)), " ".join(filter(None, words))


def _largest_cap(sizes: Ints, budget: int) -> int:
    """Return the highest cap on each of `sizes` that keeps their sum within `budget`."""
    for done, size in enumerate(np.sort(sizes).tolist()):
        if size * (len(sizes) - done) > budget:
            return budget // (len(sizes) - done)
        budget -= size
    return int(sizes.max(initial=0))


def write_report(result: View, path: PathName) -> None:
    page_of(result).write(path)


def page_of(result: View) -> Page:
    layers = result.sentences.layers
    counts = np.zeros((len(layers.annotators), len(layers.labels)), np.int64)
    np.add.at(counts, (layers.spans.annotator, layers.spans.label), 1)
    rows = [
        [name, len(layers.answered_documents(i)), *counts[i]]
        for i, name in enumerate(layers.annotators)
    ]
    return Page(
        "Documents",
        f"{', '.join(result.names)}. {result.statement}",
        [
            blocks.folded(
                "Spans in the whole corpus",
                blocks.table(["Layer", "Documents", *layers.labels], rows),
            ),
            blocks.paragraph(HOW_TO_READ if len(layers.annotators) > 1 else ""),
            result.highlighted(filters=True),
        ],
        _conclusion(result),
    )


def _conclusion(result: View) -> Conclusion:
    layers, files = result.sentences.layers, [file_or(name, "FILE") for name in result.names]
    documents = count_noun(len(layers.documents), "document")
    if not len(layers.spans):
        verdict = f"The corpus has {documents}. Nothing in it is marked yet."
        command = ("select", *files, "--budget", "3000", "-o", "to-annotate.jsonl")
        return Conclusion(verdict, "Choose some text to annotate.", command)
    verdict = f"The corpus has {documents} and {count_noun(len(layers.spans), 'span')}. "
    if len(layers.annotators) > 1:
        verdict += (
            f"The answers of {len(layers.annotators):,} annotators or programs are lined up below."
        )
        return Conclusion(verdict, "Measure how well they agree.", ("agree", *files))
    verdict += "Each span is underlined below, with its label."
    command = ("convert", *files, "--per-span", "-o", "spans.csv")
    return Conclusion(verdict, "Write the spans as a table for a spreadsheet.", command)
