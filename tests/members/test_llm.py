"""The llm member against a scripted server on loopback."""

import json
import logging
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cloudpickle
import pytest

from tests.members.tiny import GOLD, NO_GOLD, found
from vermeil import Corpus, Document, Region, Span, UsageError, VermeilError, read
from vermeil.members import learns, member_from, run_member
from vermeil.members.connection import Connection

KEY = "sk-not-a-real-key"
ADA = Corpus.of(["Ada left Leeds."])


def saying(content, finish="stop", **more):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish}], **more}


def error(message, code=None, **more):
    return {"error": {"message": message, "code": code, **more}}


def question(body):
    return body["messages"][-1]["content"]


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
    monkeypatch.setenv("VERMEIL_LLM_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.models, own.requests = ["only"], []
        own.waits = []
        monkeypatch.setattr(Connection, "_sleep", lambda self, seconds: own.waits.append(seconds))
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
    system, *examples, asked = (message["content"] for message in request["messages"])
    assert "LOC, PER" in system and "Mark {pets} as PER." in system and asked == ADA.texts[0]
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
        (lambda body: (403, error("no access")), 2, "harmless.*403.*no access.*VERMEIL_LLM_KEY"),
        (lambda body: (400, error("API key not valid")), 2, "not valid.*VERMEIL_LLM_KEY"),
        (lambda body: (200, error("no such user", 401)), 1, "no such user.*VERMEIL_LLM_KEY"),
        (lambda body: (429, error("spent", type="insufficient_quota")), 1, "spent.*Add credit"),
        (lambda body: (200, error("no credits", 402)), 1, "no credits.*Add credit"),
        (lambda body: (429, {}, [("Retry-After", "7200")]), 1, "again in 120 minutes"),
        (lambda body: (404, error("no such model")), 1, "no such model"),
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


FOUND_ADA = saying(listing(("Ada", "PER")))
FILTERS = {
    "azure": (400, error("The response was filtered", "content_filter", param="prompt")),
    "openai": (400, error("Invalid prompt: your prompt was flagged", "invalid_prompt")),
    "deepseek": (400, error("Content Exists Risk", "invalid_request_error")),
    "openrouter": (403, error("moderation", 403, metadata={"flagged_input": "a temperature"})),
    "firewall": (403, [b"<html>Blocked</html>"]),
    "inside 200": (200, error("Output blocked", 403)),
    "relayed as 502": (200, error("PROHIBITED_CONTENT", 502)),
    "inside a choice": (200, {"choices": [{**error("blocked"), "finish_reason": "error"}]}),
    "finish reason": saying(listing(), "content_filter"),
    "refusal": (200, {"choices": [{"message": {"content": None, "refusal": "I cannot."}}]}),
}


@pytest.mark.parametrize("refusal", FILTERS.values(), ids=FILTERS)
def test_a_filtered_passage_is_not_asked_and_a_filter_on_everything_stops(server, refusal, caplog):
    server.script = lambda body: refusal if "rained" in question(body) else FOUND_ADA
    long = "It rained" + " and rained" * 53 + ". Ada left Leeds."
    layer = server.run(Corpus.of([long, "It rained.", "Ada"]), "jobs=1")
    assert found(layer) == [[("Ada", "PER")], None, [("Ada", "PER")]]
    assert layer.asked[0] == (Region(long.index("Ada"), len(long), ["LOC", "PER"]),)
    assert "no vote on 2 passages that the server refused" in caplog.text
    assert "temperature" in server.requests[-1] and not server.waits

    server.requests, server.script = [], lambda body: refusal
    with pytest.raises(VermeilError, match=r"even for a harmless text, (the|a content filter)"):
        server.run(Corpus.of(["Ada"] * 100), "jobs=1")
    assert len(server.requests) == 2


def reasoning_server(body):
    if "max_tokens" in body:
        message = (
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
        return 400, error(message, "unsupported_parameter", param="max_tokens")
    if "temperature" in body:
        return 400, error("'temperature' does not support 0 with this model.", "unsupported_value")
    if body.get("reasoning_effort") not in (None, "low"):
        return 400, error("'reasoning_effort' does not support this value.", "unsupported_value")
    return FOUND_ADA if body["max_completion_tokens"] > 5000 else saying("", "length")


def test_a_reasoning_model_gets_the_parameters_that_it_takes(server):
    server.script = reasoning_server
    assert found(server.run(Corpus.of(["Ada"] * 8))) == [[("Ada", "PER")]] * 8
    assert "reasoning_effort" not in server.requests[-1]
    server.run(options="reasoning_effort=low,max_tokens=6000")
    last = server.requests[-1]
    assert (last["reasoning_effort"], last["max_completion_tokens"]) == ("low", 6000)
    with pytest.raises(VermeilError, match="'reasoning_effort' does not support"):
        server.run(options="reasoning_effort=lwo")


@pytest.mark.parametrize(
    "cut_short",
    [
        saying(None, "length"),
        saying("<think>Is Ada", "length"),
        (400, error("Could not finish the message because max_tokens or model output limit was reached.")),
    ],
)  # fmt: skip
def test_the_limit_rises_for_reasoning_as_far_as_the_context_allows(server, cut_short):
    def script(body):
        if body["max_tokens"] > 8192:
            return 400, error("This model's maximum context length is 8192 tokens.")
        return FOUND_ADA if body["max_tokens"] > 3000 else cut_short

    server.script = script
    assert found(server.run(Corpus.of(["Ada", "Ada"]), "jobs=1")) == [[("Ada", "PER")]] * 2
    assert [own["max_tokens"] for own in server.requests] == [2048, 25_000, 12_500, 6250, 6250]


@pytest.mark.parametrize(
    "busy",
    [
        (429, error("You exceeded your current quota. Please retry in 20s.", 429)),
        (429, {}, [("Retry-After", "0")]),
        (200, error("Upstream is busy", 429)),
        (200, error("Slow down", "rate_limit_exceeded")),
    ],
)
def test_retries_outlast_two_minutes_of_rate_limit(server, busy):
    server.script = lambda body: busy if sum(server.waits) < 120 else FOUND_ADA
    assert found(server.run()) == [[("Ada", "PER")]]


def test_the_wait_that_the_server_asks_for_is_followed(server):
    date = formatdate(time.time() + 400, usegmt=True)
    headers = [("Retry-After", "soon"), ("Retry-After", date), ("retry-after-ms", "90500")]
    headers.append(("Retry-After", "200"))
    server.script = lambda body: (429, {}, [headers.pop()]) if headers else FOUND_ADA
    server.run()
    assert server.waits[:3] == [200, 90.5, pytest.approx(400, abs=30)] and server.waits[3] <= 8


def metered(body):
    usage = {"prompt_tokens": 400, "completion_tokens": 600}
    usage["completion_tokens_details"] = {"reasoning_tokens": 500}
    return saying(listing((question(body), "PER")), usage=usage)


NAMES = [f"Name{number}" for number in range(12)]


def test_tokens_are_estimated_and_reported(server, caplog):
    caplog.set_level(logging.INFO, "vermeil")
    with pytest.raises(VermeilError, match=r"needs about [\d,]+ tokens for 12 passages"):
        server.run(Corpus.of(NAMES), "token_budget=0")
    assert not server.requests
    server.run()
    assert "it has used about" in caplog.messages[-1]  # This server gives no counts.
    server.script = metered
    member = member_from(f"llm:{server.url}")
    run_member(member, Corpus.of(NAMES), GOLD)
    assert member.usage.total == 12_000
    counts = "12 requests (4,800 sent and 7,200 received, of which 6,000 were reasoning)"
    assert f"used 12,000 tokens in {counts}" in caplog.text


def test_a_budget_stops_the_run_and_no_passage_is_paid_for_twice(server, tmp_path):
    server.script = metered
    for run in (1, 2):
        with pytest.raises(VermeilError, match=r"stopped at 5,000 tokens.*token_budget=7000"):
            server.run(Corpus.of(NAMES), "token_budget=7000", store=tmp_path)
        assert len(server.requests) == 5 * run
    layer = server.run(Corpus.of(NAMES), store=tmp_path)
    assert found(layer) == [[(name, "PER")] for name in NAMES]
    assert sorted(map(question, server.requests)) == sorted(NAMES)
    assert not list(tmp_path.glob("*/model-*/*"))


def test_answers_survive_a_spent_quota(server, tmp_path):
    spent = 429, error("spent", "insufficient_quota")
    server.script = lambda body: spent if question(body) == NAMES[5] else metered(body)
    with pytest.raises(VermeilError, match="Add credit"):
        server.run(Corpus.of(NAMES), "jobs=1", store=tmp_path)
    server.requests, server.script = [], metered
    server.run(Corpus.of(NAMES), "jobs=1", store=tmp_path)
    assert list(map(question, server.requests)) == NAMES[5:]


def test_tag_writes_what_the_budget_paid_for(server, cli, tmp_path):
    server.script = metered
    (tmp_path / "raw.jsonl").write_text("".join(f'{{"text": "{name}"}}\n' for name in NAMES))
    spec = f"llm[label=PER,examples=0,jobs=1,token_budget=7000]:{server.url}"
    said = cli("tag", spec, "raw.jsonl", "-o", "out.jsonl").err
    assert "for 12 passages" in said and "used 5,000 tokens" in said and "7 passages" in said
    assert found(read("out.jsonl")) == [[(name, "PER")] for name in NAMES[:5]] + [None] * 7


def test_a_budget_is_not_multiplied_by_worker_processes(server):
    copy = cloudpickle.loads(cloudpickle.dumps(member_from(f"llm:{server.url}")))
    assert found(run_member(copy, ADA, GOLD)) == [[("Ada", "PER")]]
    with pytest.raises(UsageError, match="cannot share a token_budget"):
        cloudpickle.dumps(member_from(f"llm[token_budget=9000]:{server.url}"))


@pytest.mark.slow
def test_silver_goes_on_where_the_budget_stopped_it(server, cli, tmp_path):
    server.script = metered
    (tmp_path / "raw.jsonl").write_text("".join(f'{{"text": "{name}"}}\n' for name in NAMES))
    spec = f"llm[label=PER,examples=0,token_budget=9000]:{server.url}"
    command = "silver", "raw.jsonl", "-o", "out", "--member", spec, "--jobs", 1
    assert "5 passages still to ask" in cli(*command, status=1).err
    assert "used 5,000 tokens" in cli(*command).err
    assert found(read("out/silver.jsonl")) == [[(name, "PER")] for name in NAMES]
    assert len(server.requests) == len(NAMES)
