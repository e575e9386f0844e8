"""Scores layers against gold or against each other, with intervals and significance tests."""

from vermeil.scoring.scores import Scores, score
from vermeil.scoring.significance import Difference, Interval, difference, interval

__all__ = ["Difference", "Interval", "Scores", "difference", "interval", "score"]
