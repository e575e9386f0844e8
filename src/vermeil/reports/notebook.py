"""The HTML that a notebook shows for a corpus, a document or a result."""

import importlib
from functools import cache, singledispatch

from vermeil.corpus import Corpus, Document
from vermeil.feedback import count_noun
from vermeil.reports import blocks
from vermeil.reports.page import Page
from vermeil.reports.view import build_view
from vermeil.scoring import Scores

_MAX_DOCUMENTS = 5
# A notebook shows the results of these commands as their reports.
_REPORTS = ("agree", "audit", "evaluate", "merge", "preempt", "select", "silver", "study", "view")


def notebook_html(value: object) -> str | None:
    """Return an HTML fragment, or None if the notebook should show the value as plain text."""
    if not isinstance(value, Corpus | Document):
        _register_reports()
    page = _page_of(value)
    return page.html(whole=False) if page else None


@singledispatch
def _page_of(value: object) -> Page | None:
    return None


@cache
def _register_reports() -> None:
    """Register each `page_of` for the type of its parameter. This imports every workflow."""
    for name in _REPORTS:
        _page_of.register(importlib.import_module(f"vermeil.reports.{name}").page_of)


@_page_of.register
def _document_page(document: Document) -> Page:
    return _highlighted_page(Corpus.of([document]), "")


@_page_of.register
def _corpus_page(corpus: Corpus) -> Page:
    amounts = f"{count_noun(len(corpus), 'document')}, {count_noun(len(corpus.spans), 'span')}"
    first = f" These are the first {_MAX_DOCUMENTS}." if len(corpus) > _MAX_DOCUMENTS else ""
    return _highlighted_page(corpus[:_MAX_DOCUMENTS], f"{corpus.name}: {amounts}.{first}")


@_page_of.register
def _scores_page(scores: Scores) -> Page:
    return Page("", "", blocks.summary(scores))


def _highlighted_page(corpus: Corpus, lead: str) -> Page:
    view = build_view([corpus], _MAX_DOCUMENTS)
    left_out = len(view.sentences.table) - len(view.shown)
    more = f"Not shown: {count_noun(left_out, 'more sentence')}." if left_out else ""
    return Page("", lead, [view.highlighted(False, corpus.spans.labels), blocks.paragraph(more)])
