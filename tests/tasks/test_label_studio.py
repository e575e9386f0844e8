"""The loop against a real Label Studio, with people in a real browser."""

import json
import secrets
from pathlib import Path

import httpx
import pytest

import vermeil
from tests.browser import browser  # noqa: F401
from tests.tasks import servers
from tests.tasks.batches import annotated, dispute, found, item, marked, texts_of, write_lines
from tests.tasks.people import answer_all, invited, owner, submit, work_through
from tests.tasks.proxy import faulty_proxy
from vermeil import Document
from vermeil.workflows.tasks import server

pytestmark = servers.needs("label-studio")

AWKWARD = {
    "😀👩‍👩‍👧 Ada  Lovelace met <b>Bob</b> &amp; co.\r\nThen  🎉 Zoë left\r\n\r\nfor Cy.": [
        *("Ada  Lovelace", "Bob", "Zoë", "Cy")
    ],
    "  Mary\r\nShelley paid $text and ${x} to Percy": ["Mary\r\nShelley", "Percy"],
    "It rained.": [],
}


@pytest.fixture
def api(label_studio):
    headers = {"Authorization": f"Token {servers.TOKEN}"}
    with httpx.Client(
        base_url=label_studio, headers=headers, timeout=60, trust_env=False
    ) as client:
        yield client


def plain_batch(cli, count, *options):
    """A batch that no other test shares."""
    word = secrets.token_hex(4)
    write_lines("raw.jsonl", [{"id": f"{n}", "text": f"Ada saw {word} {n}."} for n in range(count)])
    cli(
        "tasks",
        "export",
        "raw.jsonl",
        "--to",
        "label-studio",
        "--label",
        "PER",
        *options,
        "-o",
        "b",
    )


def project_of(pushed):
    return int(pushed.json["projects"][0]["url"].split("/")[-2])


def on_server(api, project):
    query = {"project": project, "page_size": 1000, "fields": "all"}
    return api.get("/api/tasks/", params=query).json()["tasks"]


def test_spans_marked_in_the_browser_come_back_exactly(cli, label_studio, browser):  # noqa: F811
    truth = [annotated(text, f"d{n}", PER=names) for n, (text, names) in enumerate(AWKWARD.items())]
    vermeil.write([Document(doc.text, id=doc.id) for doc in truth], "raw.jsonl")
    Path("how.txt").write_text("We pay $5 for <i>names</i>.")
    cli(
        *("tasks", "export", "raw.jsonl", "--to", "label-studio", "--label", "PER"),
        *("--documents", "--instructions", "how.txt", "-o", "batch"),
    )
    url = cli("tasks", "push", "batch", "--json").json["projects"][0]["url"]
    for person in (owner(label_studio), invited(label_studio, "bob@example.com")):
        with servers.page_for(browser, person) as page:
            shown = work_through(page, url, len(AWKWARD), AWKWARD.get)
        assert "<b>Bob</b> &amp; co." in shown
        assert "We pay $5 for <i>names</i>." in shown.replace("\u2060", "")

    report = cli("tasks", "pull", "batch", "-o", "judgments.jsonl", "--json").json
    assert {w["name"]: w["tasks"] for w in report["workers"]} == {
        servers.OWNER: 3,
        "bob@example.com": 3,
    }
    assert (report["finished"], report["follow_up"], report["left_out"]) == (3, None, {})
    assert [doc.spans for doc in vermeil.read("judgments.jsonl")] == [d.spans for d in truth] * 2
    cli("merge", "judgments.jsonl", "-o", "merged.jsonl")
    merged = vermeil.read("merged.jsonl")
    assert [(d.id, d.text, d.spans) for d in merged] == [(d.id, d.text, d.spans) for d in truth]
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert servers.TOKEN.encode() not in written


def test_a_task_opens_with_its_suggestion(cli, label_studio, browser):  # noqa: F811
    text = "😀 Ada met Bob in Leeds."
    vermeil.write([annotated(text, "d", PER=["Ada"], LOC=["Leeds"])], "tagged.jsonl")
    cli(
        *("tasks", "export", "tagged.jsonl", "--to", "label-studio"),
        *("--all-labels", "--keep-spans", "--workers", "1", "-o", "batch"),
    )
    url = cli("tasks", "push", "batch", "--json").json["projects"][0]["url"]
    with servers.page_for(browser, owner(label_studio)) as page:
        work_through(page, url, 1, lambda text: ["Bob"])
    cli("tasks", "pull", "batch", "-o", "out.jsonl")
    assert list(vermeil.read("out.jsonl")[0].spans) == marked(
        text, PER=["Ada", "Bob"], LOC=["Leeds"]
    )


def test_an_adjudicator_chooses_one_of_the_answers(cli, label_studio, browser):  # noqa: F811
    text = "Ada Lovelace paid $text."
    write_lines("disputes.jsonl", [dispute(text, ann=["Ada Lovelace"], bob=["Ada"])])
    cli("tasks", "export", "disputes.jsonl", "--to", "label-studio", "-o", "batch")
    url = cli("tasks", "push", "batch", "--json").json["projects"][0]["url"]
    with servers.page_for(browser, owner(label_studio)) as page:
        page.goto(url)
        page.get_by_text("ann: [Ada Lovelace] paid").click()
        submit(page)
    cli("tasks", "pull", "batch", "-o", "settled.jsonl")
    assert found("settled.jsonl") == {servers.OWNER: [("Ada Lovelace", "PER")]}


@pytest.mark.parametrize(
    ("request_line", "fault"),
    [("POST /api/projects/ ", "hang up"), ("/import", "hang up"), ("/import", "502")],
)
def test_an_interrupted_push_makes_no_duplicates(
    cli, label_studio, api, monkeypatch, request_line, fault
):
    monkeypatch.setattr(server, "PAGE_SIZE", 3)
    plain_batch(cli, 7)
    projects = api.get("/api/projects/").json()["count"]
    with faulty_proxy(label_studio, request_line, fault) as address:
        assert "safe to repeat" in cli("tasks", "push", "b", "--url", address, status=1).err
    pushed = cli("tasks", "push", "b", "--json")
    assert pushed.json["projects"][0]["present"] == (3 if request_line == "/import" else 0)
    assert cli("tasks", "push", "b", "--json").json["projects"][0]["added"] == 0
    assert api.get("/api/projects/").json()["count"] == projects + 1
    assert sorted(t["data"]["text"] for t in on_server(api, project_of(pushed))) == texts_of("b")


def test_an_upload_that_arrives_late_is_cleared_up(cli, api):
    plain_batch(cli, 2)
    project = project_of(cli("tasks", "push", "b", "--json"))
    api.post(f"/api/projects/{project}/import", json=json.loads(Path("b/tasks.json").read_text()))
    late = max(task["id"] for task in on_server(api, project))
    api.post(f"/api/tasks/{late}/annotations/", json={"result": []})
    cli("tasks", "push", "b")
    remaining = on_server(api, project)
    assert len(remaining) == 2 and late in [task["id"] for task in remaining]


def test_a_pull_reads_every_page_and_agrees_with_the_export(cli, api, monkeypatch):
    monkeypatch.setattr(server, "PAGE_SIZE", 2)
    plain_batch(cli, 5, "--workers", "1")
    assert "push" in cli("tasks", "pull", "b", status=1).err
    project = project_of(cli("tasks", "push", "b", "--json"))
    ids = sorted(task["id"] for task in on_server(api, project))
    api.post(f"/api/tasks/{ids[0]}/drafts", json={"result": [item(0, 3, "PER")]}).raise_for_status()
    answers = [
        {"result": [], "was_cancelled": True},
        {"result": [item(0, 300, "PER")]},
        {"result": []},
        {"result": [item(0, 3, "PER")]},
    ]
    for task, answer in zip(ids[1:], answers, strict=True):
        api.post(f"/api/tasks/{task}/annotations/", json=answer).raise_for_status()

    progress = cli("tasks", "pull", "b", "--json").json
    assert (progress["finished"], progress["unfinished"], progress["files"]) == (2, 3, [])
    assert not Path("b-follow-up").exists()
    assert "does not fit" in cli("tasks", "pull", "b", "-o", "pulled.jsonl").err
    Path("export.json").write_bytes(
        api.get(f"/api/projects/{project}/export?exportType=JSON").content
    )
    cli("tasks", "import", "export.json", "--batch", "b", "-o", "imported.jsonl")
    for name in ("pulled.jsonl", "imported.jsonl"):
        lines = [(doc.id, doc.spans and len(doc.spans)) for doc in vermeil.read(name)]
        assert lines == [("1", None), ("3", ()), ("4", 1)]


def served_to(person, project, result):
    return answer_all(person, project, lambda text: result)


def test_the_server_hands_out_the_overlap_and_then_the_follow_up(cli, label_studio, api):
    plain_batch(cli, 5, "--overlap", "40%")
    project = project_of(cli("tasks", "push", "b", "--json"))
    second, third = (invited(label_studio, f"{name}@example.com") for name in ("cy", "di"))
    assert len(served_to(api, project, [item(0, 3, "PER")])) == 5
    shared = served_to(second, project, [])
    assert len(shared) == 2
    assert served_to(third, project, []) == []

    assert cli("tasks", "pull", "b", "-o", "out.jsonl", "--json").json["disputed"] == 2
    pushed = cli("tasks", "push", "b-follow-up", "--json")
    assert (project_of(pushed), pushed.json["projects"][0]["reopened"]) == (project, 2)
    assert cli("tasks", "push", "b-follow-up", "--json").json["projects"][0]["reopened"] == 0
    assert served_to(second, project, []) == []
    assert sorted(served_to(third, project, [item(0, 3, "PER")])) == sorted(shared)
    assert cli("tasks", "pull", "b-follow-up", "--json").json["judgments"] == 2
    report = cli("tasks", "pull", "b", "-o", "out.jsonl", "--json").json
    assert (report["judgments"], report["finished"], report["follow_up"]) == (9, 5, None)


def test_a_personal_token_works_and_a_wrong_one_is_never_shown(cli, api, monkeypatch):
    plain_batch(cli, 1)
    personal = api.post("/api/token/").json()["token"]
    for wrong in ("not-the-token", personal[:-4] + "AAAA"):
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", wrong)
        failed = cli("tasks", "push", "b", status=1)
        assert "refused the token" in failed.err and wrong not in failed.err + failed.out
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal + "\n")
    assert cli("tasks", "push", "b", "--json").json["projects"][0]["added"] == 1
