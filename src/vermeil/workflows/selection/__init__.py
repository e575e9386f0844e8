"""Selection (active learning): choosing the text whose annotation will improve a tagger most."""

from vermeil.workflows.selection.batch import Selected, select_batch, select_from
from vermeil.workflows.selection.budget import Budget
from vermeil.workflows.selection.selector import Selector

__all__ = ["Budget", "Selected", "Selector", "select_batch", "select_from"]
