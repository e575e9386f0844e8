"""Learnt boundaries hold through silver, selection, pre-empting, tasks and audits."""

from random import Random

import pytest

import vermeil
from tests.corpus.test_boundaries import f1, marked
from vermeil import Corpus, Document

FRAMES = ["나는 [{}]에서 갔다.", "그는 [{}]까지 걸었다.", "우리는 [{}! 미디어]를 봤다."]
SYLLABLES = "강남대동명부산성수양원인전주천청"


def documents(count, seed):
    random = Random(seed)

    def word():
        return "".join(random.choices(SYLLABLES, k=3))

    def text():
        return f"{random.choice(FRAMES).format(word())} 오늘 {word()} 비가 {word()} 온다."

    return Corpus.of([marked(text()) for _ in range(count)])


@pytest.fixture(scope="module")
def gold():
    return documents(90, seed=0)


@pytest.fixture(scope="module")
def truth():
    return documents(60, seed=1)


def spans_within(selection, truth):
    """For each true span that an asked region touches, whether the region holds all of it."""
    spans = {document.text: document.spans for document in truth}
    return [
        start <= span.start and span.end <= end
        for document in selection
        for start, end in (r.bounds(len(document.text)) for r in document.asked or ())
        for span in spans[document.text]
        if span.start < end and start < span.end
    ]


@pytest.mark.slow
def test_silver(gold, truth, tmp_path):
    vermeil.silver(truth.unannotated(), gold=gold, output=tmp_path / "out", jobs=1)
    assert vermeil.evaluate(truth, tmp_path / "out/silver.jsonl").f1 > 0.95
    assert f1(tmp_path / "out/model", documents(30, seed=2)) > 0.95


@pytest.mark.parametrize("random", [False, True])
def test_select_never_asks_for_half_a_span(gold, truth, random, tmp_path):
    output = tmp_path / "out.jsonl"
    vermeil.select(truth.unannotated(), gold=gold, budget=200, random=random, output=output, jobs=1)
    within = spans_within(vermeil.read(output), truth)
    assert len(within) > 5
    assert all(within)


def test_a_saved_preempter_keeps_whole_spans(gold, truth, tmp_path):
    vermeil.Preempter(recall="own").fit(gold, calibrate=False).save(tmp_path / "model")
    preempter = vermeil.Preempter.load(tmp_path / "model")
    assert preempter.predict(truth.unannotated()).ravel().tolist() == [True, False] * len(truth)


def test_audit_finds_only_the_missed_span(gold):
    missed = marked("나는 [수원성]에서 갔다.")
    audit = vermeil.audit(Corpus.of([*gold, Document(missed.text, [])]))
    assert [(found.kind, found.suggested) for found in audit.findings] == [
        ("missing", missed.spans[0])
    ]


@pytest.mark.slow
def test_a_term_list_labels_silver_before_particles(gold, truth, tmp_path):
    names = {doc.covered(span) for doc in (*gold, *truth) for span in doc.spans}
    (tmp_path / "X.txt").write_text("\n".join(sorted(names)), encoding="utf-8")
    members = [f"gazetteer:{tmp_path / 'X.txt'}"]
    vermeil.silver(truth.unannotated(), gold=gold, members=members, output=tmp_path / "out", jobs=1)
    assert vermeil.evaluate(truth, tmp_path / "out/silver.jsonl").recall > 0.9
