"""The pages as a reader gets them."""

import re
import shlex

import pytest

import vermeil
from tests.browser import DARK, PHONE, browser, open_page  # noqa: F401
from tests.reports.pages import MARKUP, SAMPLE
from tests.scoring.reference import layer
from tests.test_docs import options_by_command
from vermeil import Corpus, Document, Span
from vermeil.reports import blocks, preempt, select
from vermeil.reports.page import Page

pytestmark = pytest.mark.slow

RAW, GOLD, TEST = (SAMPLE / f"{name}.jsonl" for name in ("raw", "gold", "test"))
PAGES = ("view", "evaluate", "agree", "merge", "audit", "preempt", "select", "report")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    layers = [TEST]
    for size in (35, 12):
        vermeil.train(vermeil.read(GOLD)[:size], output=folder / f"model{size}")
        layers.append(folder / f"found{size}.jsonl")
        vermeil.tag(folder / f"model{size}", TEST, output=layers[-1], jobs=1)
    vermeil.view(layers, folder / "view.html")
    vermeil.evaluate(*layers, report=folder / "evaluate.html")
    vermeil.agree(layers, report=folder / "agree.html")
    vermeil.merge(layers, report=folder / "merge.html")
    vermeil.audit([GOLD, TEST], report=folder / "audit.html")
    preempt.write_report(vermeil.preempt(RAW, gold=GOLD, jobs=1), folder / "preempt.html")
    select.write_report(vermeil.select(RAW, gold=GOLD, budget=500, jobs=1), folder / "select.html")
    vermeil.silver(RAW, folder, gold=GOLD, test=TEST, jobs=1)
    return folder


@pytest.fixture
def show(open_page, tmp_path):  # noqa: F811
    def shown(*layers):
        vermeil.view(layers, tmp_path / "page.html")
        return open_page(tmp_path / "page.html")

    return shown


def brightness(page, selector, style):
    colour = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{style}")
    return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3


@pytest.mark.parametrize("name", PAGES)
def test_works_offline_in_light_and_dark_and_fits_a_phone(open_page, pages, name):  # noqa: F811
    page = open_page(pages / f"{name}.html", offline=True, **PHONE)
    assert len(page.requested) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
    ink = [("h1", "color"), *[("svg text", "fill")] * (name != "view")]
    assert brightness(page, ".vermeil", "backgroundColor") > 230
    assert all(brightness(page, *own) < 120 for own in ink)
    page.emulate_media(**DARK)
    assert brightness(page, ".vermeil", "backgroundColor") < 40
    assert all(brightness(page, *own) > 150 for own in ink)


def test_filters_by_label_disagreement_and_text(show):
    page = show(
        layer("[Ada|PER] left [Leeds|LOC].", "[Rome|LOC] fell.", "[Byron|PER] wrote."),
        layer("[Ada|PER] left Leeds.", "[Rome|LOC] fell.", "Byron wrote."),
    )

    def visible():
        return page.locator(".passage:visible .row:first-child .text").all_text_contents()

    assert len(visible()) == 3
    page.get_by_label("Only disagreements").check()
    assert visible() == ["Ada left Leeds.", "Byron wrote."]
    page.get_by_label("Label").select_option(label="PER")
    assert visible() == ["Byron wrote."]
    page.get_by_label("Only disagreements").uncheck()
    page.get_by_label("Find text").fill("ada LEFT")
    assert visible() == ["Ada left Leeds."]
    assert page.locator("output").text_content() == "1 of 3 sentences"
    assert page.locator(".group:visible").count() == 1


def test_rows_line_up_and_overlapping_spans_have_their_own_lines(show):
    page = show(
        layer("[The|A_VERY_LONG_LABEL] [[Leeds|LOC] United|ORG] fans sang in [Rome|LOC]"),
        layer("The Leeds United fans sang in [Rome|LOC]"),
    )
    upper, lower = (mark.bounding_box() for mark in page.locator("mark", has_text="Rome").all())
    assert upper["x"] == pytest.approx(lower["x"], abs=1)
    boxes = [mark.bounding_box() for mark in page.locator("mark", has_text="Leeds").all()]
    outer, inner = (box["y"] + box["height"] for box in boxes)
    assert outer - inner > 10
    assert outer < lower["y"]


def test_right_to_left_text_runs_from_the_right(show):
    page = show(layer("@user زار [نجيب|PER] مدينة [القاهرة|LOC] أمس"))
    first, second = (mark.bounding_box() for mark in page.locator("mark").all())
    line = page.locator(".text").bounding_box()
    assert line["x"] + line["width"] / 2 < second["x"] < first["x"]


def test_markup_in_a_corpus_is_shown_and_never_run(show):
    page = show(Corpus.of([Document(MARKUP, [Span(3, 30, MARKUP)], MARKUP)], MARKUP))
    assert page.locator(".text").all_text_contents() == [MARKUP]
    assert page.locator("option").all_text_contents() == ["All labels", MARKUP]
    assert page.locator("img").count() == 0


def test_a_notebook_fragment_styles_only_itself(open_page, tmp_path):  # noqa: F811
    fragment = layer("[Ada|PER] left.")._repr_html_()
    (tmp_path / "host.html").write_text(f"<mark id=host>outside</mark>{fragment}", "utf-8")
    page = open_page(tmp_path / "host.html")
    borders = page.locator("mark").evaluate_all(
        "all => all.map(e => getComputedStyle(e).borderBottomWidth)"
    )
    assert borders == ["0px", "2px"]


def visible_text(page):
    return page.locator(".passage:visible .row:first-child .text").all_text_contents()


def test_a_filter_survives_back_and_its_address_can_be_shared(show, open_page):  # noqa: F811
    page = show(layer("[Ada|PER] left. [Rome|LOC] fell.", "[Byron|PER] wrote."))
    page.get_by_label("Label").select_option(label="LOC")
    page.get_by_label("Find text").fill("fell")
    address = page.url
    page.locator("h3 a:visible").click()
    page.get_by_text("All documents").wait_for()
    assert visible_text(page) == ["Ada left.", "Rome fell."]
    page.go_back()
    page.get_by_text("All documents").wait_for(state="hidden")
    for own in (page, open_page(address)):
        assert visible_text(own) == ["Rome fell."]
        assert own.get_by_label("Find text").input_value() == "fell"


@pytest.mark.parametrize(
    ("typed", "highlighted"),
    [
        ("breast cancer", "breast\ncancer"),
        ("crohn's", "Crohn’s"),
        ("Barré", "Barre\u0301"),
        ("rose. Title", "rose.Title"),
    ],
)
def test_search_finds_and_highlights_text_however_it_is_encoded(show, typed, highlighted):
    text = "😀 Her breast\ncancer, Crohn’s and Barre\u0301 rose.\n\nTitle here."
    page = show(Corpus.of([Document(text, [Span(6, 12, "D")]), Document("Other.", [])]))
    before = visible_text(page)
    page.get_by_label("Find text").fill(typed)
    assert "".join(page.locator(".hit").all_text_contents()) == highlighted
    assert "Other." not in visible_text(page)
    page.get_by_label("Find text").fill("")
    assert (visible_text(page), page.locator(".hit").count()) == (before, 0)


def test_a_merge_gives_the_total_of_disputes_and_the_rest(open_page, tmp_path):  # noqa: F811
    layers = [layer(*(f"{who} left {n}." for n in range(45))) for who in ("[Ada|PER]", "Ada")]
    vermeil.merge(layers, report=tmp_path / "merge.html")
    page = open_page(tmp_path / "merge.html")
    assert page.locator("output").text_content() == "30 of 45 sentences"
    assert "--most-disputes 45" in page.locator(".conclusion code").text_content()
    page.get_by_text("Show 15 more").click()
    assert len(visible_text(page)) == 45
    assert page.locator(".more").is_hidden()


def test_a_heading_sorts_its_table_and_the_total_stays_last(open_page, tmp_path):  # noqa: F811
    rows = [["b", 1200], ["c", "-"], ["a", 90], ["d", "-3.5"], ["Total", 0]]
    Page("", "", [blocks.table(["Name", "Count"], rows, total=True)]).write(tmp_path / "t.html")
    page = open_page(tmp_path / "t.html")
    for heading, order in (("Count", "dabc"), ("Count", "badc"), ("Name", "abcd")):
        page.get_by_role("button", name=heading).click()
        assert page.locator("td:first-child").all_text_contents() == [*order, "Total"]


@pytest.mark.parametrize("name", PAGES)
def test_opens_with_a_verdict_and_its_tables_scroll_on_a_phone(open_page, pages, name):  # noqa: F811
    page = open_page(pages / f"{name}.html", **PHONE)
    verdict = page.locator(".verdict")
    assert verdict.bounding_box()["y"] < 400
    assert len(re.findall(r"\.(?: |$)", verdict.text_content())) in (2, 3)
    _, command, *words = shlex.split(page.locator(".conclusion code").text_content())
    known = options_by_command()
    options = known.get(f"vermeil {command} {words[0]}") or known[f"vermeil {command}"]
    assert {word for word in words if word.startswith("-")} <= options
    terms = page.locator("dfn").all_text_contents()
    assert terms and len(terms) == len(set(terms))
    right_edges = page.locator("table:visible").evaluate_all(
        "all => all.map(t => (t.parentElement.scrollLeft = 1e6, t.getBoundingClientRect().right))"
    )
    assert all(edge <= PHONE["viewport"]["width"] for edge in right_edges)
