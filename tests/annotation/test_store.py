"""No answer is lost: not to edits by hand, changed text, a rival, a full disk or a new version."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.annotation.folders import STORY, answer_all, lines_of, marked_in, open_loop
from vermeil import InputError, VermeilError

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"


def write_lines(file, lines):
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "work")


def test_a_store_of_format_1_opens_whole(folder):
    expected = lines_of(folder / "gold.jsonl")
    (folder / "gold.jsonl").unlink()
    with open_loop(folder) as loop:
        assert loop.labels == ("PER", "LOC", "ORG") and not loop.messages
        assert [item.answer.status for item in loop.history("bob")] == ["skipped", "accepted"]
    assert len(expected) == 2 and lines_of(folder / "gold.jsonl") == expected


def test_a_newer_or_damaged_store_is_refused_and_left_alone(folder):
    store = folder / "answers.sqlite"
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade Vermeil"):
        open_loop(folder)
    store.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="damaged"):
        open_loop(folder)
    assert store.read_bytes() == b"not a database" * 100


def test_gold_without_a_store_is_taken_up_whole(folder):
    (folder / "answers.sqlite").unlink()
    nested = [
        {"start": 0, "end": 9, "label": "ORG", "kb": 7},
        {"start": 0, "end": 5, "label": "LOC"},
    ]
    own = {"id": "x", "text": "Leeds Utd won. So.", "spans": nested, "note": "mine"}
    before = [*lines_of(folder / "gold.jsonl"), own]
    write_lines(folder / "gold.jsonl", before)
    with open_loop(folder) as loop:
        assert loop.next() is None
    *after, kept = lines_of(folder / "gold.jsonl")
    assert after == before[:-1] and kept["note"] == "mine"
    assert sorted(kept["spans"], key=str) == sorted(nested, key=str)


def test_edits_by_hand_are_kept_and_missing_lines_come_back(folder):
    ann, bob = lines_of(folder / "gold.jsonl")
    ann["spans"][0]["label"], ann["note"] = "LOC", "checked"
    write_lines(folder / "gold.jsonl", [ann])
    edited = (folder / "gold.jsonl").read_bytes()
    with open_loop(folder) as loop:
        assert "Took up 1 answer" in loop.messages[0] and "put back" in loop.messages[1]
    assert lines_of(folder / "gold.jsonl") == [ann, bob]
    assert [f.read_bytes() for f in folder.glob(".vermeil-backups/*/gold.jsonl")] == [edited]
    with open_loop(folder) as loop:
        assert not loop.messages


def test_an_edit_during_a_run_keeps_later_answers_and_a_span_in_the_context(tmp_path):
    gold = tmp_path / "gold.jsonl"
    with open_loop(tmp_path) as loop:
        loop.answer(loop.take(loop.search("Ada")[0].unit), [(0, 8, "PER")])
        loop.wait()
        [line] = lines_of(gold)
        line["spans"].append({"start": STORY.index("York"), "end": len(STORY) - 1, "label": "LOC"})
        write_lines(gold, [line])
        loop.answer(loop.take(loop.search("rained")[0].unit), [(0, 2, "LOC")])
    assert marked_in(gold) == [("Ada King", "PER"), ("It", "LOC"), ("York", "LOC")]
    assert len(lines_of(gold)[0]["asked"]) == 2


def test_broken_gold_is_reported_and_not_overwritten(folder):
    broken = (folder / "gold.jsonl").read_bytes()[:-20]
    (folder / "gold.jsonl").write_bytes(broken)
    with pytest.raises(InputError, match=r"gold\.jsonl, line 2"):
        open_loop(folder)
    assert (folder / "gold.jsonl").read_bytes() == broken


def test_changed_raw_text_keeps_the_answers_with_their_own_text(folder):
    before = lines_of(folder / "gold.jsonl")
    with open_loop(folder, [f"Then Bob slept. {STORY}"]) as loop:
        assert "raw text has changed" in loop.messages[0]
        assert [item.text for item in answer_all(loop)] == ["Then Bob slept."]
    *old, new = lines_of(folder / "gold.jsonl")
    assert old == before and new["id"].startswith("d0~")


def test_a_second_loop_on_the_folder_is_refused_until_the_first_closes(tmp_path):
    with open_loop(tmp_path), pytest.raises(VermeilError, match="in use by another"):
        open_loop(tmp_path)
    open_loop(tmp_path).close()


def test_a_full_disk_refuses_the_answer_and_takes_it_later(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_loop(tmp_path, ["Bob left."]) as loop:
        item = loop.next()
        loop.wait()
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            with pytest.raises(VermeilError, match="disk may be full"):
                loop.answer(item, [(0, 3, "PER")])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert loop.history() == []
        loop.answer(item, [(0, 3, "PER")])
    assert marked_in(tmp_path / "gold.jsonl") == [("Bob", "PER")]
