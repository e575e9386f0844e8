"""`select`: the text that will teach a tagger most, for a budget."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus.relabelling import Spellings
from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.formats.registry import format_for
from vermeil.io.inputs import Inputs, as_list, check_outputs, read, read_batches, write
from vermeil.settings.files import ReadOptions
from vermeil.workflows.costing import DEFAULT_WORKERS, RecordedBudget, with_budget
from vermeil.workflows.drawn import lost_record
from vermeil.workflows.selection import Budget, Selected, select_from


@writes_from("raw")
def select(
    raw: Inputs,
    output: PathName | None = None,
    *,
    budget: float,
    gold: Inputs | None = None,
    unit: str | None = None,
    price: float | None = None,
    workers: int | None = None,
    random: bool = False,
    random_share: float = 0.0,
    per_label: bool = False,
    labels: Sequence[str] = (),
    recall: float | None = None,
    whole_documents: bool = False,
    cut: bool = False,
    report: PathName | None = None,
    to_format: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **reading: Unpack[ReadOptions],
) -> Selected:
    """Fill `budget` from `raw`. The selection is the result's `corpus`, and goes to `output`.

    `unit` is "tokens", "sentences", or "money" at `price` a task. With `per_label` (which naming
    `labels` implies) labels are pre-empted at `recall`, and each is a task for 2 `workers`.
    A budget in money covers the whole bill of `tasks`, to which the selection carries it.
    Without `gold`, or with `random`, the selection is a random sample.
    """
    raw, gold = as_list(raw), as_list(gold)
    labels = [labels] if isinstance(labels, str) else labels
    per_label = per_label or bool(labels)
    unit = unit or ("tokens" if price is None else "money")
    spending = Budget(budget, unit, price, 1 if workers is None else workers, per_label)
    check_outputs({"--output": output, "--report": report}, [*raw, *gold])
    is_bare = output is not None and not format_for(output, to_format).module.HOLDS.fields
    annotated = read(gold, **reading)
    if gold and not annotated.annotated.any():
        remedy = "Give annotated text, or leave out --gold for a random sample."
        raise InputError.at(annotated.name, None, "the gold holds no annotation", remedy)
    labels = list(map(Spellings(annotated.labels).of, labels))
    if price is not None:
        spending = replace(spending, labels=len(set(labels) or annotated.labels))
    if workers is None and (per_label or spending.labels):
        spending = replace(spending, workers=DEFAULT_WORKERS)
    result = select_from(
        read_batches(raw, **reading),
        annotated,
        spending,
        random_share=1 if random else random_share,
        per_label=per_label,
        labels=labels,
        recall=recall,
        whole_documents=whole_documents,
        cut=cut,
        seed=seed,
        jobs=jobs,
    )
    recorded = None if price is None else RecordedBudget(budget, price, workers, whole_documents)
    result.corpus = with_budget(result.corpus, recorded)
    if recorded and not result.units:
        result.warnings.append(f"A budget of {budget:g} does not pay for one {result.unit}.")
    if recorded and is_bare:
        result.warnings.append(
            f"{output} cannot record the budget. Give `tasks export` --budget {budget:.10g} too."
        )
    if is_bare and result.at_random < result.units:
        result.warnings.append(lost_record(output))
    for warning in result.warnings:
        log.warning(warning)
    if output is not None:
        write(result.corpus, output, to_format=to_format)
        result.files = [os.fspath(output)]
    if report is not None:
        from vermeil.reports.select import write_report

        write_report(result, report)
    return result
