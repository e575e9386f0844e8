from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Jobs, Json, Scheduler, Scheme, To, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    files: Files,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="A file, a folder/ or -.")
    ],
    to_format: To = None,
    scheme: Scheme = None,
    assume_outside: Annotated[
        bool, typer.Option("--assume-outside", help="Write unjudged text as holding no entities.")
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Convert corpora between file formats.

    Read and written: jsonl, conll, conllu, brat, bioc-xml, bioc-json, pubtator, xmi, gate-xml,
    bdocjs, docbin, prodigy, doccano, label-studio, parquet, arrow, csv, lines, text.

    Only read: pubmed, medline, excel, token-json, paragraphs, and the treebanks penn and genia,
    which become chunks.
    """
    written = vermeil.convert(
        files,
        output,
        to_format=to_format,
        scheme=scheme,
        assume_outside=assume_outside,
        jobs=jobs,
        scheduler=scheduler,
        **reading,
    )
    show(written, as_json, output)
