"""Runs the commands of the guides against real servers, on the sample and with smaller budgets.

Where a guide leaves the work to people, stand-ins answer from the sample's hidden spans.
"""

import html
import json
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest

import vermeil
from tests.tasks import people, servers
from tests.tasks.batches import SAMPLE, item

GUIDES = Path(__file__).parents[2] / "docs" / "guides"


def commands_of(guide, budgets):
    blocks = re.findall(r"```sh\n(.*?)```", (GUIDES / guide).read_text("utf-8"), re.DOTALL)
    script = re.sub(r"(?<=--budget )\d+", lambda given: budgets[given[0]], "".join(blocks))
    for line in script.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        assert program == "vermeil"
        yield arguments


@pytest.fixture(scope="module")
def truth():
    return vermeil.read(SAMPLE / "test.jsonl")


def spans_in(text, truth, labels=("PER", "LOC", "ORG")):
    document = next((doc for doc in truth if text in doc.text), None)
    at = document.text.index(text)
    inside = (s for s in document.spans if at <= s.start < at + len(text) and s.label in labels)
    return [(span.start - at, span.end - at, span.label) for span in inside]


def f1_of(cli, merged):
    return cli("evaluate", SAMPLE / "test.jsonl", merged, "--shared", "--json").json["f1"]


@servers.needs("label-studio")
def test_two_experts(cli, label_studio, truth):
    vermeil.write(truth.unannotated(), "raw.jsonl")
    Path("guidelines.txt").write_text("Mark people, places and organisations.")
    careful, hasty = people.owner(label_studio), people.invited(label_studio, "eve@example.com")

    def marks(text):
        return [item(*span) for span in spans_in(text, truth)]

    for arguments in commands_of("two-experts.md", {"3000": "300", "10000": "120"}):
        output = cli(*arguments).out
        for project in re.findall(r"/projects/(\d+)", output):
            assert people.answer_all(careful, project, marks)
            people.answer_all(hasty, project, lambda text: marks(text)[1:])

    assert f1_of(cli, "gold-1.jsonl") == 1
    assert len(vermeil.read("settled.jsonl")) > 0
    assert vermeil.read("corpus/silver.jsonl").labels == ["LOC", "ORG", "PER"]
    assert vermeil.load("corpus/model").labels == ("LOC", "ORG", "PER")


def do_batch(worker, batch, answer):
    while "assignment" in (
        task := worker.get(f"/batch/{batch}/accept_next_task/").headers["Location"]
    ):
        page = worker.get(task.replace("assignment/", "assignment/iframe/")).text
        spans = answer(unquote(html.unescape(re.search(r'data-text="(.*?)"', page)[1])))
        worker.post(task, data={"spans": json.dumps(spans), **({} if spans else {"none": "yes"})})


@servers.needs("turkle")
def test_a_paid_crowd(cli, turkle, truth):
    vermeil.write(truth.unannotated(), "tweets.jsonl")
    vermeil.write(vermeil.read(SAMPLE / "gold.jsonl"), "gold.jsonl")
    known = vermeil.read(["gold.jsonl", truth])
    owner, ann, bob, cyd = (people.turkle_user(turkle, n) for n in ("owner", "ann", "bob", "cyd"))
    Path("results").mkdir()

    def run_round(folder, workers):
        for tasks in Path(folder).glob("*/tasks*.csv"):
            batch = people.upload(owner, tasks, int(re.sub(r"\D", "", tasks.name) or 2))
            label = tasks.parent.name
            for worker in workers:
                missed = int(worker is bob and label == "LOC")
                do_batch(worker, batch, lambda t: spans_in(t, known, [label])[missed:])  # noqa: B023
            Path(f"results/{batch}.csv").write_bytes(
                owner.get(f"/api/batches/{batch}/results/").content
            )

    rounds, reports = [("batch", [ann, bob]), ("batch-follow-up", [cyd])], []
    for arguments in commands_of("paid-crowd.md", {"100": "1.2"}):
        if arguments[:2] == ["tasks", "import"]:
            run_round(*rounds.pop(0))
            reports.append(cli(*arguments, "--json").json)
        else:
            cli(*arguments)

    assert reports[0]["disputed"] > 0 and reports[1]["follow_up"] is None
    assert reports[1]["pay"] == pytest.approx(0.02 * reports[1]["judgments"])
    assert f1_of(cli, "crowd.jsonl") == 1
    assert vermeil.read("corpus/silver.jsonl").labels == ["LOC", "ORG", "PER"]
