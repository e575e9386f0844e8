"""Runs the commands of the guide "From a spreadsheet to a spreadsheet", on the sample."""

import re
import shlex
from pathlib import Path

import pytest

import vermeil
from tests.reports.pages import SAMPLE

GUIDE = Path(__file__).parents[1] / "docs" / "guides" / "spreadsheet.md"


@pytest.mark.slow
def test_the_guide(cli):
    openpyxl = pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")

    def save(name, *rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)

    def run(block):
        return [cli(*shlex.split(line)[1:]).out for line in block.splitlines()]

    gold, later = (list(vermeil.read(SAMPLE / f"{name}.jsonl"))[:20] for name in ("gold", "test"))
    texts = [*gold, *vermeil.read(SAMPLE / "raw.jsonl")[:20]]
    save("texts.xlsx", ["id", "text", "year"], *([own.id, own.text, 2020] for own in texts))
    save("more.xlsx", ["id", "text"], *([own.id, own.text] for own in later))
    examples = [[own.text, own.covered(s), s.label, s.start] for own in gold for s in own.spans]
    save("examples.xlsx", ["text", "phrase", "label", "start"], *examples)
    check, make, tag, retrain = re.findall(r"```sh\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)

    assert "Most frequent" in run(check)[0]
    run(make + tag)
    header, *rows = openpyxl.load_workbook("found.xlsx").active.values
    origins = [row[header.index("span_origin")] for row in rows]
    assert origins.count("gold") == len(examples) < len(rows)
    assert {row[header.index("year")] for row in rows} == {"2020"}

    book = openpyxl.load_workbook("more-found.xlsx")
    book.active["C2"] = "O"
    book.save("checked.xlsx")
    before, after = (vermeil.read(name).spans for name in ("more-found.xlsx", "checked.xlsx"))
    assert len(after) == len(before) - 1
    assert "Doubling the gold should add" in run(retrain)[1]
    assert vermeil.evaluate(later, vermeil.tag("better-model", later)).f1 > 0.5
