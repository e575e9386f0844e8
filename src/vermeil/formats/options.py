"""What a caller can say about how files are read and written."""

from collections.abc import Mapping, Sequence
from typing import TypedDict


class Reading(TypedDict, total=False):
    """Keyword arguments of every function that reads files. None means "work it out"."""

    from_format: str | None
    column: int | str | None  # which annotation: a column's number or name, a set or a type
    text_field: str | None
    id_field: str | None
    encoding: str | None
    map_labels: Mapping[str, str] | Sequence[str] | None  # {"company": "ORG"} or ["company=ORG"]
    keep_labels: Sequence[str] | None
    drop_labels: Sequence[str] | None
    skip_bad_spans: bool | None
    all_read: bool | None  # where a format cannot tell, no spans means "nothing found"
    same_labels: bool | None  # a file that lacks another's label was still asked about it


class Writing(TypedDict, total=False):
    """Keyword arguments of `write`."""

    to_format: str | None
    scheme: str | None
    assume_outside: bool  # write whatever nobody judged as "nothing here"
