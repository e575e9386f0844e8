"""Selection (active learning): choosing the text whose annotation will improve a tagger most."""

from vermeil.workflows.selection.batch import Selected, select_batch
from vermeil.workflows.selection.selector import Selector

__all__ = ["Selected", "Selector", "select_batch"]
