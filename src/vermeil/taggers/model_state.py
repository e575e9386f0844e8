"""The state of a trained model: nested dictionaries of JSON values and NumPy arrays."""

from typing import Any

State = dict[str, Any]


def require_valid(condition: object) -> None:
    """Reject a loaded state whose sizes disagree, because the kernels do not check bounds."""
    if not condition:
        raise ValueError("its parts do not fit together")
