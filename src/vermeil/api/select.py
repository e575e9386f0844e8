"""`vermeil.select`, which fills a budget with the most useful text to annotate."""

import os
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.formats.registry import format_for
from vermeil.io.corpora import (
    Inputs,
    as_list,
    check_outputs,
    read,
    track_batches,
    write,
)
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.selection import SelectSettings
from vermeil.taggers import ProbabilisticTagger, crf_with_vectors
from vermeil.workflows.drawn import lost_record_warning
from vermeil.workflows.selection import Selected, select_batch


@takes_settings(SelectSettings)
@writes_from("raw")
def select(
    raw: Inputs,
    output: PathName | None = None,
    *,
    gold: Inputs | None = None,
    tagger: ProbabilisticTagger | None = None,
    report: PathName | None = None,
    to_format: str | None = None,
    settings: SelectSettings,
    **reading: Unpack[ReadOptions],
) -> Selected:
    """Fill a budget with the text whose annotation will improve a tagger most.

    A budget in money covers the whole bill of `tasks`, and the selection records it.

    Args:
        raw: The text to choose from.
        output: Where to write the selection.
        gold: Annotated text of the same kind. Without it, the selection is a random sample.
        tagger: An untrained tagger whose uncertainty guides the choice. The default is a CRF.
        report: Where to write the result as a web page.
        to_format: The format of `output`, if its extension does not say.

    Returns:
        The selection as `corpus`, with what it cost.

    Example:
        >>> batch = vermeil.select("raw.jsonl", gold="gold.jsonl", budget=500).corpus
    """
    raw, gold = as_list(raw), as_list(gold)
    inputs = [*raw, *gold, *as_list(settings.vectors)]
    check_outputs({"`output=...`": output, "`report=...`": report}, inputs)
    if settings.vectors is not None:
        tagger = crf_with_vectors(settings.vectors, settings.seed, tagger)
        if not gold or settings.random:
            log.warning("The selection is a random sample, so `vectors=...` is not used.")
    loses_fields = (
        output is not None and not format_for(output, to_format).module.CAPABILITIES.fields
    )
    annotated = read(gold, **reading)
    if gold and not annotated.annotated.any():
        remedy = "Give annotated text, or leave out `gold=...` for a random sample."
        raise InputError.at(annotated.name, None, "the gold holds no annotation", remedy)
    result = select_batch(track_batches(raw, reading, "Reading"), annotated, settings, tagger)
    if loses_fields and settings.price is not None:
        result.warnings.append(
            f"{output} cannot record the budget. "
            f"Give `tasks export` `budget={settings.budget:.10g}` too."
        )
    if loses_fields and result.at_random < result.units:
        result.warnings.append(lost_record_warning(output))
    for warning in result.warnings:
        log.warning(warning)
    if output is not None:
        write(result.corpus, output, to_format=to_format)
        result.files = [os.fspath(output)]
    if report is not None:
        from vermeil.reports.select import write_report

        write_report(result, report)
    return result
