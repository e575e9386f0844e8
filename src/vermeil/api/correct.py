"""`vermeil.correct`, which applies the answers to an audit's findings."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import InputError
from vermeil.files.output import PathName
from vermeil.formats.registry import format_for
from vermeil.io.corpora import Inputs, as_list, check_output, read_together, write
from vermeil.settings.files import ReadOptions
from vermeil.workflows.audit.corrections import Corrected, apply_corrections


@writes_from("inputs")
def correct(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    answers: Inputs,
    to_format: str | None = None,
    scheme: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Corrected:
    """Apply the `answers` to an audit's findings, and change nothing else in the corpus.

    Args:
        inputs: The corpus that was audited.
        output: Where to write the corrected corpus.
        answers: The lines that `audit` wrote with `spans` added, or their imported task results.
        to_format: The format of `output`, if its extension does not say.
        scheme: The tag scheme to write, in a format that has tags.

    Returns:
        The corrected `corpus`, and how many spans were `added` and `removed`.

    Example:
        >>> vermeil.correct("train.jsonl", "corrected.jsonl", answers="suspects.jsonl")
    """
    files, answers = as_list(inputs), as_list(answers)
    check_output(output, files, answers)
    if output is not None:
        format_for(output, to_format)
    corpus, given = read_together([files, answers], reading)
    if not given.annotated.any():
        remedy = 'Add "spans" to the lines of the audit\'s .jsonl output that you have checked.'
        raise InputError.at(given.name, None, "no line has an answer", remedy)
    [result] = apply_corrections([corpus], given)
    if output is not None:
        write(result.corpus, output, to_format=to_format, scheme=scheme)
    return result
