"""The annotation page in Chromium, against a real server."""

from urllib.parse import urlsplit

import pytest

from tests.annotation.folders import STORY, command, lines_of, marked_in, open_loop, serving
from tests.annotation.test_review import write_disputes
from tests.browser import DARK, PHONE, browser, open_page  # noqa: F401
from tests.tasks.test_page import drag, word
from vermeil.workflows.annotation import ReviewSession

pytestmark = pytest.mark.slow


def settled(page):
    page.wait_for_selector("#work[aria-busy=false]", state="attached")
    return page


def press(page, keys):
    for key in keys.split():
        settled(page).keyboard.press(key)
    settled(page)


def click(page, name):
    page.get_by_role("button", name=name).first.click()
    settled(page)


def marks(page):
    return page.locator("#marked li > span").all_text_contents()


def find(page, query):
    click(page, "Search")
    page.get_by_label("Search the raw text").fill(query)
    page.keyboard.press("Enter")
    page.locator("#hits button", has_text=query).click()
    settled(page)


def test_the_keyboard_marks_relabels_flags_skips_and_undoes(tmp_path, open_page):  # noqa: F811
    with serving(open_loop(tmp_path, ["Ada King left anti-Leeds fans."])) as url:
        page = open_page(url)
        press(page, "Shift+ArrowRight n")
        assert marks(page) == []
        press(page, "u ArrowUp 2 ArrowUp 1 2 l End" + " ArrowLeft" * 5 + " Shift+ArrowLeft" * 4)
        assert marks(page) == ["Ada King", "Leeds"]
        press(page, "s")
        page.get_by_text("Nothing is left").wait_for()
        press(page, "u")
        assert marks(page) == ["Ada King", "Leeds"]
        press(page, "f Enter")
        assert all(address.startswith((url, "data:")) for address in page.requested)
    assert marked_in(tmp_path / "gold.jsonl") == [("Ada King", "PER"), ("Leeds", "LOC")]
    assert lines_of(tmp_path / "gold.jsonl")[0]["flagged"]


def test_search_history_and_a_new_label_by_mouse(tmp_path, open_page):  # noqa: F811
    with serving(open_loop(tmp_path)) as url:
        page = settled(open_page(url))
        query = "Acme" if "Acme" not in page.locator("#text").text_content() else "Leeds"
        find(page, query)
        drag(page, page.locator("#text .word").first, page.locator("#text .word").nth(1))
        [first] = marks(page)
        click(page, "Accept")
        click(page, "History")
        page.locator("#answers button", has_text=query).click()
        settled(page).get_by_label(f"Label of {first}").select_option("LOC")
        click(page, "Accept")
        click(page, "Add a label")
        page.get_by_label("The new label").fill("ORG")
        page.keyboard.press("Enter")
        click(page, "Progress")
        click(page, "Revisit 1 sentence for ORG")
        assert page.locator("#labels bdi").all_text_contents() == ["ORG"]
        word(page, query).click()
        click(page, "Accept")
        assert "vermeil silver" in page.locator("#next-step").text_content()
    assert set(marked_in(tmp_path / "gold.jsonl")) == {(first, "LOC"), (query, "ORG")}


def test_scripts_and_markup_stay_text_and_keep_their_offsets_on_a_phone(tmp_path, open_page):  # noqa: F811
    tag = "<img src=x onerror=alert(1)>"
    texts = [
        "RT @someone: 👨‍👩‍👧 זה דוד בן גוריון שדיבר",
        "😀我住在北京市",
        f"Bob {tag} {'x' * 150}",
    ]
    taps = {"RT": ["דוד", "בן"], "😀我": ["北", "京"], "Bo": ["Bob"]}
    with serving(
        open_loop(tmp_path, texts, labels=[tag, "B"]), guidelines=tag, asks_name=True
    ) as url:
        page = open_page(url, **PHONE, **DARK, has_touch=True, is_mobile=True)
        page.get_by_label("Your name, as").fill(tag)
        page.keyboard.press("Enter")
        page.locator("#text .word").first.wait_for()
        for _ in texts:
            start = page.locator("#text").text_content()[:2]
            assert page.locator("#text").get_attribute("dir") == ("rtl" if start == "RT" else "ltr")
            for own in taps[start]:
                word(page, own).tap()
            assert page.evaluate("document.documentElement.scrollWidth") == 375
            page.locator("#accept").tap()
            settled(page).wait_for_timeout(600)  # A quicker tap would be half of a double one.
        click(page, "History")
        page.locator("#answers button").nth(2).wait_for()
        assert page.locator("img").count() == 0
    assert marked_in(tmp_path / "gold.jsonl") == [("Bob", tag), ("דוד בן", tag), ("北京", tag)]
    assert {line["annotator"] for line in lines_of(tmp_path / "gold.jsonl")} == {tag}


def test_a_second_tab_is_told_and_keeps_its_marks(tmp_path, open_page):  # noqa: F811
    with serving(open_loop(tmp_path, ["Bob left York."])) as url:
        one, other = settled(open_page(url)), settled(open_page(url))
        press(one, "Space Enter")
        word(other, "York").click()
        press(other, "Enter")
        assert "another tab" in other.locator("#problem").text_content()
        assert marks(other) == ["Bob"]
        press(other, "u Enter")
    assert marked_in(tmp_path / "gold.jsonl") == [("York", "PER")]


def test_marks_outlast_a_lost_connection_and_a_restart(tmp_path, open_page):  # noqa: F811
    (tmp_path / "raw.txt").write_text(STORY)
    (tmp_path / "how.txt").write_text("Mark people.")
    arguments = [tmp_path / "raw.txt", "--label", "PER", "--guidelines", tmp_path / "how.txt"]
    arguments += ["-o", tmp_path / "work"]
    with command(*arguments) as (_, url):
        page = open_page(url)
        press(page, "Space")
    mine = marks(page)
    press(page, "Enter")
    assert "cannot be reached" in page.locator("#problem").text_content()
    with command(*arguments, port=urlsplit(url).port) as (_, url):
        press(page, "Enter")
        assert "out of date" in page.locator("#problem").text_content()
        page.goto(url)
        assert marks(settled(page)) == mine != []
        assert page.locator("#guidelines").text_content() == "Mark people."


def test_a_reviewer_takes_one_annotators_answer(cli, open_page):  # noqa: F811
    write_disputes(cli)
    with serving(ReviewSession("merged.jsonl", "work", "disputes.jsonl")) as url:
        page = settled(open_page(url))
        for _ in range(2):
            click(page, "bob:")
            press(page, "Enter")
        page.get_by_text("2 of 2 sentences").wait_for()
    assert marked_in("work/corrected.jsonl") == [("Ada King", "PER"), ("Leeds", "PER")]
