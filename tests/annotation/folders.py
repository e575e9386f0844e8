"""Small annotation folders, and real servers for them on loopback."""

import json
import re
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from vermeil import Corpus, Document
from vermeil.workflows.annotation import AnnotationLoop
from vermeil.workflows.annotation.actions import PageActions
from vermeil.workflows.annotation.server import PageServer

STORY = "Ada King left Leeds. It rained all day. Later Bob joined Acme in York."
NAMES = {"Ada King": "PER", "Bob": "PER", "Leeds": "LOC", "York": "LOC", "Acme": "ORG"}


def open_loop(folder, texts=(STORY,), **options):
    raw = Corpus.of(Document(text, id=f"d{number}") for number, text in enumerate(texts))
    options = {"labels": ["PER", "LOC"], "background": False, "blind_share": 0} | options
    return AnnotationLoop(raw, folder, **options)


def names_in(item):
    found = ((item.text.find(name), name, label) for name, label in NAMES.items())
    return [(at, at + len(n), label) for at, n, label in found if at >= 0 and label in item.labels]


def answer_all(loop, annotator=None):
    items = []
    while item := loop.next(annotator):
        loop.answer(item, names_in(item))
        items.append(item)
    return items


def lines_of(file):
    return [json.loads(line) for line in Path(file).read_text("utf-8").splitlines()]


def marked_in(file):
    lines = lines_of(file)
    return sorted((d["text"][s["start"] : s["end"]], s["label"]) for d in lines for s in d["spans"])


@contextmanager
def serving(session, **options):
    """Serve a session from a thread, and yield the page's address."""
    with session, closing(PageServer("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=server.run, args=[PageActions(session, **options)])
        thread.start()
        try:
            httpx.get(server.url, trust_env=False, timeout=60)
            yield server.url
        finally:
            server.stop()
            thread.join()


@contextmanager
def command(*arguments, port=0):
    """Run `vermeil annotate`, and yield its process and address. It is killed at the end."""
    words = [sys.executable, "-m", "vermeil", "annotate", *arguments, "--port", port]
    with subprocess.Popen(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            said = ""
            while not (address := re.search(r"http://\S+", said)):
                said += (line := process.stderr.readline())
                assert line, said
            yield process, address[0]
        finally:
            process.kill()


def post(url, action, headers=None, **fields):
    address = f"{url}api/{action}"
    return httpx.post(address, json=fields, headers=headers, trust_env=False, timeout=120)


def send_answer(url, item, spans, **fields):
    own = {key: item[key] for key in ("id", "revision", "labels")}
    return post(url, "answer", **own | fields, spans=spans)
