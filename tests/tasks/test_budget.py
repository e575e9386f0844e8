"""A budget in money holds from `select` to the last follow-up round."""

from itertools import count
from pathlib import Path

import pytest

import vermeil
from tests.tasks.batches import SAMPLE, item, lines_of, tasks_of, write_lines
from vermeil.workflows.tasks.batch import load_batch
from vermeil.workflows.tasks.tools import TOOLS

RAW, GOLD = SAMPLE / "raw.jsonl", SAMPLE / "gold.jsonl"


def select(cli, *options, output="s.jsonl"):
    return cli("select", RAW, "--budget", 10, "--price", 0.1, *options, "-o", output, "--json")


def export(cli, *options, to="label-studio", status=0):
    arguments = ("s.jsonl", "--to", to, "--gold", GOLD, *options, "-o", "b", "--json")
    return cli("tasks", "export", *arguments, status=status)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_selection_made_without_the_labels_is_cut_to_the_budget(cli, tool):
    select(cli)
    exported = export(cli, "--price", 0.1, to=tool)
    assert (exported.json["cost"], exported.json["budget"]) == (8.4, 10)
    assert [p["tasks"] - p["checks"] for p in exported.json["projects"]] == [12, 12, 12]
    assert "12 of the 100 passages" in exported.err and exported.json["saved"]["tasks"] == 0


@pytest.mark.parametrize(
    "options",
    [
        ["--gold", GOLD],
        ["--gold", GOLD, "--per-label"],
        ["--gold", GOLD, "--random", "--workers", 3],
        ["--gold", GOLD, "--random", "--whole-documents"],
        ["--label", "PER", "--label", "LOC", "--cut"],
        ["--gold", GOLD, "--random", "--label", "per", "--label", "PER"],
    ],
)
def test_select_foresees_the_cost_of_the_export(cli, options):
    selected, exported = select(cli, *options).json, export(cli)
    assert 7.2 <= exported.json["cost"] == selected["first_round"] <= 8.5
    assert "passages" not in exported.err


@pytest.mark.parametrize(
    "options",
    [["--all-labels"], ["--workers", 1], ["--overlap", "20%"], ["--checks", 0], ["--price", 0.2]],
)
def test_other_export_settings_stay_within_the_budget_and_use_it(cli, options):
    select(cli)
    assert 7 <= export(cli, *options).json["cost"] <= 8.5


def test_the_budgets_of_selections_add_up_and_can_be_overruled(cli):
    select(cli, "--whole-documents", output="one.jsonl")
    lines = lines_of("one.jsonl")
    write_lines("s.jsonl", lines[:25])
    assert export(cli, "--overwrite").json["budget"] == 10 * 25 / len(lines)
    assert 15 < export(cli, "--overwrite", "--budget", 25).json["cost"] <= 25
    assert "too small" in export(cli, "--budget", 0.5, status=2).err
    assert not any("budget" in line for line in lines_of("b/documents.jsonl"))

    cli("select", "one.jsonl", "--budget", 50, "-o", "s.jsonl")
    assert export(cli, "--overwrite").json["budget"] is None
    write_lines("s.jsonl", [lines[0] | {"budget": lines[0]["budget"] | {"amount": "ten"}}])
    assert "must be numbers" in export(cli, status=1).err


def test_follow_up_rounds_stop_at_the_budget(cli):
    """Every answer comes from a new worker, and most differ, so disputes outlast the money."""
    select(cli, "--gold", GOLD, "--random")
    export(cli)
    names, results, folder = count(), [], Path("b")
    while folder.exists():
        batch, answered = load_batch(folder), []
        for project in batch.projects:
            for task, shown in zip(project.tasks, tasks_of(folder / project.folder), strict=True):
                marks = [item(0, 1 + len(task.done_by) + n, *project.labels) for n in range(2)]
                annotations = [
                    {"completed_by": next(names), "result": [mark]}
                    for mark in marks[: task.workers]
                ]
                answered.append({"data": shown["data"], "annotations": annotations})
        results.append(write_lines(f"round-{len(results)}.json", [answered]))
        report = vermeil.tasks.import_(results, "out.jsonl", batch="b")
        folder = Path("b-follow-up")
    assert len(results) == 2 and 9.8 <= report.pay <= 10
    assert report.progress.over_budget == report.progress.disputed > 0

    richer = vermeil.tasks.import_(results, "out.jsonl", batch="b", budget=12)
    assert 11.8 <= richer.pay + richer.follow_up.cost <= 12 + 1e-9
    assert (
        "passes the budget by"
        in cli("tasks", "import", *results, "--batch", "b", "--price", 1, "-o", "out.jsonl").err
    )
