"""Merges several annotators' layers into one corpus, and rates the annotators."""

from vermeil.merging.judgments import Judgments, Method, Verdict
from vermeil.merging.merged import Merged, merge_layers
from vermeil.merging.methods import METHODS
from vermeil.merging.ratings import AnnotatorRating
from vermeil.settings.merging import DEFAULT_METHOD, Weights

__all__ = [
    "DEFAULT_METHOD",
    "METHODS",
    "AnnotatorRating",
    "Judgments",
    "Merged",
    "Method",
    "Verdict",
    "Weights",
    "merge_layers",
]
