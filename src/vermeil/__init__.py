"""Vermeil builds span-annotated corpora, and fast taggers, for the least human effort."""

import lazy_loader

from vermeil import hooks as _hooks

# The public names are in `__init__.pyi`. Loading them on first use keeps start-up quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _notebook_html(value: object) -> str | None:
    from vermeil.reports.notebook import notebook_html

    return notebook_html(value)


def _read_values(values: object) -> object:
    from vermeil.io.values import read_values

    return read_values(values)


_hooks.notebook_html, _hooks.read_values = _notebook_html, _read_values
