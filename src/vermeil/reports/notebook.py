"""What a notebook shows for a corpus, a document or a result."""

import importlib

from vermeil.corpus import Corpus, Document
from vermeil.feedback import count_noun
from vermeil.reports import blocks
from vermeil.reports.page import Page
from vermeil.reports.view import view_of
from vermeil.scoring import Scores

_DOCUMENTS = 5
# The module of `reports` that draws each class of result. Only the one needed is imported.
_PAGES = {
    "Agreement": "agree",
    "Audit": "audit",
    "Evaluation": "evaluate",
    "Merged": "merge",
    "Preempted": "preempt",
    "Selected": "select",
    "Silver": "silver",
    "Study": "study",
    "View": "view",
}


def notebook_html(value: object) -> str | None:
    """None, which makes a notebook fall back on plain text, for a value that has no page."""
    if isinstance(value, Document):
        page = _corpus_page(Corpus.of([value]), "")
    elif isinstance(value, Corpus):
        amounts = f"{count_noun(len(value), 'document')}, {count_noun(len(value.spans), 'span')}"
        first = f" These are the first {_DOCUMENTS}." if len(value) > _DOCUMENTS else ""
        page = _corpus_page(value[:_DOCUMENTS], f"{value.name}: {amounts}.{first}")
    elif isinstance(value, Scores):
        page = Page("", "", [blocks.table(*value.table(), total=True)])
    elif name := _PAGES.get(type(value).__name__):
        page = importlib.import_module(f"vermeil.reports.{name}").page_of(value)
    else:
        return None
    return page.html(whole=False)


def _corpus_page(corpus: Corpus, lead: str) -> Page:
    view = view_of([corpus], _DOCUMENTS)
    left_out = len(view.sentences.table) - len(view.shown)
    more = f"Not shown: {count_noun(left_out, 'more sentence')}." if left_out else ""
    return Page("", lead, [view.highlighted(False, corpus.spans.labels), blocks.paragraph(more)])
