import io
import json
import sys
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest

import vermeil
from tests.selection.texts import answered, asked, documents, recall
from vermeil import Corpus, Document, Preempter, Region
from vermeil.workflows.preempting import METHODS, new_detector
from vermeil.workflows.preempting.calibration import Calibration
from vermeil.workflows.units import TextUnits

GOLD = documents(60, 1, sentences=3)
TRUTH = documents(250, 2, sentences=3)
RAW = TRUTH.unannotated()


@pytest.fixture(scope="module")
def fitted():
    return Preempter(recall=0.9).fit(GOLD, RAW)


@pytest.fixture(scope="module")
def by_label():
    return Preempter(recall=0.9, per_label=True).fit(GOLD, RAW)


@pytest.fixture
def files(cli):
    vermeil.write(GOLD, "gold.jsonl")
    vermeil.write(RAW, "raw.jsonl")


def test_command_keeps_what_it_promises_and_skips_the_empty(cli, files):
    result = cli("preempt", "raw.jsonl", "--gold", "gold.jsonl", "-o", "out.jsonl", "--json").json
    kept = vermeil.read("out.jsonl")
    assert result["interval"][0] < 0.95 <= result["expected_recall"] < result["interval"][1]
    assert recall(TRUTH, kept) > 0.92
    assert result["kept"] == len(asked(kept))
    assert result["work_saved"] == pytest.approx(1 - result["kept"] / 750)
    assert result["work_saved"] > 0.4
    assert result["warnings"] == []
    texts = dict(zip(RAW.ids, RAW.texts, strict=True))
    assert all(d.spans is None and d.text == texts[d.id] for d in kept)
    assert sum(d.extras["drawn"][0]["out_of"] for d in kept) == 750


@pytest.mark.parametrize(("n", "target"), [(19, 0.95), (57, 0.9), (300, 0.95)])
def test_threshold_and_interval_agree_with_simulation(n, target):
    rng, recalls, covered = np.random.default_rng(n), [], []
    for _ in range(600):
        calibration = Calibration.of(rng.random(n), np.ones(n, bool), np.arange(n))
        promise = calibration.promise(calibration.threshold(target))
        recalls.append(1 - promise.threshold)  # the scores are uniform
        covered.append(promise.interval[0] <= recalls[-1] <= promise.interval[1])
    assert promise.recall >= target
    assert np.mean(recalls) == pytest.approx(promise.recall, abs=0.006)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_gold_of_whole_documents_widens_the_interval_and_raises_no_false_alarms():
    rng, alarms = np.random.default_rng(0), 0
    document = np.repeat(np.arange(25), 40)
    for _ in range(100):
        scores = rng.normal(size=25)[document] + rng.normal(size=1000)
        calibration = Calibration.of(scores, np.ones(1000, bool), document)
        alarms += calibration.shift(calibration.histogram(rng.normal(0, 2**0.5, 5000))).found
    low, high = calibration.promise(calibration.threshold(0.9)).interval
    assert alarms <= 2
    assert high - low > 0.1


def test_each_sentence_is_asked_the_labels_worth_a_task(by_label):
    result = vermeil.preempt(RAW, model=by_label)
    assert set(asked(result.corpus).values()) == {("LOC",), ("PER",), ("LOC", "PER")}
    for label in ("LOC", "PER"):
        assert recall(TRUTH, result.corpus, label) > 0.8
        assert result.verdicts[label].skipped > 0.6


def test_a_named_label_is_the_only_one_asked():
    result = vermeil.preempt(RAW, gold=GOLD, labels="loc", method="maxent", recall=0.8)
    assert set(asked(result.corpus).values()) == {("LOC",)}


def test_a_rare_label_is_asked_everywhere_and_the_missing_gold_is_named():
    gold = documents(120, 3, loc=0.05)
    have = sum(any(s.label == "LOC" for s in d.spans) for d in gold)
    result = vermeil.preempt(RAW, gold=gold, per_label=True, method="svm")
    assert result.verdicts["LOC"].asked == 750 > result.verdicts["PER"].asked
    assert f"has {have} sentences with LOC" in result.warnings[0]
    assert f"about {-(-(19 - have) * 120 // have)} more sentences" in result.warnings[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 3])
def test_next_to_no_gold_keeps_everything(method, size):
    gold = Corpus.concat([documents(1, 4, per=1), documents(size - 1, 5, per=0, loc=0)])
    assert vermeil.preempt(RAW[:5], gold=gold, method=method, recall=0.95).kept == 15


def test_gold_from_other_text_is_reported(fitted):
    result = vermeil.preempt(documents(400, 6, per=0.03, loc=0.03), model=fitted)
    (warning,) = result.warnings
    assert np.isnan([result.to_json()["expected_recall"], *result.to_json()["interval"]]).all()
    assert "not look like a random sample" in warning
    assert "scores lower" in warning


def test_more_is_kept_of_text_that_scores_lower_than_the_gold(tmp_path):
    truth = documents(300, 6)
    lower_case = replace(truth, texts=[text.capitalize() for text in truth.texts])
    unaware = Preempter("maxent", recall=0.9).fit(GOLD)
    options = {"method": "maxent", "recall": 0.9, "report": tmp_path / "page.html"}
    result = vermeil.preempt(lower_case.unannotated(), gold=GOLD, save=tmp_path / "m", **options)
    before = vermeil.preempt(lower_case.unannotated(), model=unaware).corpus
    assert recall(truth, before) < 0.7 and recall(truth, result.corpus) > 0.85
    assert np.isnan(result.verdicts["any"].promise.recall)
    assert Preempter.load(tmp_path / "m").thresholds == result.preempter.thresholds


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_few_gold_documents_keep_everything(count):
    gold = documents(count, 8, sentences=80 // count, per=0.8)
    result = vermeil.preempt(RAW, gold=gold, method="maxent", recall=0.9)
    assert result.kept == 750
    assert f"a span in {count} independent document" in result.warnings[0]
    own_rule = vermeil.preempt(RAW, gold=gold, method="maxent", recall="own")
    assert np.isnan(own_rule.verdicts["any"].promise.recall)
    assert "no recall is given" in own_rule.warnings[0]


def test_the_lines_of_one_article_keep_everything():
    random = np.random.default_rng(0)
    words = [word for text in GOLD.texts[:3] for word in text.split() if word.islower()]
    gold = [
        Document(" ".join(["Ada", *random.choice(words, 9)]), [vermeil.Span(0, 3, "PER")])
        for _ in range(60)
    ]
    result = vermeil.preempt(RAW, gold=gold, method="maxent")
    assert result.kept == 750
    assert "repeats its own words" in result.warnings[0]


def test_copies_of_the_gold_count_once():
    once = documents(150, 9)
    tagged = [replace(d, text=f"{d.text[:-1]} #{tag}", id=None) for tag in "abc" for d in once]
    plain, copied = (Preempter("maxent", recall=0.9).fit(Corpus.of(g)) for g in (once, tagged))
    assert copied.calibrations_[0].documents == plain.calibrations_[0].documents
    assert copied.calibrations_[0].design_effect == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize(("count", "size"), [(5, 40), (12, 20), (30, 10)])
def test_the_promise_and_its_interval_hold_when_documents_differ(count, size):
    rng, gaps, covered = np.random.default_rng(0), [], []
    groups = np.repeat(np.arange(count), size)
    for _ in range(400):
        scores = 0.6 * rng.normal(size=count)[groups] + 0.8 * rng.normal(size=len(groups))
        calibration = Calibration.of(scores, np.ones(len(groups), bool), groups)
        promise = calibration.promise(calibration.threshold(0.9))
        true = NormalDist().cdf(-promise.threshold)
        gaps.append(true - promise.recall)
        covered.append(promise.interval[0] <= true <= promise.interval[1])
    assert np.mean(gaps) > -0.005 and np.mean(covered) > 0.9


def test_a_small_gold_gives_up_a_little_saving_for_recall():
    rng, gaps, skipped = np.random.default_rng(0), [], []
    answers = np.arange(200) < 100
    for _ in range(300):
        calibration = Calibration.of(rng.normal(5 * answers), answers, np.arange(200))
        promise = calibration.promise_for(0.95)
        # The text's spans score a little lower than the gold's, which no test would notice.
        gaps.append(NormalDist().cdf(4.7 - promise.threshold) - promise.recall)
        skipped.append(NormalDist().cdf(promise.threshold))
    assert np.mean(gaps) > -0.01 and np.mean(skipped) > 0.98


@pytest.mark.slow
def test_only_the_random_part_of_the_gold_calibrates(tmp_path):
    batch = vermeil.select(RAW, gold=GOLD, budget=200, unit="sentences", random_share=0.5)
    assert any(len({e["how"] for e in d.extras["drawn"]}) == 2 for d in batch.corpus)
    vermeil.write(answered(batch.corpus, TRUTH), tmp_path / "back.jsonl")
    result = vermeil.preempt(RAW, gold=tmp_path / "back.jsonl", method="maxent")
    assert result.verdicts["any"].gold_units == batch.at_random == 100


def test_gold_that_was_all_chosen_on_purpose_promises_nothing(fitted):
    chosen = answered(vermeil.preempt(RAW[:40], model=fitted).corpus, TRUTH)
    result = vermeil.preempt(RAW, gold=chosen, method="svm")
    assert result.kept == 750
    assert "select --random" in result.warnings[0]


def test_a_label_that_was_not_asked_is_not_taken_as_absent():
    only_per = [
        replace(d, spans=[s for s in d.spans if s.label == "PER"], asked=[Region(labels=["PER"])])
        for d in documents(50, 7)
    ]
    result = vermeil.preempt(RAW[:9], gold=[GOLD, *only_per], per_label=True, method="svm")
    assert [v.gold_units for v in result.verdicts.values()] == [180, 230]


def test_gold_is_divided_as_the_raw_text_will_be():
    tweets = Corpus.of(replace(d, sentences=[(0, len(d.text))]) for d in GOLD)
    sizes = [
        vermeil.preempt(RAW[:9], gold=tweets, method="random", whole_documents=whole)
        .verdicts["any"]
        .gold_units
        for whole in (False, True)
    ]
    assert sizes == [180, 60]


@pytest.mark.slow
def test_one_long_gold_document_is_enough():
    result = vermeil.preempt(RAW, gold=documents(1, 8, sentences=150), recall=0.9)
    assert recall(TRUTH, result.corpus) > 0.85
    assert result.work_saved > 0.4


def test_kept_and_rejected_divide_the_tasks_between_them(by_label, tmp_path):
    result = vermeil.preempt(RAW, model=by_label, rejected=tmp_path / "no.jsonl", empty_share=0.3)
    rejected = vermeil.read(tmp_path / "no.jsonl")
    tasks = [
        (*place, label)
        for part in (result.corpus, rejected)
        for place, labels in asked(part).items()
        for label in labels
    ]
    assert len(tasks) == len(set(tasks)) == 1500
    assert not rejected.annotated.any()
    plain = vermeil.preempt(RAW, model=by_label)
    assert result.kept == plain.kept + result.mixed_in
    assert result.mixed_in / (750 - plain.kept) == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_saved_preempter_gives_the_same_file(cli, files, method):
    cli(
        "preempt",
        "raw.jsonl",
        "--gold",
        "gold.jsonl",
        "--method",
        method,
        "--save",
        "m",
        "-o",
        "a.jsonl",
        "-j",
        1,
    )
    cli("preempt", "raw.jsonl", "--model", "m", "-o", "shards/", "-j", 2)
    assert Path("a.jsonl").read_bytes() == Path("shards/raw.jsonl").read_bytes() != b""


def test_a_higher_recall_keeps_more_without_fitting_again(fitted):
    results = [vermeil.preempt(RAW, model=fitted, recall=r) for r in (0.5, 0.9, 1)]
    assert asked(results[0].corpus).keys() < asked(results[1].corpus).keys()
    assert results[2].kept == 750
    verdict = results[0].verdicts["any"]
    assert (verdict.promise.recall, pytest.approx(verdict.skipped)) in verdict.curve


@pytest.mark.slow
def test_standard_input_is_learnt_from_and_streamed(cli, files, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("raw.jsonl").read_bytes())))
    run = cli(
        "preempt",
        "-",
        "--gold",
        "gold.jsonl",
        "--method",
        "svm",
        "-o",
        "-",
        "--rejected",
        "no.jsonl",
    )
    kept = sum(len(json.loads(line)["asked"]) for line in run.out.splitlines())
    assert kept + len(asked(vermeil.read("no.jsonl"))) == 750


def test_cut_and_whole_documents(fitted):
    whole, cut = (vermeil.preempt(RAW, model=fitted, cut=cut).corpus for cut in (False, True))
    assert cut.ids == [f"{doc}#{start}" for doc, start, _ in asked(whole)]
    posts = vermeil.preempt(RAW, gold=GOLD, whole_documents=True, method="svm", recall=0.8).corpus
    assert 0 < len(posts) < 250
    assert all(d.asked == (Region(0, len(d.text)),) for d in posts)


def test_report_is_written(cli, files):
    options = ["--gold", "gold.jsonl", "--report", "page.html", "-o", "out.jsonl", "--json"]
    for command, *more in (["preempt", "--method", "svm"], ["select", "--budget", 99, "--random"]):
        units = cli(command, "raw.jsonl", *more, *options).json["tokens"]
        assert f"{units:,}" in Path("page.html").read_text(encoding="utf-8")


def test_text_with_nothing_in_it(fitted):
    assert vermeil.preempt(Corpus.of(["", " \n"]), model=fitted).units == 0


def test_ngram_scores_match_a_plain_count():
    gold = Corpus.of([Document("Free, you", [vermeil.Span(0, 4, "X")]), Document("ye 20", [])])
    model = Preempter("maxent", recall="own").fit(gold, calibrate=False)
    weights = {(f.group, f.value): f.weight for f in model.strongest(200)["any"]}
    sequences = {"character": "Free ye", "shape": ["Xx", "x"], "token": ["Free", "ye"]}
    grams = {
        (group, ("" if group == "character" else " ").join(items[i : i + n]))
        for group, items in sequences.items()
        for n in (1, 2, 3)
        for i in range(len(items) - n + 1)
    }
    assert {("shape", "Xx . x"), ("shape", "x 0"), ("character", "e, ")} <= weights.keys()
    expected = model.detector.bias_[0] + sum(weights.get(gram, 0) for gram in grams)
    assert model.score(Corpus.of(["Free ye"]))[0, 0] == pytest.approx(expected)


def test_features_can_be_switched_off_and_listed(cli, files):
    options = [
        "--method",
        "maxent",
        "--features",
        "token",
        "--ngrams",
        1,
        "--label",
        "LOC",
        "--strongest",
        5,
    ]
    result = cli(
        "preempt", "raw.jsonl", "--gold", "gold.jsonl", *options, "-o", "o.jsonl", "--json"
    )
    listed = result.json["strongest"]["LOC"]
    assert listed[0]["value"] == "near"
    assert [(f["group"], " " in f["value"]) for f in listed] == [("token", False)] * 5


def test_cost_buys_recall():
    sample = Path(vermeil.__file__).parent / "sample"
    gold, raw = (vermeil.read(sample / name) for name in ("gold.jsonl", "raw.jsonl"))
    kept = [
        Preempter(new_detector("svm", cost=cost), recall="own")
        .fit(gold, calibrate=False)
        .predict(raw)
        .sum()
        for cost in (0.2, 5)
    ]
    assert 0 < kept[0] < kept[1]


def test_baselines_follow_their_own_rules():
    chance = Preempter("random").fit(GOLD)
    assert chance.predict(RAW).mean() == pytest.approx(chance.answers(GOLD).mean(), abs=0.05)
    english = vermeil.read(Path(vermeil.__file__).parent / "sample/gold.jsonl")
    for gold in (english, GOLD):
        nouns = Preempter("proper-noun").fit(gold, calibrate=False)
        assert nouns.predict(Corpus.of(["We met Ada. It rained."])).ravel().tolist() == [
            True,
            False,
        ]


def test_a_span_across_sentences_is_in_both():
    units = TextUnits.of(Corpus.of([Document("It is. So be it. No.", [vermeil.Span(3, 9, "X")])]))
    assert units.has_span(["X", "Y"]).tolist() == [[True, False], [True, False], [False, False]]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("", 2, "either --gold"),
        ("--gold gold.jsonl --recall 95", 2, "such as 0.95"),
        ("--gold gold.jsonl --recall nan", 2, "such as 0.95"),
        ("--gold gold.jsonl --method forest", 2, "svm-cost"),
        ("--gold gold.jsonl --cost 3", 2, "--method svm-cost"),
        ("--gold gold.jsonl --method svm --ngrams 4", 2, "n-gram length"),
        ("--gold gold.jsonl --strongest 3", 2, "no n-gram features"),
        ("--gold gold.jsonl --empty-share 2", 2, "--empty-share"),
        ("--gold gold.jsonl --label person", 1, "LOC, PER"),
        ("--gold raw.jsonl", 1, "no spans"),
        ("--gold gold.jsonl --rejected out.jsonl", 2, "different places"),
        ("--gold gold.jsonl --rejected gold.jsonl", 1, "replace the input"),
        ("--model m --per-label", 2, "fit another"),
        ("--model m --keep-label PER", 2, "fit another"),
        ("--model raw.jsonl", 1, "not a model folder"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(cli, files, options, status, message):
    assert (
        message
        in cli("preempt", "raw.jsonl", *options.split(), "-o", "out.jsonl", status=status).err
    )
    assert not Path("out.jsonl").exists()
