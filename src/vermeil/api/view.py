"""`vermeil.view`."""

from collections.abc import Sequence
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import InputError, UsageError
from vermeil.files.output import PathName
from vermeil.io.inputs import Inputs, as_list, check_output, read_together
from vermeil.reports.view import DEFAULT_LIMIT, View, view_of, write_report
from vermeil.settings.files import ReadOptions


@writes_from("inputs")
def view(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    limit: int = DEFAULT_LIMIT,
    labels: Sequence[str] = (),
    disagreements: bool = False,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> View:
    """Documents with their spans highlighted and their layers lined up, as a page or in a notebook.

    `labels` and `disagreements` keep only the sentences that have such a span. Of more than
    `limit` documents, a random sample is shown.
    """
    inputs = as_list(inputs)
    check_output(output, inputs)
    if limit < 1 or not inputs:
        raise UsageError(
            "There is nothing to show. Give files or corpora, and a limit of 1 or more."
        )
    corpora = read_together(inputs, reading, tested=0)
    if not any(map(len, corpora)):
        raise InputError.at(corpora[0].name, None, "there are no documents", "Check the file.")
    result = view_of(
        corpora, limit, [labels] if isinstance(labels, str) else labels, disagreements, seed
    )
    if output is not None:
        write_report(result, output)
    return result
