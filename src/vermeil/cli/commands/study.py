from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Jobs, Json, Seed, show
from vermeil.settings.files import ReadOptions


def _files(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def _number(text: str) -> Any:
    return typer.Option(metavar="N", help=text)


def _list(text: str) -> Any:
    return typer.Option(metavar="A,B,...", help=text)


@with_options(ReadOptions)
def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the studies above.")],
    corpus: Annotated[
        list[str],
        typer.Argument(metavar="CORPUS...", help="Annotated files. For substitute: SOURCE TARGET."),
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="For results.json and report.html.")
    ],
    test: Annotated[
        list[str] | None, _files("Test on this. Default: a part of the corpus.")
    ] = None,
    source: Annotated[list[str] | None, _files("Gold from another domain (substitute).")] = None,
    plain: Annotated[list[str] | None, _files("The same documents as running text.")] = None,
    rules: Annotated[list[str] | None, _files("Gold from which the rule chunker learns.")] = None,
    sizes: Annotated[
        str | None, _list("Training sizes, in documents or (preempt) sentences.")
    ] = None,
    repeats: Annotated[int | None, _number("Draws of the training data.")] = None,
    default_repeats: Annotated[
        int | None, _number("How many also run Vermeil's default silver.")
    ] = None,
    folds: Annotated[int | None, _number("Folds of cross-validation (substitute).")] = None,
    default_folds: Annotated[
        int | None, _number("Folds for Vermeil's default silver, or 0.")
    ] = None,
    documents: Annotated[str | None, _list("Documents to sample from SOURCE and TARGET.")] = None,
    both_ways: Annotated[
        bool | None, typer.Option("--both-ways/--one-way", help="Also swap SOURCE and TARGET.")
    ] = None,
    pool: Annotated[int | None, _number("The size of the pool: see the manual.")] = None,
    base: Annotated[int | None, _number("The size of the gold to start from.")] = None,
    add: Annotated[int | None, _number("Sentences to add to the base.")] = None,
    remove: Annotated[int | None, _number("Sentences to remove from the whole, or 0.")] = None,
    test_size: Annotated[
        int | None, _number("Sentences or (supplement) documents to test on.")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option("--label", metavar="NAME", help="Score this label apart.")
    ] = None,
    trim: Annotated[
        bool | None,
        typer.Option("--trim/--no-trim", help="Ignore edge stopwords. Default: for chunks."),
    ] = None,
    gold_pos: Annotated[
        bool | None,
        typer.Option("--gold-pos", help="Give silver text the corpus's tokens and POS."),
    ] = None,
    per_label: Annotated[
        bool | None, typer.Option("--per-label/--any-label", help="Also pre-empt each label.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The pre-empting method.")
    ] = None,
    methods: Annotated[str | None, _list("The pre-empting methods to compare.")] = None,
    tagger: Annotated[str | None, typer.Option(metavar="NAME", help="The tagger to train.")] = None,
    taggers: Annotated[str | None, _list("The students to compare (silver-quality).")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Run an experiment on an annotated corpus, with intervals and significance.

    \b
    substitute      Can silver replace gold in a new domain?
    supplement      How much does silver add to a little gold?
    silver-quality  How do the silver's quality and size affect the student?
    entity-bearing  Does text with spans teach more than text without?
    preempt         Which sentences can annotators skip?
    downstream      Which batch of annotation gives the best tagger?
    features        Which features tell that a sentence holds a span?

    Run the same command again to resume a study that was stopped.
    """
    arguments = {key: value for key, value in locals().items() if key not in ("as_json", "reading")}
    show(vermeil.study(**arguments, **reading), as_json)
