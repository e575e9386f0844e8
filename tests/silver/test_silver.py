import json
import pickle
from dataclasses import replace

import pytest

import vermeil
from tests import sample
from vermeil import Corpus, Document, Region, Span
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.scoring import score
from vermeil.settings.silver import SilverSettings
from vermeil.taggers.classic.transformation import TransformationChunker
from vermeil.taggers.crf.tagger import CRF
from vermeil.workflows.silver import SilverLabeller, make_silver
from vermeil.workflows.silver.overlap import SilverInputs


class Oracle:
    """Knows the sample's labels, or with `wrong` gives every span another."""

    learns = slow = False

    def __init__(self, name="oracle", wrong=False):
        self.name = name
        swap = {"PER": "LOC", "LOC": "ORG", "ORG": "PER"} if wrong else {}
        self.known = {
            doc.text: [replace(span, label=swap.get(span.label, span.label)) for span in doc.spans]
            for doc in vermeil.read([sample.GOLD, sample.TEST])
        }

    def annotate(self, text, gold):
        return Corpus.of(replace(doc, spans=self.known[doc.text]) for doc in text)


class Fixed:
    learns = slow = False

    def __init__(self, name, spans, labels=None):
        self.name, self.spans, self.labels = name, spans, labels

    def annotate(self, text, gold):
        asked = self.labels and [Region(labels=self.labels)]
        return Corpus.of(replace(doc, spans=self.spans, asked=asked) for doc in text)


def test_the_demo_does_the_main_job(cli, tmp_path):
    result = cli("demo", "-o", "out", "--json").json
    tested = {model: result["test"][model]["f1"] for model in ("student", "gold_only")}
    for model, f1 in tested.items():
        low, high = result["estimate"][model]["interval"]
        assert low < f1 < high < low + 0.18
    assert result["test"]["f1"] == max(tested.values())
    weights = {member["name"]: member["weights"]["PER"] for member in result["members"]}
    assert weights["crf"] > 0.5 > 0.05 > weights["hmm"]
    assert "grammar" not in weights
    cli("tag", "out/model", sample.TEST, "-o", "found.jsonl")
    assert cli("evaluate", sample.TEST, "found.jsonl", "--json").json["f1"] == pytest.approx(
        result["test"]["f1"]
    )
    lines = [json.loads(line) for line in (tmp_path / "out/silver.jsonl").read_text().splitlines()]
    assert [line["id"] for line in lines] == vermeil.read(sample.RAW).ids
    assert all(
        span["voters"] and 0 < span["score"] <= 1 for line in lines for span in line["spans"]
    )
    assert "maxent" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_any_number_of_jobs_gives_the_same_corpus_and_model(cli, tmp_path):
    vermeil.write(vermeil.read(sample.RAW)[:25], "raw.jsonl")
    for jobs in (1, 2):
        cli("silver", "raw.jsonl", "--gold", sample.GOLD, "--jobs", jobs, "-o", jobs)
    for name in ("silver.jsonl", "model/arrays.safetensors"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


@pytest.mark.slow
def test_weak_members_cannot_drag_down_a_strong_one():
    members = [Oracle(), *(Oracle(f"wrong {i}", wrong=True) for i in range(3))]
    truth = vermeil.read(sample.TEST)
    result = vermeil.silver(truth.unannotated(), gold=sample.GOLD, members=members)
    assert score(truth, result.corpus).f1 == 1
    assert result.shipped == "student"


def test_harmful_silver_is_not_shipped():
    result = vermeil.silver(sample.TEST, gold=sample.GOLD, members=[Oracle(wrong=True)])
    assert result.estimate.gain.f1 < 0
    assert result.shipped == "gold-only"
    alone, text = vermeil.train(sample.GOLD, raw=sample.TEST), vermeil.read(sample.RAW)
    assert list(result.model.tag(text)) == list(alone.tag(text))


@pytest.mark.parametrize("slow", [False, True])
def test_no_member_is_judged_on_gold_that_it_has_seen(slow):
    class Memory:
        name, calls = "memory", 0

        def annotate(self, text, gold):
            self.calls += 1
            seen = {doc.text: doc.spans for doc in gold}
            return Corpus.of(replace(doc, spans=seen.get(doc.text, ())) for doc in text)

    member = Memory()
    member.slow = slow
    twice = Corpus.concat(
        [replace(vermeil.read(sample.GOLD), ids=[None] * len(vermeil.read(sample.GOLD)))] * 2
    )
    result = vermeil.silver(
        vermeil.read(sample.RAW)[:5], gold=twice, members=[member], estimate=False
    )
    assert result.members[0].held_out_f1 == 0
    assert member.calls == (1 if slow else 4)


def test_no_silver_is_made_over_gold_or_test_text():
    gold, test = vermeil.read(sample.GOLD), vermeil.read(sample.TEST)
    sentence = cut(test[:1], segment(test[:1]).sentence_table())[:1]
    raw = Corpus.concat([gold[:3], test[:4]]).unannotated()
    known = Corpus.concat([gold, replace(sentence, ids=[None])])
    member = Oracle()
    member.known[sentence.texts[0]] = list(sentence[0].spans)
    result = vermeil.silver(raw, gold=known, test=test[1:2], members=[member], estimate=False)
    assert result.corpus.ids == [test.ids[i] for i in (0, 2, 3)]
    first, end = result.corpus[0], len(sentence.texts[0])
    assert min(region.start for region in first.asked) > end
    assert first.spans == tuple(span for span in test[0].spans if span.start > end)
    assert len(first.spans) < len(test[0].spans)


def test_labels_that_the_gold_was_not_asked_about_still_get_silver():
    text = "Ada left Leeds"
    gold = [
        Document(text, [Span(0, 3, "PER")], asked=[Region(labels=["PER"])]),
        Document("Rome was built", [Span(0, 4, "LOC")]),
    ]
    member = Fixed("m", [Span(0, 3, "PER"), Span(9, 14, "LOC")])
    (silver,) = vermeil.silver(Corpus.of([text]), gold=gold, members=[member]).corpus
    assert (silver.spans, silver.asked) == ((Span(9, 14, "LOC"),), (Region(labels=["LOC"]),))


def test_the_vote_counts_only_members_that_know_the_label():
    noun, trimmed_noun, verb, other = (
        Span(0, 8, "NP"),
        Span(4, 8, "NP"),
        Span(9, 14, "VP"),
        Span(15, 18, "NP"),
    )
    members = [
        Fixed("a", [noun, verb, other]),
        Fixed("b", [noun, verb, other]),
        Fixed("c", [trimmed_noun]),
        Fixed("d", []),
        Fixed("e", [], labels=["NP"]),
    ]
    raw = Corpus.of(["The gene binds DNA"])
    exact, trimming = (
        vermeil.silver(raw, members=members, method="vote", trim=trim) for trim in (False, True)
    )
    assert exact.corpus[0].spans == (verb,)
    assert [(span, span.extras["voters"]) for span in trimming.corpus[0].spans] == [
        (noun, ["a", "b", "c"]),
        (verb, ["a", "b"]),
    ]


def test_source_alone_gives_no_estimate(cli):
    vermeil.write(vermeil.read(sample.RAW)[:20], "raw.jsonl")
    printed = cli(
        "silver", "raw.jsonl", "--source", sample.GOLD, "--test", sample.TEST, "-o", "out"
    ).out
    assert "No estimate is possible" in printed
    assert "source alone" in printed


def test_bad_requests_leave_nothing_behind(cli, tmp_path):
    assert "--gold or --source" in cli("silver", sample.RAW, "-o", "out", status=2).err
    assert (
        "Choose from"
        in cli(
            "silver", sample.RAW, "--gold", sample.GOLD, "--method", "x", "-o", "out", status=2
        ).err
    )
    assert "no spans" in cli("silver", sample.RAW, "--gold", sample.RAW, "-o", "out", status=1).err
    assert (
        "no text beyond"
        in cli("silver", sample.GOLD, "--gold", sample.GOLD, "-o", "out", status=1).err
    )
    assert not list(tmp_path.iterdir())
    (tmp_path / "silver.jsonl").write_bytes(sample.RAW.read_bytes())
    assert (
        "replace the input"
        in cli("silver", "silver.jsonl", "--gold", sample.GOLD, "-o", ".", status=1).err
    )


@pytest.mark.slow
def test_the_papers_committee_and_the_default_on_real_abstracts(shared):
    abstracts = vermeil.read(shared / "data/genia/chunks.jsonl.gz")
    gold, raw, dev = abstracts[:10], abstracts[10:70], abstracts[70:130]

    def verb_phrases(model):
        return score(dev, model.tag(dev), trim=True).labels["VP"].f1

    paper = vermeil.silver(raw, gold=gold, method="vote", trim=True, estimate=False)
    assert [member.name for member in paper.members] == [
        "hmm",
        "maxent",
        "svm",
        "transformation",
        "barrier",
    ]
    fewest = {
        label: min(
            len(s.extras["voters"]) for d in paper.corpus for s in d.spans if s.label == label
        )
        for label in ("NP", "VP")
    }
    assert fewest == {"NP": 3, "VP": 2}
    default = vermeil.silver(raw, gold=gold, trim=True, estimate=False)
    assert verb_phrases(default.model) > verb_phrases(vermeil.train(gold)) + 0.02


@pytest.mark.slow
def test_shards_hold_the_silver_of_each_input(cli, tmp_path):
    raw, gold = vermeil.read(sample.RAW), vermeil.read(sample.GOLD)
    vermeil.write(raw[:20], "raw/a.jsonl")
    vermeil.write(Corpus.concat([gold[:2].unannotated(), raw[20:40]]), "raw/b.jsonl")
    (tmp_path / "terms.txt").write_text("London\tLOC\n")
    members = ("--member", "default", "--member", "gazetteer:terms.txt")
    cli("silver", "raw", "--gold", sample.GOLD, *members, "--no-estimate", "--shards", "-o", "out")
    cli("silver", "raw", "--gold", sample.GOLD, *members, "--no-estimate", "-o", "whole")
    shards = vermeil.read_batches("out/silver/a.jsonl"), vermeil.read_batches("out/silver/b.jsonl")
    assert [Corpus.concat(shard).ids for shard in shards] == [raw.ids[:20], raw.ids[20:40]]
    assert vermeil.evaluate("whole/silver.jsonl", "out/silver").f1 > 0.9


@pytest.fixture
def small(cli):
    """Runs silver on a little raw text, in the test's folder."""
    vermeil.write(vermeil.read(sample.RAW)[:12], "raw.jsonl")
    vermeil.write(vermeil.read(sample.GOLD)[:12], "gold.jsonl")
    return lambda *options, **checks: cli(
        "silver", "raw.jsonl", "-o", "out", "--json", *options, **checks
    )


@pytest.mark.slow
def test_a_source_that_holds_the_gold_does_not_flatter_the_estimate(small):
    run = small(
        "--gold", "gold.jsonl", "--source", sample.TEST, "--source", "gold.jsonl", "--no-estimate"
    )
    assert "left out 50 sentences" in run.err
    assert run.json["members"][0]["name"] == "source-crf"
    assert run.json["members"][0]["held_out_f1"] < 0.9


@pytest.mark.slow
def test_a_file_that_covers_only_some_raw_text_and_a_gold_of_few_documents(small, tmp_path):
    vermeil.tag(sample.model(), vermeil.read("raw.jsonl"), "layer.jsonl")
    vermeil.write(vermeil.read(sample.GOLD)[:4], "few.jsonl")
    vermeil.write(vermeil.read(sample.RAW)[20:22], "more.jsonl")
    (tmp_path / "cities.txt").write_text("London\n")
    members = ("default", "file:layer.jsonl", "gazetteer[label=CITY]:cities.txt")
    run = small(
        "more.jsonl",
        "--gold",
        "few.jsonl",
        "--shards",
        "--jobs",
        1,
        *(f"--member={spec}" for spec in members),
    )
    assert "shares no label with the gold" in run.err
    assert len(vermeil.read("out/silver")) == 14
    assert any(
        "file:layer.jsonl" in span.extras["voters"]
        for doc in vermeil.read("out/silver")
        for span in doc.spans
    )


@pytest.mark.slow
def test_gold_that_was_asked_one_label_at_a_time(small):
    documents = [
        replace(
            doc,
            spans=[span for span in doc.spans if span.label == label],
            asked=[Region(labels=[label])],
        )
        for doc, label in zip(vermeil.read(sample.GOLD), ["PER", "LOC"] * 99, strict=False)
    ]
    vermeil.write(documents, "partial.jsonl")
    assert set(small("--gold", "partial.jsonl", "--no-estimate").json["spans"]) == {"LOC", "PER"}


def test_members_with_no_label_in_common_and_repeated_ids():
    raw = Corpus.of([Document("Ada left Leeds", id="1"), Document("Bob left Paris", id="1")])
    members = [
        Fixed("people", [Span(0, 3, "PER")], ["PER"]),
        Fixed("places", [Span(9, 14, "LOC")], ["LOC"]),
    ]
    result = vermeil.silver(raw, members=members)
    assert (result.corpus.spans.label_counts(), result.agreement) == ({"LOC": 2, "PER": 2}, None)


@pytest.mark.slow
def test_a_single_fold_is_also_merged_by_weight():
    strong = Oracle()
    strong.learns = strong.slow = True
    members = [strong, Oracle("a", True), Oracle("b", True)]
    result = vermeil.silver(sample.TEST, gold=sample.GOLD, members=members)
    assert score(vermeil.read(sample.TEST), result.corpus).f1 == 1
    assert result.estimate.student.f1 > result.estimate.baseline.f1


@pytest.mark.slow
def test_the_committee_and_its_taggers_can_be_sent_to_other_processes():
    raw, gold = vermeil.read(sample.RAW)[:5], vermeil.read(sample.GOLD)
    inputs = SilverInputs.prepare(raw, gold, gold[:0], gold[:0])
    result, committee = make_silver(inputs, ["default"], SilverSettings(estimate=False, jobs=1))
    labeller = SilverLabeller(committee.for_streaming(), inputs.overlap)
    assert list(labeller(raw)) == list(result.corpus)
    assert list(pickle.loads(pickle.dumps(labeller))(raw)) == list(labeller(raw))


@pytest.mark.slow
def test_one_enormous_document_keeps_to_the_budgets_and_is_labelled_to_its_end(monkeypatch):
    for name in (
        "estimate.MAX_FOLD_CHARACTERS",
        "student.MAX_STUDENT_CHARACTERS",
        "teacher._MAX_SELF_TRAINING_CHARACTERS",
    ):
        monkeypatch.setattr(f"vermeil.workflows.silver.{name}", 3000)
    taught, fit = [], CRF.fit
    monkeypatch.setattr(CRF, "fit", lambda crf, data: taught.append(data.silver) or fit(crf, data))
    book = Corpus.of(["\n".join(vermeil.read(sample.RAW).texts)])
    result = vermeil.silver(book, gold=sample.GOLD, source=sample.TEST)
    assert 1500 < max(silver.lengths.max(initial=0) for silver in taught) <= 3000
    assert result.corpus.texts == book.texts
    assert result.corpus.spans.end.max() > book.lengths[0] - 500 > 30_000


def test_members_labels_take_the_golds_spelling_and_no_other_label_is_denied():
    gold = [Document("Bob left early", [Span(0, 3, "PER")])]
    member = Fixed("m", [Span(0, 3, "Per"), Span(9, 14, "LOC")], ["Per", "LOC"])
    (silver,) = vermeil.silver(Corpus.of(["Ada left Leeds"]), gold=gold, members=[member]).corpus
    assert (silver.spans, silver.asked) == ((Span(0, 3, "PER"),), (Region(labels=["PER"]),))


def chunks(noun, verb):
    spans = [Span(0, 8, noun), Span(9, 14, verb)]
    return [Document(f"The {word} binds", spans) for word in ("gene", "cell", "drug")]


def test_the_callers_tagger_is_not_changed():
    tagger = TransformationChunker()
    before = dict(vars(tagger))
    result = vermeil.silver(
        Corpus.of(["The acid binds"]), gold=chunks("NP", "VP"), members=[tagger]
    )
    assert result.members[0].spans == {"NP": 1}
    assert vars(tagger) == before


@pytest.mark.parametrize(
    ("kind", "has_grammar"), [("auto", True), ("chunks", True), ("names", False)]
)
def test_the_kind_of_span_chooses_the_default_committee(kind, has_grammar):
    raw = Corpus.of(["The acid binds to the cell"])
    result = vermeil.silver(raw, gold=chunks("NP", "VP"), span_kind=kind, estimate=False)
    assert ("grammar" in [member.name for member in result.members]) == has_grammar


def test_a_document_keeps_its_own_fields_when_the_teacher_reads_other_layers():
    raw = Corpus.of([Document("The acid binds to the cell", extras={"year": 2012})])
    result = vermeil.silver(raw, gold=chunks("NP", "VP"), members=["default", "barrier"])
    assert result.corpus[0].extras == {"year": 2012}
