"""The frequent errors that `evaluate` lists, and the rules that it makes of them."""

from pathlib import Path

import vermeil
from vermeil import Corpus, Document, Span
from vermeil.taggers.rules.reading import read_rules

# Each row is a text, its gold label and its predicted label.
ROWS = [
    *[("Monday", None, "PER")] * 3,
    *[("New\nYork", "LOC", None), ("New York", "LOC", None)],
    *[("Ford", "ORG", "PER")] * 2,
    *[("Ada", "PER", "PER")] * 2,
    ("Ada", None, "PER"),
    ("=1+1", None, "ORG"),
]
GOLD, FOUND = (
    Corpus.of(
        Document(row[0], [Span(0, len(row[0]), row[side])] if row[side] else [], str(number))
        for number, row in enumerate(ROWS)
    )
    for side in (1, 2)
)


def test_errors_are_counted_by_phrase(cli):
    vermeil.write(GOLD, "gold.jsonl")
    vermeil.write(FOUND, "found.jsonl")
    result = cli("evaluate", "gold.jsonl", "found.jsonl", "--json").json
    assert result["false_phrases"][0] == {"text": "Monday", "label": "PER", "count": 3}
    assert result["missed_phrases"] == [{"text": "New York", "label": "LOC", "count": 2}]
    assert result["label_confusions"] == [{"gold": "ORG", "predicted": "PER", "count": 2}]
    assert result["curves"] == {}
    printed = cli("evaluate", "gold.jsonl", "found.jsonl", "--report", "page.html").out
    page = Path("page.html").read_text("utf-8")
    assert all(phrase in printed and phrase in page for phrase in ("Monday", "New York", "Ford"))
    assert "finds 33% of the 6 spans" in page
    assert "vermeil evaluate gold.jsonl found.jsonl --save-rules rules.csv" in page


def test_saved_rules_fix_what_they_promise(tmp_path):
    before = vermeil.evaluate(GOLD, FOUND, save_rules=tmp_path / "rules.csv").scores
    assert (tmp_path / "rules.csv").read_text("utf-8-sig").splitlines() == [
        "term,label,fixes,breaks",
        "Ford,ORG,4,0",
        "Monday,O,3,0",
        "New York,LOC,2,0",
        "'=1+1,O,1,0",
    ]
    fixed = FOUND.with_spans(read_rules(tmp_path / "rules.csv").apply(FOUND, FOUND.spans))
    after = vermeil.evaluate(GOLD, fixed).scores
    assert [s.gold + s.predicted - 2 * s.correct for s in (before, after)] == [11, 1]
