import csv
import json
import shutil
import zipfile
from pathlib import Path
from random import Random

import pytest

import vermeil
from tests.tasks.batches import (
    SAMPLE,
    annotated,
    annotation,
    found,
    item,
    label_studio_export,
    lines_of,
    rows_of,
    skip,
    texts_of,
    write_lines,
)
from vermeil import Region
from vermeil.workflows.tasks.batch import load_batch

TEXT = "😀 Ada left Leeds. It rained. Bob stayed. Cy slept."
FIRST, RAIN, BOB = "😀 Ada left Leeds.", "It rained.", "Bob stayed."
PEOPLE = {FIRST: ["Ada"], RAIN: [], BOB: ["Bob"]}
DRAWN = [{"how": "random", "start": 0, "end": 17}]


def right(worker, text):
    return annotation(worker, text, PER=PEOPLE[text])


@pytest.fixture
def export(cli):
    line = {"id": "d1", "text": TEXT, "asked": [{"start": 0, "end": 40}], "drawn": DRAWN, "year": 1}
    write_lines("selection.jsonl", [line])
    return lambda *options, to="label-studio": cli(
        "tasks", "export", "selection.jsonl", "--to", to, "--label", "PER", *options, "-o", "b"
    )


@pytest.fixture
def take(cli):
    return lambda *results, batch="b", output="out.jsonl", status=0: cli(
        "tasks", "import", *results, "--batch", batch, "-o", output, "--json", status=status
    )


def test_found_nothing_skipped_and_not_asked_stay_apart(export, take):
    export("--price", "0.1")
    answers = {
        FIRST: [right("ann", FIRST), skip("bob")],
        RAIN: [right("ann", RAIN)],
        BOB: [skip("ann")],
    }
    report = take(label_studio_export("r.json", "b", answers.get)).json
    first, rain, bob = (
        {"start": start, "end": end, "labels": ["PER"]}
        for start, end in [(0, 17), (18, 28), (29, 40)]
    )
    common = {"id": "d1", "text": TEXT, "drawn": DRAWN, "year": 1}
    ada = {"start": 2, "end": 5, "label": "PER"}
    assert lines_of("out.jsonl") == [
        common | {"annotator": "ann", "asked": [first, rain], "spans": [ada], "skipped": [bob]},
        common | {"annotator": "bob", "asked": [first], "skipped": [first]},
    ]
    assert [(w["tasks"], w["skipped"], w["pay"]) for w in report["workers"]] == [
        (2, 1, 0.2),
        (0, 1, 0),
    ]


def test_after_merging_a_tagger_learns_from_exactly_what_was_judged(cli, export, take):
    export()
    take(label_studio_export("r.json", "b", lambda text: [right("ann", text), right("bob", text)]))
    cli("merge", "out.jsonl", "-o", "merged.jsonl")
    (merged,) = vermeil.read("merged.jsonl")
    assert merged.asked == (Region(0, 40, ["PER"]),)
    assert merged.extras == {"drawn": DRAWN, "year": 1}
    elsewhere = [
        vermeil.Document(t, [vermeil.Span(a, b, label)])
        for t, a, b, label in [("Cy slept.", 0, 2, "PER"), ("They left Leeds.", 10, 15, "LOC")]
    ]
    # Were silence taken for "outside", twenty copies would outvote these two sentences.
    model = vermeil.train([*[merged] * 20, *elsewhere * 3])
    assert [TEXT[s.start : s.end] for s in model(TEXT)] == ["Ada", "Leeds", "Bob", "Cy"]


def test_importing_twice_changes_nothing(export, take):
    export()
    label_studio_export("r.json", "b", lambda text: [right("ann", text), annotation("bob", text)])
    shutil.copy("r.json", "copy.json")

    def state(report):
        files = (p for p in Path().rglob("*") if p.is_file() and ".vermeil" not in p.parts)
        return report.json, {p: p.read_bytes() for p in files}

    assert state(take("r.json")) == state(take("r.json")) == state(take("copy.json", "r.json"))


def test_a_workers_latest_answer_stands_and_drafts_are_left_out(export, take):
    export()
    old, new = annotation("ann", BOB) | {"updated_at": "1"}, right("ann", BOB) | {"updated_at": "2"}
    label_studio_export("r.json", "b", lambda text: [new, old] if text == BOB else [])
    tasks = json.loads(Path("r.json").read_text("utf-8"))
    tasks[0] |= {"drafts": [right("bob", FIRST)], "predictions": [right("model", FIRST)]}
    Path("r.json").write_text(json.dumps(tasks))
    report = take("r.json").json
    assert found("out.jsonl") == {"ann": [("Bob", "PER")]}
    assert (report["judgments"], report["left_out"]) == (1, {"draft": 1})


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        (item(2, 99, "PER"), "does not fit"),
        (item(-1, 3, "PER"), "does not fit"),
        (item(5, 2, "PER"), "does not fit"),
        (item(3, 3, "PER"), "does not fit"),
        (item(2, 5, "LOC"), "'LOC' was not asked"),
        (item(2, 5, "PER", text="Leeds"), "should cover 'Leeds'"),
        (item(None, 5, "PER"), "malformed"),
        (item(2, 5, "PER", labels=[]), "no label"),
    ],
)
def test_a_bad_span_voids_its_answer_and_no_other(export, take, span, cause):
    export()
    bad = right("bob", FIRST)
    bad["result"].append(span)
    run = take(
        label_studio_export(
            "r.json", "b", lambda t: [right("ann", t), bad if t == FIRST else right("bob", t)]
        )
    )
    assert cause in run.err and "r.json, item 1" in run.err and "by bob" in run.err
    assert [region.start for region in vermeil.read("out.jsonl")[1].asked] == [18, 29]
    assert texts_of("b-follow-up") == [FIRST]


@pytest.mark.parametrize("span", [item(1, 6, "PER", text=" Ada "), item(3, 6, "PER", text="Ada")])
def test_edge_spaces_and_utf16_offsets_are_put_right(export, take, span):
    export()
    take(
        label_studio_export(
            "r.json", "b", lambda t: [{"completed_by": 7, "result": [span]}] * (t == FIRST)
        )
    )
    assert found("out.jsonl") == {"7": [("Ada", "PER")]}


def test_two_peoples_own_servers_do_not_make_one_worker(export, take):
    export()
    for name in ("ann", "bob"):
        label_studio_export(name, "b", lambda text: [right("", text) | {"completed_by": 1}])
        tasks = json.loads(Path(name).read_text("utf-8"))
        Path(name).write_text(json.dumps([task | {"created_at": name} for task in tasks]))
    assert [w["name"] for w in take("ann", "bob").json["workers"]] == ["ann 1", "bob 1"]


def test_follow_ups_go_on_until_a_majority_agrees(export, take):
    export()
    first_round = {
        FIRST: [right("ann", FIRST), annotation("bob", FIRST)],
        RAIN: [right("ann", RAIN), right("bob", RAIN)],
        BOB: [skip("ann")],
    }
    report = take(label_studio_export("1.json", "b", first_round.get)).json
    assert (report["finished"], report["unfinished"], report["disputed"]) == (1, 1, 1)
    assert [(t.text, t.workers) for t in load_batch("b-follow-up").tasks] == [(FIRST, 1), (BOB, 2)]

    label_studio_export("2.json", "b-follow-up", lambda t: [right("ann", t), right("cy", t)], 10)
    alone = take("2.json", batch="b-follow-up", output="second.jsonl").json
    assert (alone["judgments"], alone["left_out"]) == (3, {"earlier round": 1})
    report = take("1.json", "2.json").json
    assert (report["finished"], report["follow_up"], report["left_out"]) == (
        3,
        None,
        {"repeated": 1},
    )
    assert not Path("b-follow-up").exists()


def test_a_follow_up_never_replaces_files_that_were_put_there(export, take):
    export()
    take(label_studio_export("r.json", "b", lambda text: []))
    Path("b-follow-up/notes.txt").write_text("mine")
    assert take("r.json").json["follow_up"]["batch"] == "b-follow-up-2"
    assert "something else" in take("r.json", "--follow-up", "b-follow-up", status=1).err
    assert Path("b-follow-up/notes.txt").read_text() == "mine"


def test_check_questions_score_the_workers_and_steer_the_merge(cli, take):
    vermeil.write(vermeil.read(SAMPLE / "test.jsonl")[:8], "truth.jsonl")
    cli(
        *("tasks", "export", "truth.jsonl", "--to", "label-studio", "--label", "PER"),
        *("--gold", SAMPLE / "gold.jsonl", "--checks", "30%", "-o", "b"),
    )
    batch = load_batch("b")
    truth = {task.text: task.truth for task in batch.tasks}
    for task in batch.tasks:
        if not task.is_check:
            spans = vermeil.read("truth.jsonl")[task.doc].spans
            own = [
                (s.start - task.start, s.end - task.start, s.label)
                for s in spans
                if s.label == "PER"
            ]
            truth[task.text] = [span for span in own if 0 <= span[0] < len(task.text)]

    def answer(text):
        careful = {
            "completed_by": {"email": "ann"},
            "result": [item(*span) for span in truth[text]],
        }
        return [careful, annotation("lazy", text)]

    report = take(label_studio_export("r.json", "b", answer)).json
    assert [(w["accuracy"], w["distrusted"]) for w in report["workers"]] == [
        (1, False),
        (1 / 3, True),
    ]
    assert report["unfinished"] == 40 and report["follow_up"]["checks"] == 12
    assert [line["checks"] for line in lines_of("out.jsonl")][7:9] == [
        {"right": 12, "total": 12},
        {"right": 4, "total": 12},
    ]
    assert len(lines_of("out.jsonl")) == 16
    cli("merge", "out.jsonl", "-o", "merged.jsonl")
    assert cli("evaluate", "truth.jsonl", "merged.jsonl", "--json").json["f1"] == 1


def test_an_adjudicators_answers_are_final_even_where_documents_have_no_ids(cli, take):
    text = "Ada King left. It rained. Bob Hope stayed."
    vermeil.write([annotated(text, PER=["Ada", "Bob"])], "ann.jsonl")
    vermeil.write([annotated(text, PER=["King", "Hope"])], "bob.jsonl")
    merge = ("merge", "ann.jsonl", "bob.jsonl", "-o", "merged.jsonl")
    cli(*merge, "--disputes", "disputes.jsonl")
    cli("tasks", "export", "disputes.jsonl", "--to", "label-studio", "-o", "b")
    label_studio_export("r.json", "b", lambda text: [annotation("cy", text, PER=[text[:8]])])
    take("r.json")
    cli(*merge, "--gold", "out.jsonl")
    assert found("merged.jsonl") == {None: [("Ada King", "PER"), ("Bob Hope", "PER")]}


def test_a_folder_gets_a_file_for_each_worker(export, take):
    export()
    label_studio_export("r.json", "b", lambda text: [right("../ann", text), right("b@x.org", text)])
    assert take("r.json", output="out/").json["files"] == ["out/_._ann.jsonl", "out/b@x.org.jsonl"]
    assert list(found("out")) == ["../ann", "b@x.org"]


def test_results_that_cannot_be_used_are_explained(cli, export, take):
    export()
    label_studio_export("r.json", "b", lambda text: [right("ann", text)])
    cli("tasks", "export", "selection.jsonl", "--to", "label-studio", "--label", "X", "-o", "other")
    assert "no answer is for the batch" in take("r.json", batch="other", status=1).err
    assert "not a batch" in take("r.json", batch=".", status=1).err
    Path("min.json").write_text('[{"text": "Ada", "label": []}]')
    assert "JSON-MIN" in take("min.json", status=1).err
    for output in ("r.json", "b/documents.jsonl"):
        assert "would replace" in take("r.json", output=output, status=1).err
    Path("b/documents.jsonl").write_text('{"text": "Something else."}')
    assert "damaged" in take("r.json", status=1).err
    assert not Path("out.jsonl").exists()


def turkle_results(path, rows, encoding="utf-8", delimiter=","):
    keys = [row["task"] for row in rows_of("b/tasks.csv")]
    with Path(path).open("w", encoding=encoding, newline="") as stream:
        table = csv.writer(stream, delimiter=delimiter)
        table.writerow(
            ["HITId", "WorkerId", "AssignmentStatus", "Input.task", "Answer.spans", "Answer.none"]
        )
        table.writerows(
            [n, worker, status, keys[n], *answer] for n, worker, status, *answer in rows
        )
    return path


@pytest.mark.parametrize("saved_as", [("utf-8", ","), ("utf-8-sig", ";"), ("utf-16", "\t")])
def test_turkle_needs_an_explicit_answer_and_rejections_stand(export, take, saved_as):
    export(to="turkle")
    ada = '[[2,5,"PER"]]'
    rows = [
        (0, "W1", "Approved", ada, ""),
        (1, "W1", "Submitted", "[]", "yes"),
        (2, "W1", "Submitted", "[]", ""),
        (0, "W2", "Submitted", ada, ""),
        (0, "W3", "Submitted", "[[2,5", ""),
    ]
    later = turkle_results("later.csv", [(0, "W2", "Rejected", ada, "")], *saved_as)
    report = take(later, turkle_results("earlier.csv", rows, *saved_as)).json
    assert found("out.jsonl") == {"W1": [("Ada", "PER")]}
    assert report["left_out"] == {"invalid": 2, "rejected": 1}
    assert [worker["tasks"] for worker in report["workers"]] == [2, 0, 0]
    assert "not Turkle's results" in take("b/tasks.csv", status=1).err


def test_doccano_texts_without_spans_count_only_when_confirmed(export, take):
    export(to="doccano")
    tasks = lines_of("b/tasks.jsonl")
    tasks[0]["label"] = [[3, 6, "PER"]]
    with zipfile.ZipFile("export.zip", "w") as archive:
        for member in ("ann", "bob"):
            archive.writestr(f"{member}.jsonl", "\n".join(map(json.dumps, tasks)))
    run = take("export.zip")
    assert "--all-read" in run.err and run.json["judgments"] == 2
    assert take("export.zip", "--all-read").json["finished"] == 3
    assert found("out.jsonl") == {"ann": [("Ada", "PER")], "bob": [("Ada", "PER")]}


def test_prodigy_counts_only_accepted_tasks(export, take):
    export(to="prodigy")
    tasks = lines_of("b/tasks.jsonl")
    tasks[0]["spans"] = [{"start": 2, "end": 5, "label": "PER", "token_start": 1, "token_end": 1}]
    answered = zip(tasks, ("accept", "ignore", "reject"), strict=True)
    write_lines("r.jsonl", [t | {"answer": a, "_annotator_id": "per-ann"} for t, a in answered])
    assert [(w["tasks"], w["skipped"]) for w in take("r.jsonl").json["workers"]] == [(1, 2)]
    assert found("out.jsonl") == {"per-ann": [("Ada", "PER")]}


def test_a_batch_of_the_first_format_still_opens(take):
    shutil.copytree(Path(__file__).with_name("stored"), ".", dirs_exist_ok=True)
    report = take("results.json", batch="batch-1").json
    assert found("out.jsonl") == {"ann": [("Ada", "PER"), ("Bob", "PER")], "bob": [("Bob", "PER")]}
    assert [(w["checks_right"], w["checks"], w["pay"]) for w in report["workers"]] == [
        (1, 1, 0.2),
        (0, 1, 0.2),
    ]
    assert FIRST in texts_of("batch-1-follow-up")

    report = take("results.json", batch="batch-2").json
    assert (report["pay"], report["budget_left"], report["over_budget"]) == (0.4, 0, 1)

    record = Path("batch-1/batch.json")
    record.write_text(json.dumps(json.loads(record.read_text("utf-8")) | {"version": 99}))
    assert "Upgrade Vermeil" in take("results.json", batch="batch-1", status=1).err


def test_checks_and_follow_ups_repair_the_labels_of_a_careless_crowd(tmp_path):
    """Of every three workers, one marks nothing and the others miss a tenth of the spans."""
    truth, gold = vermeil.read(SAMPLE / "test.jsonl")[:30], vermeil.read(SAMPLE / "gold.jsonl")
    known, random = [*truth, *gold], Random(0)
    batch, follow_up = tmp_path / "b", tmp_path / "b-follow-up"

    def people_in(text):
        document = next(doc for doc in known if text in doc.text)
        at = document.text.index(text)
        people = [span for span in document.spans if span.label == "PER"]
        return [(s.start - at, s.end - at, "PER") for s in people if at <= s.start < at + len(text)]

    def work_on(folder, path):
        records = []
        for task in load_batch(folder).tasks:
            free = [worker for worker in range(9) if str(worker) not in task.done_by]
            annotations = []
            for worker in random.sample(free, min(task.workers, len(free))):
                miss_rate = 0.1 if worker % 3 else 1
                spans = [span for span in people_in(task.text) if random.random() > miss_rate]
                annotations.append({"completed_by": worker, "result": [item(*s) for s in spans]})
            records.append({"data": {"task": task.key}, "annotations": annotations})
        return write_lines(path, [records])

    def f1(imported):
        merged = vermeil.merge(imported.corpus).corpus
        return vermeil.evaluate(truth, merged).f1

    vermeil.tasks.export(truth, batch, to="label-studio", labels=["PER"], gold=gold, checks=0.3)
    results = [work_on(batch, tmp_path / "0.json")]
    first = last = vermeil.tasks.import_(results, batch=batch, follow_up=follow_up)
    while last.follow_up and len(results) < 5:
        results.append(work_on(follow_up, tmp_path / f"{len(results)}.json"))
        last = vermeil.tasks.import_(results, batch=batch, follow_up=follow_up)
    assert last.distrusted == ["0", "3", "6"]
    assert f1(first) < 0.92 and f1(last) > 0.97
