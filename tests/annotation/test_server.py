"""The annotation server over real HTTP on loopback."""

import json
import signal
from urllib.parse import urlsplit

import httpx
import pytest

from tests.annotation.folders import (
    STORY,
    command,
    lines_of,
    open_loop,
    post,
    send_answer,
    serving,
)
from vermeil.workflows.annotation.server import is_own_host


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(open_loop(tmp_path_factory.mktemp("work"))) as address:
        yield address


def test_only_the_page_itself_can_read_or_write(url):
    parts = urlsplit(url)
    root = f"http://{parts.netloc}"
    with httpx.Client(trust_env=False) as client:
        page = client.get(url)
        assert page.status_code == 200 and "'self'" in page.headers["content-security-policy"]
        for path in ("/", "/page.js", "/wrong/", "/é/", parts.path[:-2] + "/"):
            assert client.get(root + path).status_code == 403
        for name in ("%2e%2e/server.py", "api/current"):
            assert client.get(url + name).status_code == 404
        assert client.post(f"{url}api/current", content="{}").status_code == 415
        for headers, status in [
            ({"Origin": root}, 200),
            ({"Origin": "http://other.example"}, 403),
            ({"Origin": "null"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Host": f"other.example:{parts.port}"}, 403),
        ]:
            assert client.post(f"{url}api/status", json={}, headers=headers).status_code == status


def test_sharing_accepts_addresses_but_no_foreign_name():
    assert is_own_host("192.0.2.1:80", "0.0.0.0") and is_own_host("localhost:9", "127.0.0.1")
    assert not is_own_host("192.0.2.1:80", "127.0.0.1")
    assert not any(is_own_host(name, "0.0.0.0") for name in ("other.example", "", "[x"))


def test_a_repeated_request_is_harmless_and_a_stale_one_is_refused(url):
    item = post(url, "current").json()
    assert post(url, "current").json() == item
    first, again = (send_answer(url, item, [[0, 2, "PER"]]).json() for _ in "12")
    assert first == again
    stale = send_answer(url, item, [])
    assert stale.status_code == 409 and "another tab" in stale.text
    assert post(url, "item", id=item["id"]).json()["spans"] == [[0, 2, "PER"]]


def test_malformed_requests_are_refused(url):
    item = post(url, "current").json()
    for fields in ({"id": 99}, {"labels": ["X"]}, {"annotator": "other"}, {"revision": None}):
        assert send_answer(url, item, [], **fields).status_code == 400
    assert post(url, "add_label", label="a\nb").status_code == 400
    assert post(url, "search", query="x" * 2**20).status_code == 413
    assert post(url, "current").json() == item


def test_a_port_in_use_is_explained(url, cli):
    failed = cli("annotate", "raw.txt", "--port", urlsplit(url).port, "-o", "w", status=1)
    assert "Give another --port" in failed.err


@pytest.mark.slow
def test_a_killed_server_loses_no_answer_and_the_command_resumes(tmp_path):
    (tmp_path / "raw.txt").write_text(STORY)
    arguments = tmp_path / "raw.txt", "--label", "PER", "--json", "-o", tmp_path / "work"
    with command(*arguments) as (_, first_url):
        for _ in range(2):
            item = post(first_url, "current").json()
            send_answer(first_url, item, [[0, 2, "PER"]]).raise_for_status()
    with command(*arguments) as (process, url):
        assert urlsplit(url).path != urlsplit(first_url).path
        assert post(url, "history").json()["total"] == 2
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert json.loads(out)["labels"] == {"PER": 2} and not err
    assert len(lines_of(tmp_path / "work/gold.jsonl")[0]["spans"]) == 2
    assert (tmp_path / "work/model/model.json").exists()
