"""The `--threshold` option of the commands that merge by vote."""

from vermeil.settings.merging import parse_thresholds

__all__ = ["parse_thresholds"]
