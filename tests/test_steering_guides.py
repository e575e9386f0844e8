"""Runs the commands of the guides about term lists and corrections, on the sample."""

import csv
import re
import shlex
import shutil
from importlib.resources import files
from pathlib import Path

import pytest

import vermeil

GUIDES = Path(__file__).parents[1] / "docs" / "guides"


def follow(guide, cli):
    for name in ("gold.jsonl", "raw.jsonl", "test.jsonl"):
        if not Path(name).exists():
            shutil.copy(files("vermeil.sample") / name, name)
    blocks = re.findall(r"```sh\n(.*?)```", (GUIDES / guide).read_text("utf-8"), re.DOTALL)
    for line in "".join(blocks).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "vermeil"
        cli(*arguments)


@pytest.mark.slow
def test_start_from_a_term_list(cli):
    gold = vermeil.read(files("vermeil.sample") / "gold.jsonl")
    terms = {span.text: span.label for document in gold for span in document.spans}
    with Path("terms.csv").open("w", encoding="utf-8", newline="") as stream:
        rows = [(term, label, f"id-{term}") for term, label in terms.items()]
        csv.writer(stream).writerows([("term", "label", "id"), *rows])

    follow("term-list.md", cli)

    for listed, tagged in zip(
        vermeil.read("listed.jsonl"), vermeil.tag("model", "raw.jsonl"), strict=True
    ):
        assert {*listed.spans} <= {*tagged.spans}
    assert "id-" in Path("found.csv").read_text("utf-8")
    assert vermeil.evaluate("test.jsonl", "by-model.jsonl", "by-list.jsonl").difference.f1 > 0


@pytest.mark.slow
def test_the_tagger_is_wrong(cli):
    unseen = vermeil.read(files("vermeil.sample") / "test.jsonl")
    vermeil.write(unseen[::2], "dev.jsonl")
    vermeil.write(unseen[1::2], "test.jsonl")
    vermeil.train(files("vermeil.sample") / "gold.jsonl", "model")

    follow("wrong-tagger.md", cli)

    corrected = vermeil.tag("corrected", "dev.jsonl")
    assert vermeil.evaluate("dev.jsonl", corrected, "found.jsonl").difference.f1 > 0
    assert vermeil.read("tagged.jsonl").spans.score.min() >= 0.7
    assert vermeil.read("all.jsonl").spans.score.min() < 0.2
    assert any(vermeil.read("next.jsonl").asked)
