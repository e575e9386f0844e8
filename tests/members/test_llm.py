"""The llm member against a scripted server on loopback."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.members.tiny import GOLD, NO_GOLD, found
from vermeil import Corpus, Document, Region, Span, UsageError, VermeilError
from vermeil.members import chat, learns, member_from, run_member

KEY = "sk-not-a-real-key"
ADA = Corpus.of(["Ada left Leeds."])


def saying(content, finish="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish}]}


def listing(*spans):
    return json.dumps({"spans": [{"text": text, "label": label} for text, label in spans]})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(
            {**body, "path": self.path, "key": self.headers["Authorization"]}
        )
        if reply := self.server.script(body):
            self.send(*reply)

    def send(self, status, body, headers=()):
        with suppress(ConnectionError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            for chunk in [json.dumps(body).encode()] if isinstance(body, dict) else body:
                self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(chat, "FIRST_WAIT", 0.001)
    monkeypatch.setenv("VERMEIL_LLM_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.models, own.requests = ["only"], []
        own.script = lambda body: saying(listing(("Ada", "PER")))
        own.url = f"http://127.0.0.1:{own.server_port}"
        own.run = lambda text=ADA, options="", gold=GOLD, store=None: run_member(
            member_from(f"llm[{options}]:{own.url}/v1"), text, gold, store
        )
        threading.Thread(target=own.serve_forever, args=[0.005], daemon=True).start()
        yield own
        own.shutdown()


def test_the_prompt_holds_gold_examples_and_guidelines(server, tmp_path):
    (tmp_path / "guide.md").write_text("Mark {pets} as PER.")
    partial = Document("Alan was not asked about.", [], asked=[Region(labels=["LOC"])])
    gold = Corpus.of([partial, Document("Nobody came.", []), *GOLD])
    layer = server.run(options=f"examples=3,guide={tmp_path / 'guide.md'},model=a:8b", gold=gold)
    assert layer.asked == [(Region(labels=["LOC", "PER"]),)]
    (request,) = server.requests
    assert (request["path"], request["model"]) == ("/v1/chat/completions", "a:8b")
    system, *examples, question = (message["content"] for message in request["messages"])
    assert "LOC, PER" in system and "Mark {pets} as PER." in system and question == ADA.texts[0]
    shown = dict(zip(examples[::2], map(json.loads, examples[1::2]), strict=True))
    right = {doc.text: spans for doc, spans in zip(gold[1:], found(gold[1:]), strict=True)}
    assert len(shown) == 3 and "Nobody came." in shown
    assert shown == {text: json.loads(listing(*right[text])) for text in shown}


def test_with_no_gold_the_labels_must_be_given(server):
    with pytest.raises(UsageError, match="no labels to ask about"):
        server.run(gold=NO_GOLD)
    assert found(server.run(options="label=PER", gold=NO_GOLD)) == [[("Ada", "PER")]]
    assert not learns(member_from(f"llm[label=PER,examples=0]:{server.url}"))


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("Adam met Ada", listing(("Ada", "PER"), ("Bob", "PER"), ("met", "VERB")), [(9, 12, "PER")]),
        ("Jordan left Jordan", listing(("Jordan", "PER"), ("Jordan", "loc")), [(0, 6, "PER"), (12, 18, "LOC")]),
        ("New York, York", listing(("New York", "LOC"), ("York", "PER")), [(0, 8, "LOC"), (10, 14, "PER")]),
        ("Ada in Oslo", listing(("Oslo", "LOC"), ("Ada", "PER")), [(0, 3, "PER"), (7, 11, "LOC")]),
        ("Ada, it, Ada, it", listing(("Ada", "PER"), ("it", "PER")), [(0, 3, "PER"), (5, 7, "PER"), (9, 12, "PER")]),
        ("😀 O ' Hare (a)", listing(("O'Hare", "LOC"), ("(a", "PER"), (" ", "PER")), [(2, 10, "LOC"), (11, 13, "PER")]),
        ("我在北京工作", listing(("北京", "LOC")), [(2, 4, "LOC")]),
        ("Ada", f"<think>{{hm}}</think>Sure:\n```json\n{listing(('Ada', 'PER'))}\n```", [(0, 3, "PER")]),
    ],
)  # fmt: skip
def test_answers_are_mapped_back_to_offsets(server, text, reply, expected):
    server.script = lambda body: saying(reply)
    assert server.run(Corpus.of([text]))[0].spans == tuple(Span(*span) for span in expected)


def test_an_unusable_answer_is_no_vote(server, caplog):
    replies = {
        "Ada": saying(listing(("Ada", "PER"), ("Bob", "PER"))),
        "Cut": saying(listing(), "length"),
    }
    server.script = lambda body: replies.get(body["messages"][-1]["content"][:3], saying("Sorry."))
    long = "It rained" + " and rained" * 53 + ". Ada left Leeds."
    layer = server.run(Corpus.of([long, "Cut short.", "", "Refused."]))
    assert found(layer) == [[("Ada", "PER")], None, [], None]
    assert layer.asked[0] == (Region(long.index("Ada"), len(long), ["LOC", "PER"]),)
    assert "discarded 1 span" in caplog.text and "no vote on 3 passages" in caplog.text
    with pytest.raises(VermeilError, match="50 answers in a row"):
        server.run(Corpus.of(["Refused."] * 500))
    assert len(server.requests) < 70


def test_passing_faults_are_retried_and_refused_settings_left_out(server):
    faults = [None, (503, {}), (429, {}, [("Retry-After", "0")])]

    def script(body):
        if faults:
            return faults.pop()
        if "response_format" in body:
            return 400, {"error": "response_format is not supported"}
        return saying(listing(("Ada", "PER")))

    server.script = script
    assert found(server.run(Corpus.of(["Ada", "Ada"]), "jobs=1")) == [[("Ada", "PER")]] * 2
    assert len(server.requests) == 6


def trickle():
    for _ in range(100):
        time.sleep(0.02)
        yield b" "


@pytest.mark.parametrize(
    ("script", "attempts", "message"),
    [
        (lambda body: (500, {"error": "on fire"}), 2, "after 2 attempts, .*500.*on fire"),
        (lambda body: (401, {"error": f"bad key {KEY}"}), 1, r"bad key \*\*\*.*VERMEIL_LLM_KEY"),
        (lambda body: (400, {"error": "context is too long"}), 1, "context is too long"),
        (lambda body: (307, {}, [("Location", "/elsewhere")]), 1, "307"),
        (lambda body: (200, [b"<html>"]), 1, "not the reply of a chat endpoint: <html>"),
        (lambda body: (200, {"choices": []}), 1, "not the reply of a chat endpoint"),
        (lambda body: time.sleep(2), None, r"no answer came within 0\.05 s"),
        (lambda body: (200, trickle()), None, r"no answer came within 0\.05 s"),
    ],
)
def test_lasting_faults_stop_the_run(server, script, attempts, message):
    server.script = script
    with pytest.raises(VermeilError, match=f"The member llm.* failed: .*{message}"):
        server.run(options="model=m,retries=1" + ("" if attempts else ",timeout=0.05"))
    assert attempts in (None, len(server.requests))


def test_requests_run_side_by_side_up_to_jobs_and_keep_their_order(server):
    together, running, most = threading.Barrier(3, timeout=20), [], []

    def script(body):
        running.append(1)
        most.append(len(running))
        together.wait()
        running.pop()
        return saying(listing((body["messages"][-1]["content"], "PER")))

    server.script = script
    names = [f"Name{number}" for number in range(12)]
    assert found(server.run(Corpus.of(names), "jobs=3")) == [[(name, "PER")] for name in names]
    assert max(most) == 3


def test_answers_are_stored_without_the_key_until_the_model_changes(server, tmp_path):
    member = member_from(f"llm:{server.url}/v1/chat/completions?token=hidden")
    layer = run_member(member, ADA, GOLD, tmp_path)
    assert server.requests[0]["key"] == f"Bearer {KEY}"
    assert server.requests[0]["path"] == "/v1/chat/completions?token=hidden"
    stored = "".join(f"{path}{path.read_text()}" for path in tmp_path.rglob("*.jsonl"))
    assert "Ada" in stored and KEY not in stored and "hidden" not in stored + layer.name
    server.run(options="jobs=1", store=tmp_path)
    server.run(options="jobs=2", store=tmp_path)
    assert len(server.requests) == 2
    server.models = ["another"]
    server.run(store=tmp_path)
    assert len(server.requests) == 3
    server.models = ["a", "b"]
    with pytest.raises(UsageError, match="offers a, b"):
        server.run()


def test_keys_go_only_where_they_are_meant_to(server, monkeypatch):
    # Making a member opens no connection.
    for spec, message in [
        ("llm:http://server.invalid/v1", "unencrypted"),
        (f"llm:http://me:{KEY}@127.0.0.1:{server.server_port}", "holds a password"),
        (f"llm[key_env={KEY}]:{server.url}", "no environment variable"),
    ]:
        with pytest.raises(UsageError, match=message) as raised:
            member_from(spec)
        assert KEY not in str(raised.value)
    monkeypatch.delenv("VERMEIL_LLM_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.run()
    server.run(options="key_env=OPENAI_API_KEY")
    assert [request["key"] for request in server.requests] == [None, f"Bearer {KEY}"]


def test_a_quote_may_end_where_the_gold_cuts_off_a_particle(server):
    server.script = lambda body: saying(listing(("부산", "LOC"), ("갔", "LOC")))
    gold = Corpus.of([Document("나는 서울에서 갔다.", [Span(3, 5, "LOC")])])
    layer = server.run(Corpus.of(["그는 부산에서 갔다."]), gold=gold)
    assert layer[0].spans == (Span(3, 5, "LOC"),)
