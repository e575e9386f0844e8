"""Pre-empting (Derczynski and Bontcheva 2015): predicting which text probably holds a span."""

from vermeil.workflows.preempting.filtering import Preempted
from vermeil.workflows.preempting.methods import METHODS, new_detector
from vermeil.workflows.preempting.preempter import Preempter

__all__ = ["METHODS", "Preempted", "Preempter", "new_detector"]
