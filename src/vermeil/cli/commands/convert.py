"""The `vermeil convert` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, show
from vermeil.settings.converting import ConvertSettings
from vermeil.settings.files import ReadOptions


@with_options(ConvertSettings, ReadOptions)
def command(
    files: Files,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="The output file, a folder/ of shards, or - for standard output.",
        ),
    ],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert corpora between file formats.

    These formats are read and written: jsonl, conll, conllu, brat, bioc-xml, bioc-json, pubtator,
    xmi, gate-xml, bdocjs, docbin, prodigy, doccano, label-studio, parquet, arrow, csv, lines, text.
    With --per-span, they are csv-spans, tsv-spans, excel-spans and parquet-spans.

    These are only read: pubmed, medline, ris, jats, html, docx, excel, records, cas-json,
    webanno-tsv, inline-tags, inline-spans, paragraphs, and the treebanks penn and genia, which
    become phrase chunks.
    """
    show(vermeil.convert(files, output, **options), as_json, output)
