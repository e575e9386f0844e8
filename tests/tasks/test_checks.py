"""Check questions must be right, and must look like any other task."""

import re
from pathlib import Path

import pytest

import vermeil
from tests.tasks.batches import SAMPLE, annotated, tasks_of
from vermeil import Document, Region
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.segmenter import learn_conventions, segment
from vermeil.workflows.tasks.batch import Task, load_batch
from vermeil.workflows.tasks.passages import word_offsets
from vermeil.workflows.tasks.tools import get_tool


@pytest.fixture(scope="module")
def gold():
    return vermeil.read(SAMPLE / "gold.jsonl")


@pytest.fixture(scope="module")
def raw():
    return vermeil.read(SAMPLE / "raw.jsonl")[:24]


@pytest.fixture
def export(tmp_path):
    def exported(files, gold, **options):
        options = {"to": "label-studio", "labels": ["PER"], "checks": 0.25, **options}
        vermeil.tasks.export(files, tmp_path / "b", gold=gold, **options)
        tasks = load_batch(tmp_path / "b").tasks
        return [t for t in tasks if t.is_check], [t for t in tasks if not t.is_check]

    return exported


def sentences(corpus):
    return cut(corpus, segment(corpus).sentence_table())


def answers(checks):
    return {"".join(c.text.split()): [c.text[a:b] for a, b, _ in c.truth] for c in checks}


def true_answers(gold):
    return {
        "".join(doc.text.split()): [doc.covered(s) for s in doc.spans if s.label == "PER"]
        for doc in sentences(gold)
    }


def test_checks_carry_the_golds_answer_and_are_never_the_examples(export, raw, gold, tmp_path):
    checks, real = export(raw, gold)
    assert len(checks) == len(real) // 4
    assert answers(checks).items() <= true_answers(gold).items()
    assert sum(not check.truth for check in checks) == len(checks) // 3
    examples = load_batch(tmp_path / "b").projects[0].examples
    assert len(examples) == 3 and not {e.text for e in examples} & {c.text for c in checks}


def test_neither_fields_nor_keys_nor_places_give_a_check_away(export, raw, gold, tmp_path):
    checks, _ = export(raw, gold)
    shown = tasks_of(tmp_path / "b")
    assert {(*task, *task["data"]) for task in shown} == {
        ("data", "text", "before", "after", "task")
    }
    assert [int(task["data"]["task"].split("-")[1]) for task in shown] == [
        *range(1, len(shown) + 1)
    ]
    places = [int(check.key.split("-")[1]) for check in checks]
    assert {3 * (place - 1) // len(shown) for place in places} == {0, 1, 2}


@pytest.mark.parametrize("to", ["label-studio", "turkle", "doccano", "prodigy"])
def test_what_goes_to_the_tool_does_not_depend_on_being_a_check(export, raw, gold, tmp_path, to):
    export(raw[:4], gold, to=to)
    batch = load_batch(tmp_path / "b")
    for task in batch.tasks:
        task.truth, task.doc, task.start = None, 0, 0
    for name, content in get_tool(to).project_files(batch.projects[0], batch).items():
        assert Path(tmp_path, "b", name).read_bytes() == content


def test_checks_have_no_context_where_tasks_have_none(export, raw, gold):
    checks, _ = export(sentences(raw), gold)
    assert checks and not any(check.before or check.after for check in checks)


def test_checks_have_context_where_tasks_have_it(export, raw, gold):
    checks, real = export(raw, sentences(gold))
    assert all(task.before or task.after for task in [*checks, *real])


@pytest.mark.parametrize("as_conll", ["gold", "raw"])
def test_checks_are_spaced_as_the_tasks_are(export, raw, gold, tmp_path, as_conll):
    corpora = {"gold": gold, "raw": raw}
    vermeil.write(corpora[as_conll], tmp_path / "tokens.conll")
    corpora[as_conll] = tmp_path / "tokens.conll"
    checks, real = export(corpora["raw"], corpora["gold"])
    texts = [text for task in [*checks, *real] for text in (task.before, task.text, task.after)]
    spaced = {bool(re.search(r" [.,]", text)) for text in texts if re.search(r"[a-z] ?,", text)}
    assert spaced == {as_conll == "raw"}
    assert len(checks) > 20 and answers(checks).items() <= true_answers(gold).items()


def test_accepting_every_suggestion_fails_half_the_checks(export, raw, gold):
    checks, _ = export(raw, gold, model=vermeil.train(gold))
    assert sum(check.suggested == check.truth for check in checks) == len(checks) // 2


def test_checks_share_the_tasks_numbers_of_workers(export, raw, gold):
    checks, _ = export(raw, gold, overlap=0.5)
    assert {check.workers for check in checks} == {1, 2}


def test_gold_cannot_check_a_label_that_it_never_uses(export, raw, gold):
    assert export(raw, gold, labels=["PER", "DATE"], all_labels=True)[0] == []


def test_gold_that_was_not_asked_or_cannot_be_marked_is_no_check(export, caplog):
    examples = [
        annotated(
            f"Example {n} is about Eve, and is just about as long as one should be.", PER=["Eve"]
        )
        for n in (1, 2)
    ]
    unfit = [
        Document("Bob left Leeds.", [], asked=[Region(labels=["LOC"])]),
        annotated("Dr Bob Hope left.", PER=["Bob Hope", "Hope"]),
        annotated("Ada left.", PER=["Ada"]),
    ]
    gold = [*examples, *unfit, annotated("Cy left.", PER=["Cy"])]
    checks, _ = export(vermeil.Corpus.of(["Ada left. It rained. So what?"]), gold, checks=1)
    assert [check.text for check in checks] == ["Cy left."]

    # Words are divided where the gold's spans end, so a span inside a word can be marked.
    gold = [*examples, annotated("Bobby left.", PER=["Bob"])]
    [words] = word_offsets([Task("Bobby left.")], learn_conventions(vermeil.Corpus.of(gold)))
    assert [0, 3] in words
    assert "only 1 check question" in caplog.text
