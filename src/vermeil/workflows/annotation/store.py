"""The SQLite file that holds an annotation folder's sentences and answers.

Answers are only ever appended, so every earlier version of one is still there. Documents are copied
in, so that the answers do not depend on the raw text staying as it was. Each annotator has a copy,
since each has a line in `gold.jsonl` that may be given fields of its own.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from vermeil.corpus import Document, Span
from vermeil.digests import value_digest
from vermeil.errors import InputError, VermeilError
from vermeil.workflows.annotation.items import AnnotationItem, ItemAnswer, ItemStatus

STORE_VERSION = 1
STORE_FILE = "answers.sqlite"

_LOCK_FILE = ".lock"
_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE documents (
    id TEXT, annotator TEXT, text TEXT NOT NULL, fields TEXT NOT NULL, PRIMARY KEY (id, annotator)
);
CREATE TABLE items (
    id INTEGER PRIMARY KEY, document TEXT NOT NULL,
    start INTEGER NOT NULL, end INTEGER NOT NULL, annotator TEXT NOT NULL,
    how TEXT NOT NULL, blind INTEGER NOT NULL, predicted TEXT NOT NULL
);
CREATE TABLE answers (
    revision INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items,
    status TEXT NOT NULL, spans TEXT NOT NULL, labels TEXT NOT NULL, flagged INTEGER NOT NULL,
    previous INTEGER NOT NULL, time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
PRAGMA user_version = {STORE_VERSION};
COMMIT;
"""
_ANSWER_COLUMNS = "status, spans, labels, flagged, revision, previous"
_DOCUMENT_FIELDS = ("tokens", "pos", "sentences", "extras")


class StoreError(VermeilError):
    """The store could not be read or written, as when the disk is full."""


class AnswerStore:
    """The store of one folder, which only one `AnswerStore` can have open at a time.

    Each change is on disk when its method returns. Any thread may call the methods.
    """

    def __init__(self, folder: Path):
        self.path = folder / STORE_FILE
        self._lock = threading.RLock()
        self._items: dict[int, AnnotationItem] = {}
        self._documents: dict[tuple[str | None, str], Document] = {}
        self._texts: dict[str | None, str] = {}
        folder.mkdir(parents=True, exist_ok=True)
        self._connections: list[sqlite3.Connection] = []
        try:
            # SQLite's lock works on every system, and ends with its process however that ends.
            self._connect(folder / _LOCK_FILE, timeout=0).executescript(
                "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;"
            )
            self._database = self._connect(self.path, timeout=5)
            self._database.execute("PRAGMA synchronous = EXTRA")
            self._load()
        except BaseException as error:
            self.close()
            if isinstance(error, sqlite3.Error):
                raise self._explain(error) from error
            raise

    def _connect(self, path: Path, timeout: float) -> sqlite3.Connection:
        self._connections.append(sqlite3.connect(path, timeout, check_same_thread=False))
        return self._connections[-1]

    def close(self) -> None:
        with self._lock:
            while self._connections:
                self._connections.pop().close()

    def _explain(self, error: sqlite3.Error) -> VermeilError:
        name = getattr(error, "sqlite_errorname", "")
        if isinstance(error, sqlite3.ProgrammingError):
            return StoreError(f"{self.path} was closed. Open the folder again.")
        if name.startswith("SQLITE_BUSY"):
            return StoreError(
                f"{self.path.parent} is in use by another `vermeil annotate` or another program. "
                "Use the page that is already running, or stop it first."
            )
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")):
            remedy = "Move it away, and the answers in gold.jsonl will be taken up again."
            return InputError.at(self.path, None, f"this store is damaged ({error})", remedy)
        return StoreError(
            f"{self.path} could not be written ({error}). The disk may be full or read-only. "
            "Make room and try again. The earlier answers are safe."
        )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                with self._database:
                    yield self._database
            except sqlite3.Error as error:
                raise self._explain(error) from error

    def _load(self) -> None:
        query = self._database.execute
        [version] = query("PRAGMA user_version").fetchone()
        if version > STORE_VERSION:
            cause = f"the store has format {version}, and this Vermeil reads up to {STORE_VERSION}"
            raise InputError.at(self.path, None, cause, "Upgrade Vermeil.")
        if not query("SELECT 1 FROM sqlite_master").fetchall():
            self._database.executescript(_SCHEMA)
        for id, annotator, text, fields in query("SELECT * FROM documents"):
            self._texts[id] = text
            self._documents[id, annotator] = Document(text, id=id, **orjson.loads(fields))
        answers = self.answers_at()
        for id, document, start, end, annotator, how, blind, predicted in query(
            "SELECT * FROM items ORDER BY id"
        ):
            sentence = self._documents[document, annotator], start, end, annotator, how
            self._items[id] = AnnotationItem(
                *sentence, bool(blind), _spans(predicted), (), answers.get(id, ItemAnswer()), id
            )

    def setting(self, name: str, default: Any = None) -> Any:
        with self._transaction() as database:
            rows = database.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchall()
        return orjson.loads(rows[0][0]) if rows else default

    def set(self, name: str, value: Any) -> None:
        with self._transaction() as database:
            database.execute("REPLACE INTO settings VALUES (?, ?)", [name, _json(value)])

    def items(self) -> list[AnnotationItem]:
        """Return every item with its latest answer, the oldest item first."""
        with self._lock:
            return list(self._items.values())

    def item(self, id: int) -> AnnotationItem | None:
        return self._items.get(id)

    def answers_at(self, revision: int = 2**62) -> dict[int, ItemAnswer]:
        """Return each item's answer as it was when `revision` was the latest in the store."""
        sql = f"SELECT item, {_ANSWER_COLUMNS} FROM answers WHERE revision <= ? ORDER BY revision"
        with self._transaction() as database:
            return {item: _answer(*row) for item, *row in database.execute(sql, [revision])}

    def stored_id(self, document: Document) -> str | None:
        """Return the document's id, with a suffix if another text in the store has that id."""
        if self._texts.get(document.id, document.text) == document.text:
            return document.id
        return f"{document.id}~{value_digest(document.text)[:8]}"

    def save(
        self, items: Iterable[AnnotationItem], update_documents: bool = False
    ) -> list[AnnotationItem]:
        """Add the items whose `id` is 0, and the answers whose `revision` is 0 and that were given.

        Either all of them are saved or none is. Return the items with their numbers. A document that
        is stored already keeps its fields, unless `update_documents` is set.
        """
        with self._lock:
            saved, before = [], (dict(self._documents), dict(self._texts))
            try:
                with self._transaction():
                    for item in items:
                        document = self._save_document(item, update_documents)
                        saved.append(self._save_item(replace(item, document=document)))
            except BaseException:
                self._documents, self._texts = before
                raise
            self._items |= {item.id: item for item in saved}
            if update_documents:
                for id, item in self._items.items():
                    document = self._documents[item.document.id, item.annotator]
                    self._items[id] = replace(item, document=document)
            return saved

    def _save_document(self, item: AnnotationItem, update: bool) -> Document:
        id = self.stored_id(item.document)
        key = id, item.annotator
        if update or key not in self._documents:
            document = replace(item.document, id=id, spans=None, annotator=None, asked=None)
            fields = _json({name: getattr(document, name) for name in _DOCUMENT_FIELDS})
            row = *key, document.text, fields
            self._database.execute("REPLACE INTO documents VALUES (?, ?, ?, ?)", row)
            self._documents[key], self._texts[id] = document, document.text
        return self._documents[key]

    def _save_item(self, item: AnnotationItem) -> AnnotationItem:
        if not item.id:
            row = (*item.place, item.annotator, item.how, item.blind, _span_json(item.predicted))
            added = self._database.execute("INSERT INTO items VALUES (NULL,?,?,?,?,?,?,?)", row)
            item = replace(item, id=added.lastrowid or 0)
        answer = item.answer
        if answer.revision or answer.status is ItemStatus.OPEN:
            return item
        return self._append(item, answer)

    def _append(self, item: AnnotationItem, answer: ItemAnswer) -> AnnotationItem:
        content = answer.status.value, _span_json(answer.spans), _json(answer.labels)
        added = self._database.execute(
            f"INSERT INTO answers (item, {_ANSWER_COLUMNS}) VALUES (?,?,?,?,?,NULL,?)",
            (item.id, *content, answer.flagged, answer.previous),
        )
        return replace(item, answer=replace(answer, revision=added.lastrowid or 0))

    def undo(self, item: AnnotationItem) -> AnnotationItem:
        """Append a copy of the answer that the item had before its latest one."""
        sql = f"SELECT {_ANSWER_COLUMNS} FROM answers WHERE revision = ?"
        with self._lock:
            with self._transaction() as database:
                rows = database.execute(sql, [item.answer.previous]).fetchall()
                item = self._append(item, _answer(*rows[0]) if rows else ItemAnswer())
            self._items[item.id] = item
            return item


def _json(value: Any) -> str:
    return orjson.dumps(value, default=dict).decode()


def _span_json(spans: Iterable[Span]) -> str:
    return _json([[s.start, s.end, s.label, s.score, s.extras] for s in spans])


def _spans(stored: str) -> tuple[Span, ...]:
    return tuple(Span(*fields) for fields in orjson.loads(stored))


def _answer(status: str, spans: str, labels: str, flagged: int, *revisions: int) -> ItemAnswer:
    asked = tuple(orjson.loads(labels))
    return ItemAnswer(ItemStatus(status), _spans(spans), asked, bool(flagged), *revisions)
