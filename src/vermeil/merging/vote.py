"""The former home of `Thresholds`."""

from vermeil.settings.merging import Thresholds

__all__ = ["Thresholds"]
