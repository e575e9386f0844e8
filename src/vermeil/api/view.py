"""The `view` function, which shows documents with their spans."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import InputError, UsageError
from vermeil.files.output import PathName
from vermeil.io.corpora import Inputs, as_list, check_output, read_together
from vermeil.reports.view import View, build_view, write_report
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.scoring import ViewSettings


@takes_settings(ViewSettings)
@writes_from("inputs")
def view(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    settings: ViewSettings,
    **reading: Unpack[ReadOptions],
) -> View:
    """Show documents with their spans highlighted and their layers lined up.

    Args:
        inputs: The files or corpora to show.
        output: Where to write the HTML page.
        **reading: How to read the files. See `ReadOptions`.

    Returns:
        The chosen sentences, which a notebook displays.

    Example:
        >>> vermeil.view(["gold.jsonl", "found.jsonl"], "page.html", disagreements=True)
    """
    inputs = as_list(inputs)
    check_output(output, inputs)
    if not inputs:
        raise UsageError("There is nothing to show. Give files or corpora.")
    corpora = read_together(inputs, reading, tested=0)
    if not any(map(len, corpora)):
        raise InputError.at(corpora[0].name, None, "there are no documents", "Check the file.")
    labels = [settings.labels] if isinstance(settings.labels, str) else settings.labels
    result = build_view(corpora, settings.limit, labels, settings.disagreements, settings.seed)
    if output is not None:
        write_report(result, output)
    return result
