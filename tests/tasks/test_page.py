"""The task page in Chromium: on its own, and inside a real Turkle."""

import json
from pathlib import Path

import pytest

import vermeil
from tests.browser import PHONE, browser, open_page  # noqa: F401
from tests.tasks import servers
from tests.tasks.batches import annotated, dispute, found, write_lines
from tests.tasks.people import turkle_user, upload

TEXT = "😀 Ada  King met Bob in New York."
TRICKY = (
    "=1 \"Ada\" 'said' <b>Bob</b> </script><img src=x onerror=alert(1)> ${x} ${after} &amp; 5%25\r\n"
    "😀 to Zoë  King"
)


@pytest.fixture
def preview(cli, open_page):  # noqa: F811
    def opened(line, *options, **context):
        write_lines("in.jsonl", [line])
        cli("tasks", "export", "in.jsonl", "--to", "turkle", *options, "-o", "b")
        return open_page("b/preview.html", **context)

    return opened


def word(page, text):
    return page.locator("#text").get_by_role("button", name=text, exact=True)


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, first, last):
    page.mouse.move(*middle(first))
    page.mouse.down()
    page.mouse.move(*middle(last), steps=3)
    page.mouse.up()


def answer(page, text=TEXT):
    return [(text[a:b], label) for a, b, label in json.loads(page.locator("#spans").input_value())]


@pytest.mark.slow
def test_the_mouse_marks_and_unmarks_and_none_must_be_said(preview):
    page = preview({"text": TEXT}, "--label", "PER")
    submit, none = page.locator("#submitButton"), page.get_by_label("None here")
    assert submit.is_disabled()
    drag(page, word(page, "King"), word(page, "Ada"))
    word(page, "Bob").click()
    assert answer(page) == [("Ada  King", "PER"), ("Bob", "PER")] and submit.is_enabled()
    word(page, "King").click()
    word(page, "Bob").click()
    assert answer(page) == [] and submit.is_disabled()
    word(page, "New").click()
    word(page, "York").click(modifiers=["Shift"])
    assert answer(page) == [("New York", "PER")]
    none.check()
    assert answer(page) == [] and submit.is_enabled()
    word(page, "Bob").click()
    assert not none.is_checked()
    assert page.requested == [page.url]


@pytest.mark.slow
def test_the_keyboard_is_enough(preview):
    page = preview({"text": TEXT}, "--label", "PER", "--label", "LOC", "--all-labels")
    keys = (
        "ArrowRight Shift+ArrowRight Shift+ArrowRight Shift+ArrowLeft ArrowRight ArrowRight Space"
    )
    for key in f"{keys} 2 End ArrowLeft Shift+ArrowLeft".split():
        page.keyboard.press(key)
    assert answer(page) == [("Ada  King", "PER"), ("Bob", "PER"), ("New York", "LOC")]
    page.keyboard.press("n")
    assert answer(page) == [] and page.get_by_label("None here").is_checked()


@pytest.mark.slow
def test_a_finger_is_enough_and_the_page_fits_a_phone(preview):
    text = f"{TEXT[:-1]} http://example.com/{'x' * 120}"
    page = preview({"text": text}, "--label", "PER", **PHONE, has_touch=True, is_mobile=True)
    screen = page.context.new_cdp_session(page)
    (left, y), (right, _) = middle(word(page, "Ada")), middle(word(page, "King"))
    for kind, x in [("touchStart", left), ("touchMove", (left + right) / 2), ("touchMove", right)]:
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    word(page, "New").tap()
    page.get_by_title("Add the next word to New").tap()
    page.get_by_title("Remove New York").wait_for()
    assert answer(page, text) == [("Ada  King", "PER"), ("New York", "PER")]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


@pytest.mark.slow
def test_neighbouring_taps_join_and_none_can_be_taken_back(preview):
    page = preview({"text": TEXT}, "--label", "PER", **PHONE, has_touch=True, is_mobile=True)
    for text in ("York", "New", "Ada", "King"):
        word(page, text).tap()
    page.get_by_title("Split the last word off Ada").tap()
    marked = [("Ada", "PER"), ("King", "PER"), ("New York", "PER")]
    assert answer(page) == marked
    for take_back in (page.get_by_label("None here"), page.get_by_role("button", name="Undo")):
        page.get_by_label("None here").tap()
        assert answer(page) == []
        take_back.tap()
        assert answer(page) == marked and not page.get_by_label("None here").is_checked()


@pytest.mark.slow
def test_a_retweet_runs_right_to_left_and_the_preview_says_that_it_sends_nothing(preview):
    page = preview({"text": "RT @somebody: שלום לכולם"}, "--label", "PER")
    assert middle(word(page, "RT"))[0] > middle(word(page, "שלום"))[0]
    page.get_by_label("None here").check()
    page.keyboard.press("Enter")
    assert "This is a preview" in page.locator("#status").text_content()


@pytest.mark.slow
def test_an_adjudicator_starts_from_the_merge_and_can_take_any_answer(preview):
    page = preview(dispute(TEXT, ann=["Ada  King", "Bob"], cy=[], bob=["Bo"]))
    assert answer(page) == [("Bo", "PER")]
    page.get_by_role("button", name="ann:").click()
    assert answer(page) == [("Ada  King", "PER"), ("Bob", "PER")]
    page.get_by_role("button", name="cy:").click()
    assert answer(page) == [] and page.get_by_label("None here").is_checked()


@servers.needs("turkle")
def test_awkward_text_goes_through_turkle_as_text(cli, turkle, browser):  # noqa: F811
    write_lines("raw.jsonl", [{"id": "a", "text": TRICKY}, {"id": "b", "text": "It rained."}])
    vermeil.write([annotated("Eve wrote ${text} <i>here</i>.", PER=["Eve"])], "gold.jsonl")
    Path("how.txt").write_text("Never mark ${task} or </main>.")
    cli(
        *("tasks", "export", "raw.jsonl", "--to", "turkle", "--documents"),
        *("--gold", "gold.jsonl", "--instructions", "how.txt", "-o", "b"),
    )
    owner = turkle_user(turkle, "owner")
    batch = upload(owner, Path("b/tasks.csv"), 2)

    def imported():
        Path("results.csv").write_bytes(owner.get(f"/api/batches/{batch}/results/").content)
        return cli(
            "tasks", "import", "results.csv", "--batch", "b", "-o", "out.jsonl", "--json"
        ).json

    assert imported()["unfinished"] == 2
    for name, screen in (("ann", {}), ("bob", PHONE)):
        with servers.page_for(browser, turkle_user(turkle, name), **screen) as page:
            page.goto(f"/batch/{batch}/accept_next_task/")
            task = page.frame_locator("#task_assignment_iframe")
            word(task, "Ada").click()
            assert task.locator("#text").text_content() == TRICKY
            assert task.locator("#task img, #task b, #task i").count() == 0
            assert "Never mark ${task} or </main>." in task.locator("details").inner_text()
            assert "Eve wrote ${text} <i>here</i>." in task.locator("details").inner_text()
            drag(page, word(task, "Zoë"), word(task, "King"))
            page.keyboard.press("Enter")
            word(task, "rained").wait_for()
            if screen:
                task.get_by_label("None here").check()
                task.locator("#submitButton").click()
            else:
                task.locator("h1").click()  # The focus leaves the words.
                page.keyboard.press("n")
                page.keyboard.press("Enter")
            page.wait_for_url(f"{turkle}/")

    assert imported()["finished"] == 2
    marks = [("Ada", "PER"), ("Zoë  King", "PER")]
    assert found("out.jsonl") == {"ann": marks, "bob": marks}
