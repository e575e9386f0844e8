"""`vermeil.audit`, which ranks the probable errors in an annotated corpus."""

import csv
import io
from pathlib import Path
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import UsageError
from vermeil.files.output import PathName, atomic_write
from vermeil.formats.delimited import escape_formula
from vermeil.formats.registry import format_for
from vermeil.io.corpora import Inputs, as_list, check_output, read, write
from vermeil.settings.audit import AuditSettings
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.taggers import ProbabilisticTagger
from vermeil.workflows.audit import Audit, audit_corpus

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_COLUMNS = ["score", "kind", "found", "suggested", "reason", "sentence", "id", "start", "end"]


@takes_settings(AuditSettings)
@writes_from("inputs")
def audit(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    tagger: ProbabilisticTagger | None = None,
    report: PathName | None = None,
    settings: AuditSettings,
    **reading: Unpack[ReadOptions],
) -> Audit:
    """Rank the probable errors in one annotated corpus, each with a suggested fix.

    Args:
        inputs: The annotated corpus.
        output: Where to write the findings. A `.csv` or `.tsv` file is a table to read. Any other
            has a line for each finding, which `vermeil.correct` applies once it is answered.
        tagger: An untrained tagger, of which each fold trains a copy. The default is a CRF.
        report: Where to write the findings as a web page.

    Returns:
        The `findings`, the likeliest first.

    Example:
        >>> corrected = vermeil.audit("gold.jsonl").fixed(least=0.9)
    """
    files = as_list(inputs)
    for target in (output, report):
        check_output(target, files)
    if output is not None:
        format_for(output, None)
        if report is not None and Path(output).resolve() == Path(report).resolve():
            raise UsageError("Give the output and the report different names.")
    result = audit_corpus(read(files, **reading), settings, tagger)
    if output is not None and (delimiter := _DELIMITERS.get(Path(output).suffix.lower())):
        _write_table(result, output, delimiter)
    elif output is not None:
        write(result.selection(), output)
    if report is not None:
        from vermeil.reports.audit import write_report

        write_report(result, report, output)
    return result


def _write_table(result: Audit, output: PathName, delimiter: str) -> None:
    page = io.StringIO()
    rows = (
        [escape_formula(row[key]) for key in _COLUMNS] for row in map(result.row, result.findings)
    )
    csv.writer(page, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([_COLUMNS, *rows])
    with atomic_write(output) as stream:
        stream.write(page.getvalue().encode("utf-8-sig"))
