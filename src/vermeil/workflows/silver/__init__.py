"""The main job: a committee labels raw text, and one fast student learns from the result.

Start with `run.py`, which calls the other modules in order.
"""

from vermeil.workflows.silver.result import Silver
from vermeil.workflows.silver.run import SilverLabeller, make_silver

__all__ = ["Silver", "SilverLabeller", "make_silver"]
