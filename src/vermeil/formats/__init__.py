"""The reader and writer of each file format. `registry` lists them, and `vermeil.io` calls them."""

from importlib import import_module
from typing import Any

_MOVED = {
    "read_batches": ("reading", "read_sources"),
    "sources_at": ("reading", "open_sources"),
    "write_batches": ("inputs", "write_batches"),
}


def __getattr__(name: str) -> Any:
    if name not in _MOVED:
        raise AttributeError(name)
    module, function = _MOVED[name]
    return getattr(import_module(f"vermeil.io.{module}"), function)
