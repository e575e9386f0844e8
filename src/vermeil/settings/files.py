"""The options that say how files are read and written."""

from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from vermeil.settings.options import Option


class ReadOptions(TypedDict, total=False):
    """Keyword arguments of every function that reads files. With None, Vermeil works it out."""

    from_format: Annotated[str | None, Option("The format of the input files.", "FORMAT")]
    column: Annotated[
        int | str | None,
        Option("The column or field that holds the tags or spans, by name or counted from 1.", "N"),
    ]
    text_field: Annotated[str | None, Option("The field that holds the text.", "NAME")]
    id_field: Annotated[str | None, Option("The field that holds the document's id.", "NAME")]
    token_field: Annotated[
        str | None, Option("The column or field that holds the tokens, by name or number.", "NAME")
    ]
    span_keys: Annotated[
        str | None,
        Option("What each span in JSON calls its offsets and label.", "START,END,LABEL"),
    ]
    offset_unit: Annotated[
        str | None,
        Option(
            "What offsets in JSON count: characters or tokens, or characters-inclusive or "
            "tokens-inclusive if the end is part of the span.",
            "UNIT",
        ),
    ]
    tag_names: Annotated[
        str | Sequence[str] | None,
        Option("The tags that the numbers from 0 stand for, or a file of them.", "O,B-X,..."),
    ]
    outside_tag: Annotated[str | None, Option("The tag that a file has in place of O.", "TAG")]
    ignore_unknown: Annotated[
        bool | None,
        Option("Read a file as not annotated even if it seems to hold tags or spans."),
    ]
    encoding: Annotated[str | None, Option("The encoding of files that are not Unicode.", "NAME")]
    map_labels: Annotated[
        Mapping[str, str] | Sequence[str] | None,
        Option("Rename a label while reading.", "OLD=NEW", repeated=True),
    ]
    keep_labels: Annotated[
        Sequence[str] | None, Option("Read only these labels.", "NAME", repeated=True)
    ]
    drop_labels: Annotated[
        Sequence[str] | None, Option("Leave out these labels.", "NAME", repeated=True)
    ]
    skip_bad_spans: Annotated[
        bool | None, Option("Skip and count the spans whose offsets do not fit their text.")
    ]
    all_read: Annotated[
        bool | None,
        Option("Where the format cannot tell, take a text with no spans as annotated and empty."),
    ]
    same_labels: Annotated[
        bool | None,
        Option("Take every file as annotated for every label, even for one that it never uses."),
    ]


class WriteOptions(TypedDict, total=False):
    """Keyword arguments of `write`."""

    to_format: str | None
    scheme: str | None
    assume_outside: bool  # write text that nobody judged as if nothing was found there
