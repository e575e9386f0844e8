"""`vermeil study`."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Jobs, Json, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.study import StudySettings


def _file_option(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@with_options(StudySettings, ReadOptions)
def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the studies above.")],
    corpus: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...", help="The annotated files. substitute takes SOURCE TARGET."
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="A folder for the results and a report."
        ),
    ] = None,
    test: Annotated[
        list[str] | None, _file_option("The test set. By default a part of the corpus is held out.")
    ] = None,
    source: Annotated[list[str] | None, _file_option("Gold from another domain.")] = None,
    plain: Annotated[list[str] | None, _file_option("The same documents as running text.")] = None,
    rules: Annotated[
        list[str] | None, _file_option("Gold on which the transformation chunker is trained once.")
    ] = None,
    jobs: Jobs = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run an experiment on an annotated corpus, with intervals and significance.

    \b
    learning-curve  Would more gold give a better tagger?
    substitute      Can silver replace gold in a new domain?
    supplement      How much does silver add to a little gold?
    silver-quality  How do the silver's quality and size affect the student?
    entity-bearing  Does text with spans teach more than text without?
    preempt         Which sentences can annotators skip?
    downstream      Which batch of annotation gives the best tagger?
    features        Which features tell that a sentence holds a span?

    Run the same command with the same -o to resume a study that was stopped.
    """
    corpora = {"test": test, "source": source, "plain": plain, "rules": rules}
    show(vermeil.study(name, corpus, output, jobs=jobs, **corpora, **options), as_json)
