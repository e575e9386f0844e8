import pytest

import vermeil
from tests.reports.pages import SAMPLE, parsed, rows, table, texts, tiles
from tests.scoring.reference import layer
from vermeil import Region
from vermeil.merging import merge_layers
from vermeil.reports import merge


def test_merge_shows_annotators_and_disputes_with_what_each_was_asked(tmp_path):
    layers = [
        layer("[Ada|PER] left [Leeds|LOC].", "[Rome|LOC] fell.", name="a"),
        layer("[Ada|PER] left [Leeds|LOC].", "[Rome|LOC] fell.", name="b"),
        layer("[Ada|PER] left Leeds.", "[Rome|LOC] fell.", name="c"),
        layer("[Ada|PER] left Leeds.", "Rome fell.", name="d", asked=[Region(labels=["PER"])]),
    ]
    merge.write_report(merge_layers(layers, "vote"), tmp_path / "page.html")
    page = parsed(tmp_path / "page.html")
    assert tiles(page)["Spans kept"] == "3"
    assert [(row[0], row[3]) for row in table(page, "The busiest")] == list(
        zip("abcd", "3321", strict=True)
    )
    assert rows(page) == [("merged, a, b", ["PER", "LOC"]), ("c", ["PER"]), ("d", ["PER"])]
    assert texts(page, "who")[-1] == "d only PER"


def test_merge_of_nothing_found(tmp_path):
    merge.write_report(
        merge_layers([layer("Rain.", name=n) for n in "ab"], "vote"), tmp_path / "page.html"
    )
    assert tiles(parsed(tmp_path / "page.html"))["Spans kept"] == "0"


@pytest.mark.slow
def test_audit_shows_a_planted_error_beside_its_fix(tmp_path):
    planted = layer("[Faraday|PER] lived in [London|PER] for years.")
    result = vermeil.audit(
        [SAMPLE / "gold.jsonl", SAMPLE / "test.jsonl", planted], report=tmp_path / "page.html"
    )
    page = parsed(tmp_path / "page.html")
    assert tiles(page)["Suspects"] == str(len(result.findings))
    shown = [
        rows(own) for own in page.find_class("passage") if "Faraday lived" in own.text_content()
    ]
    assert [("annotated", ["PER", "PER"]), ("suggested", ["PER", "LOC"])] in shown
    assert "The likeliest first" in result._repr_html_()


@pytest.mark.slow
def test_silver_shows_the_figures_that_it_measured(tmp_path):
    result = vermeil.silver(SAMPLE / "raw.jsonl", tmp_path, gold=SAMPLE / "gold.jsonl", jobs=1)
    page = parsed(tmp_path / "report.html")
    assert tiles(page)["F1 with silver"] == f"{100 * result.estimate.student.f1:.1f}"
    assert tiles(page)["F1 from gold alone"] == f"{100 * result.estimate.baseline.f1:.1f}"
    names = [member.name for member in result.members]
    assert [row[0] for row in table(page, "What each member contributed")] == names
    assert {"The most disputed sentences", "Examples"} <= set(page.xpath("//h2/text()"))
    assert "Silver standard" in result._repr_html_()


@pytest.mark.slow
def test_silver_from_one_ready_made_member_has_no_estimate(tmp_path):
    gold = SAMPLE / "gold.jsonl"
    vermeil.silver(vermeil.read(gold).unannotated(), tmp_path, members=[f"file:{gold}"], jobs=1)
    page = parsed(tmp_path / "report.html")
    assert list(tiles(page)) == ["Silver spans"]
    assert "nothing here shows how often it is right" in texts(page, "verdict")[0]
