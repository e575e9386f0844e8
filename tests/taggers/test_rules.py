"""Thresholds, rules and ready-made members in `tag` and `adjust`."""

import json
import pickle
import re
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vermeil
from vermeil import Corpus, Document, InputError, Span, UsageError
from vermeil.taggers.rules.reading import read_rules

SAMPLE = files("vermeil.sample")
TEXT = "She moved to Leeds. The widget failed trial NCT0123 in Zürich."


@pytest.fixture(scope="module")
def model():
    return vermeil.train(SAMPLE / "gold.jsonl")


@pytest.fixture
def folder(cli, model):
    vermeil.save(model, "model")
    Path("notes.txt").write_text(TEXT, "utf-8")


def marked(rules, text, *spans):
    corpus = Corpus.of([Document(text, [Span(*span) for span in spans])])
    found = read_rules(rules).apply(corpus, corpus.spans).to_spans([text])
    return [(span.text, span.label) for span in found]


def test_rules_win_and_say_so(cli, folder, model):
    assert ("Leeds", "LOC") in [(span.text, span.label) for span in model(TEXT)]
    Path("rules.csv").write_text(
        "\ufeffTerm;Label;ID\r\nleeds;o;\r\nwidget;org;Q7\r\nre:NCT\\d{3,4};TRIAL;\r\nZu\u0308rich;PER;\r\n",
        "utf-8",
    )
    done = cli("tag", "model", "notes.txt", "--rules", "rules.csv")
    line = json.loads(done.out)
    assert [
        (TEXT[s["start"] : s["end"]], s["label"], s["rule"], s.get("concept"))
        for s in line["spans"]
    ] == [
        ("widget", "ORG", "widget", "Q7"),
        ("NCT0123", "TRIAL", "re:NCT\\d{3,4}", None),
        ("Zürich", "PER", "Zu\u0308rich", None),
    ]
    assert "TRIAL" in line["asked"][0]["labels"] and "no label TRIAL" in done.err
    cli("tag", "model", "notes.txt", "--rules", "rules.csv", "-o", "rules.csv", status=1)


def test_a_forbidden_term_spares_longer_spans():
    text = "breast cancer and cancer"
    assert marked({"cancer": "O"}, text, (0, 13, "D"), (18, 24, "D")) == [("breast cancer", "D")]
    assert marked({"breast cancer": "O", "cancer": "D"}, text, (0, 6, "A")) == [("cancer", "D")]


def test_patterns_cut_no_word_and_match_no_empty_text():
    assert marked({r"re:(?i)rs\d*": "SNP", "re:x*": "X"}, "RS12 cars1 rs3a") == [("RS12", "SNP")]
    assert marked({r"re:\d+": "N"}, "第12号") == [("12", "N")]


WORDS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(" ".join)


@given(
    st.dictionaries(WORDS, st.sampled_from("OXY"), min_size=1, max_size=4),
    st.lists(st.sampled_from("abc"), min_size=8, max_size=8).map(" ".join),
    st.sets(st.tuples(st.integers(0, 5), st.integers(1, 3)), max_size=4),
)
def test_against_a_slow_reference(rules, text, places):
    spans = [Span(2 * first, 2 * (first + n) - 1, "M") for first, n in sorted(places)]
    matches = [
        Span(m.start(), m.start() + len(term), label)
        for term, label in rules.items()
        for m in re.finditer(f"(?={term})", text)
    ]
    winners = []
    for m in sorted(matches, key=lambda m: (m.start - m.end, m.start)):
        if all(m.end <= w.start or w.end <= m.start for w in winners):
            winners.append(m)

    def removes(w, s):
        if w.label == "O":
            return w.start <= s.start and s.end <= w.end
        return w.start < s.end and s.start < w.end

    expected = [s for s in spans if not any(removes(w, s) for w in winners)]
    expected += [w for w in winners if w.label != "O"]
    corpus = Corpus.of([Document(text, spans)])
    assert read_rules(rules).apply(corpus, corpus.spans).to_spans([text]) == sorted(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("term,label\nAda,PER\nBob,\n", "line 3: 'Bob' has no label"),
        ("term,label\nAda,0\n", "line 2: 'Ada' has a zero"),
        ("term,label\n\nre:(a,PER\n", "line 3: .* not a valid regular expression"),
        ("term,label,id\nre:a{1,2},PER,7\n", "line 2: .*Put quotes"),
    ],
)
def test_a_bad_rule_names_its_line(tmp_path, content, message):
    (tmp_path / "rules.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_rules(tmp_path / "rules.csv")


def test_doubtful_rules_are_reported(caplog):
    assert marked([("Ada", "PER"), ("Ada", "O"), (r"rs\d+", "SNP")], "Ada rs1") == [("Ada", "PER")]
    assert "PER on line 1 and O on line 2" in caplog.text and r"write re:rs\d+" in caplog.text


def test_rules_from_a_workbook(tmp_path):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("python_calamine")
    pytest.importorskip("openpyxl")
    frame = pandas.DataFrame({"id": [7157, None], "term": ["p53", "x"], "label": ["GENE", "O"]})
    frame.to_excel(tmp_path / "rules.xlsx", index=False)
    for rules in (read_rules(frame), read_rules(tmp_path / "rules.xlsx")):
        assert rules.state() == {
            "terms": ["p53", "x"],
            "labels": ["GENE", "O"],
            "concepts": ["7157", ""],
        }


def test_rules_and_thresholds_ship_with_a_model(cli, folder, model):
    Path("rules.csv").write_text("widget,ORG\nLeeds,PER\n")
    cli("adjust", "model", "--rules", "rules.csv", "--threshold", "1", "-o", "shipped")
    Path("rules.csv").unlink()
    shipped = pickle.loads(pickle.dumps(vermeil.load("shipped")))
    assert [(span.text, span.label) for span in shipped(TEXT)] == [
        ("Leeds", "PER"),
        ("widget", "ORG"),
    ]
    assert vermeil.tag("model:shipped", "notes.txt")[0].spans == tuple(shipped(TEXT))
    assert [s.text for s in vermeil.adjust(shipped, rules={"Leeds": "O"})(TEXT)] == ["widget"]
    assert len(shipped(TEXT)) == 2


def test_changed_rules_redo_a_shard(folder):
    for label in ("ORG", "PER"):
        vermeil.tag("model", "notes.txt", "out/", rules={"widget": label}, jobs=1)
        assert Span(24, 30, label) in vermeil.read("out")[0].spans


def test_a_threshold_gives_what_the_curve_promised(cli, folder, model):
    gold = SAMPLE / "test.jsonl"
    curves = vermeil.evaluate(gold, vermeil.tag(model, gold, threshold=0.05)).curves
    assert curves["PER"].recall[0] > curves["PER"].recall[-1]
    cli("tag", "model", gold, "--threshold", "0.9", "--threshold", "per=0.55", "-o", "out.jsonl")
    labels = vermeil.evaluate(gold, "out.jsonl").labels
    for label, threshold in (("PER", 0.55), ("LOC", 0.9)):
        [point] = [p for p in curves[label].to_json() if p["threshold"] == threshold]
        assert (labels[label].precision, labels[label].recall) == (
            point["precision"],
            point["recall"],
        )
    assert len(vermeil.tag(model, gold, threshold=0).spans) > len(vermeil.tag(model, gold).spans)


@pytest.mark.parametrize("typed", ["70", "PER=high", "GENE=0.5", "nan"])
def test_a_bad_threshold_is_refused(cli, folder, typed):
    cli("tag", "model", "notes.txt", "--threshold", typed, status=2)


def test_a_ready_made_member_tags(cli, folder):
    Path("terms.csv").write_text("term,label,id\nLeeds,LOC,Q39121\nwidget,THING,\n")
    spans = json.loads(cli("tag", "gazetteer:terms.csv", "notes.txt").out)["spans"]
    assert spans[0] == {"start": 13, "end": 18, "label": "LOC", "concept": "Q39121"}
    ruled = vermeil.tag("gazetteer:terms.csv", "notes.txt", rules={"widget": "O", "trial": "T"})[0]
    assert [span.text for span in ruled.spans] == ["Leeds", "trial"]
    assert ruled.asked[0].labels == ("LOC", "T", "THING")
    assert vermeil.tag("barrier[label=NP]", "notes.txt").labels == ["NP"]
    assert "gazetteer:terms.csv" in cli("tag", "terms.csv", "notes.txt", status=1).err
    assert "trained" in cli("tag", "crf", "notes.txt", status=2).err
    cli("tag", "gazetteer:terms.csv", "notes.txt", "-o", "terms.csv", status=1)
    with pytest.raises(UsageError, match="no score"):
        vermeil.tag("gazetteer:terms.csv", "notes.txt", threshold=0.5)
