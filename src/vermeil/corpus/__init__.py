"""The data model, with tokenisation, tag schemes, splitting and sampling."""

from vermeil.corpus.corpus import Corpus
from vermeil.corpus.document import Document, Region, Span
from vermeil.corpus.table import SpanTable

__all__ = ["Corpus", "Document", "Region", "Span", "SpanTable"]
