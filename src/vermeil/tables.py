"""Results as plain-text tables."""

from collections.abc import Iterable, Sequence

from vermeil.results import Table


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    return str(Table(header, list(rows), left=left))
