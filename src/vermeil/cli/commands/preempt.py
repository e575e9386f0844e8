from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.selecting import Cut, Gold, Labels, PerLabel, Raw, Report, WholeDocuments
from vermeil.cli.shared import Jobs, Json, Scheduler, Seed, To, show
from vermeil.errors import UsageError
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    raw: Raw,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A file, -, or FOLDER/ for one shard per input."
        ),
    ],
    gold: Gold = None,
    recall: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Of entity-bearing sentences, the share to keep. Default: 0.95."
        ),
    ] = None,
    labels: Labels = None,
    per_label: PerLabel = False,
    whole_documents: WholeDocuments = False,
    empty_share: Annotated[
        float,
        typer.Option(metavar="SHARE", help="Also keep this share of the predicted-empty text."),
    ] = 0.0,
    rejected: Annotated[
        str | None, typer.Option(metavar="OUT", help="Write what was skipped here.")
    ] = None,
    cut: Cut = False,
    save: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Save the fitted pre-empter.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Apply a saved pre-empter, in place of --gold."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="crf (default), maxent, svm, svm-cost, proper-noun or random."
        ),
    ] = None,
    own_rule: Annotated[
        bool, typer.Option("--own-rule", help="Decide by the method's own rule, with no promise.")
    ] = False,
    cost: Annotated[
        float | None, typer.Option(metavar="J", help="An SVM's cost of a miss. For svm-cost: 5.")
    ] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option(
            "--features", metavar="GROUP", help="Use only these of character, shape and token."
        ),
    ] = None,
    lengths: Annotated[
        list[int] | None,
        typer.Option("--ngrams", metavar="N", help="Use only these of the lengths 1, 2 and 3."),
    ] = None,
    strongest: Annotated[
        int, typer.Option(metavar="N", min=0, max=200, help="List the N strongest n-gram features.")
    ] = 0,
    report: Report = None,
    to: To = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Keep the sentences that probably hold a span."""
    if own_rule and recall is not None:
        raise UsageError("Give either --recall or --own-rule.")
    result = vermeil.preempt(
        raw,
        output,
        gold=gold,
        model=model,
        recall="own" if own_rule else recall,
        labels=labels or (),
        per_label=per_label,
        whole_documents=whole_documents,
        method=method,
        cost=cost,
        groups=groups,
        lengths=lengths,
        strongest=strongest,
        empty_share=empty_share,
        rejected=rejected,
        save=save,
        cut=cut,
        report=report,
        to_format=to,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        **reading,
    )
    show(result, as_json, "-" if "-" in (rejected, report) else output)
