"""What the annotation loop and the review have in common: a folder of answers that can be changed."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

from vermeil.corpus import Span
from vermeil.corpus.corpus import OFFSET_ADVICE
from vermeil.errors import InputError, UsageError, VermeilError
from vermeil.feedback import count_noun, log, muted
from vermeil.files.output import PathName
from vermeil.results import Result, Table
from vermeil.workflows.annotation.background import BackgroundJob, as_annotate
from vermeil.workflows.annotation.gold_file import GoldFile
from vermeil.workflows.annotation.items import (
    AnnotationItem,
    ItemAnswer,
    ItemStatus,
    one_answer_each,
)
from vermeil.workflows.annotation.store import AnswerStore

DEFAULT_ANNOTATOR = "annotator"
SpanLike = Span | tuple[int, int, str]

_MAX_NAME_CHARACTERS = 100
_EXPORT_PAUSE_SECONDS = 0.5


class AnswerConflict(VermeilError):
    """The item was answered elsewhere after it was shown."""


@dataclass(frozen=True)
class AnnotationCounts(Result):
    """What an annotation folder holds.

    Attributes:
        sentences: How many different sentences have an accepted answer.
        labels: The number of spans of each label in those sentences.
        annotators: The number of accepted answers of each annotator.
        next_step: Advice on what to run next.
    """

    folder: Path
    sentences: int
    labels: dict[str, int]
    annotators: dict[str, int]
    next_step: list[str]

    def to_json(self) -> dict[str, Any]:
        counts = {"sentences": self.sentences, "labels": self.labels, "annotators": self.annotators}
        return {"folder": str(self.folder), **counts}

    def summary(self) -> list[str | Table]:
        held = f"{self.folder} has answers for {count_noun(self.sentences, 'sentence')}."
        if not self.sentences:
            return [held]
        return [held, Table(["Label", "Spans"], list(self.labels.items())), *self.next_step]


def checked_name(name: object, kind: str) -> str:
    """Return the name of a label or an annotator, without white space at its edges."""
    clean = name.strip() if isinstance(name, str) else ""
    if not 0 < len(clean) <= _MAX_NAME_CHARACTERS or any(c < " " for c in clean):
        raise UsageError(
            f"{str(name)[:_MAX_NAME_CHARACTERS]!r} cannot be the name of {kind}. "
            f"Give 1 to {_MAX_NAME_CHARACTERS} characters on one line."
        )
    return clean


class AnnotationSession(ABC):
    """Hands out sentences, and stores the answers in a folder. Any thread may call its methods.

    Attributes:
        labels: The labels to mark.
        annotator: The name that is used where a method is given none.
    """

    mode: ClassVar[str]
    labels: tuple[str, ...]

    def __init__(self, folder: PathName, annotator: str | None):
        self.folder = Path(folder)
        self.annotator = checked_name(annotator or DEFAULT_ANNOTATOR, "an annotator")
        self._lock, self._resources = threading.RLock(), ExitStack()
        self._jobs: list[BackgroundJob] = []
        self._notices: list[str] = []

    @contextmanager
    def _opening(self) -> Iterator[None]:
        """Open the folder, and release it again if the rest of the constructor fails."""
        with ExitStack() as resources:
            self._store = AnswerStore(self.folder)
            resources.callback(self._store.close)
            resources.callback(self._stop_jobs)
            if self._store.items() and self._store.setting("mode") not in (None, self.mode):
                cause = f"this folder holds {self._store.setting('mode')}, and not {self.mode}"
                raise InputError.at(self.folder, None, cause, "Choose another output.")
            self._gold_file = GoldFile(self.folder, self._store)
            self._take_up_edits()
            self._unclaimed = {item.id for item in self._store.items()}
            self._exporter = self._add_job("write the answers", self._export, _EXPORT_PAUSE_SECONDS)
            with as_annotate(self.folder):
                yield
            self._store.set("mode", self.mode)
            self._resources = resources.pop_all()
        self._answers_changed()

    def _add_job(self, *arguments: Any, **options: Any) -> BackgroundJob:
        self._jobs.append(BackgroundJob(*arguments, **options))
        return self._jobs[-1]

    def _stop_jobs(self) -> None:
        for job in self._jobs:
            job.stop()

    def _notify(self, message: str) -> None:
        log.warning(message)
        self._notices.append(message)

    def _take_up_edits(self) -> None:
        with self._lock:
            for message in self._gold_file.take_up_edits(self.annotator):
                self._notify(message)

    def _export(self) -> None:
        self._take_up_edits()
        with as_annotate(self.folder), muted():
            self._gold_file.export()

    def _answers_changed(self) -> None:
        self._exporter.request()

    @property
    def messages(self) -> list[str]:
        """What the annotators should know, such as that a file could not be written."""
        return [*self._notices, *(job.problem for job in self._jobs if job.problem)]

    @abstractmethod
    def _new_item(self, annotator: str) -> AnnotationItem | None:
        """Choose a sentence that this annotator has not had. The item is not stored yet."""

    @abstractmethod
    def _next_step(self) -> list[str]:
        """Return advice on what to do with the folder."""

    def _labels_for(self, item: AnnotationItem) -> tuple[str, ...]:
        return self.labels

    def _name(self, annotator: str | None) -> str:
        return self.annotator if annotator is None else checked_name(annotator, "an annotator")

    def _with_labels(self, item: AnnotationItem) -> AnnotationItem:
        """An accepted answer is changed only for the labels that it was asked about."""
        return replace(
            item, labels=item.answer.labels if item.is_accepted else self._labels_for(item)
        )

    def _unanswered(self, name: str) -> list[AnnotationItem]:
        return [
            item
            for item in self._store.items()
            if item.answer.status is ItemStatus.OPEN and item.annotator == name
        ]

    def next(self, annotator: str | None = None) -> AnnotationItem | None:
        """Return another sentence to annotate, or None when nothing is left.

        Sentences that were left unanswered in an earlier run come first.
        """
        name = self._name(annotator)
        with self._lock:
            for item in self._unanswered(name):
                if item.id in self._unclaimed:
                    self._unclaimed.remove(item.id)
                    return self._with_labels(item)
            new = self._new_item(name)
            return new and self._with_labels(self._store.save([new])[0])

    def current(self, annotator: str | None = None) -> AnnotationItem | None:
        """Return the annotator's oldest unanswered sentence or, if there is none, the next one."""
        with self._lock:
            unanswered = self._unanswered(self._name(annotator))
            return self._with_labels(unanswered[0]) if unanswered else self.next(annotator)

    def item(self, id: int) -> AnnotationItem:
        """Return the item with this number, with its latest answer."""
        if (item := self._store.item(id)) is None:
            raise UsageError(f"{self.folder} has no item {id}. Give one that `next` returned.")
        return self._with_labels(item)

    def history(self, annotator: str | None = None) -> list[AnnotationItem]:
        """Return the annotator's accepted and skipped items, the latest answer first."""
        name = self._name(annotator)
        answered = (
            item
            for item in self._store.items()
            if item.annotator == name and item.answer.status is not ItemStatus.OPEN
        )
        return sorted(map(self._with_labels, answered), key=lambda item: -item.answer.revision)

    def answer(
        self, item: AnnotationItem, spans: Iterable[SpanLike], *, flagged: bool | None = None
    ) -> None:
        """Store the spans of an item, in place of any earlier ones. They are on disk on return.

        Args:
            item: An item from `next`, `history` or `revisit`.
            spans: All the spans of `item.labels`, as `Span`s or as (start, end, label), with
                offsets into `item.text`. An empty list means that there are none.
            flagged: Whether the annotator wants to come back to this sentence. None keeps it.
        """
        self.record(item, spans, flagged)

    def skip(self, item: AnnotationItem, *, flagged: bool | None = None) -> None:
        """Leave a sentence out of the gold, and withdraw any answer that it had."""
        self.record(item, None, flagged)

    def record(
        self,
        item: AnnotationItem,
        spans: Iterable[SpanLike] | None,
        flagged: bool | None = None,
        revision: int | None = None,
    ) -> AnnotationItem:
        """Store an answer, or a skip if `spans` is None, and return the item with it.

        If `revision` is given and another answer has been stored since, raise `AnswerConflict`.
        """
        with self._lock:
            stored = self.item(item.id)
            if stored.place != item.place:
                raise UsageError(f"This item is not from {self.folder}. Give one from `next`.")
            old = stored.answer
            flagged = old.flagged if flagged is None else flagged
            new = replace(old, status=ItemStatus.SKIPPED, flagged=flagged)
            if spans is not None:
                new = replace(_combined(stored, item.labels, spans), flagged=flagged)
            if new == old:  # A request is sent again when its reply was lost.
                return stored
            if revision not in (None, old.revision):
                raise AnswerConflict("This sentence was answered in another tab meanwhile.")
            new = replace(new, revision=0, previous=old.revision)
            [saved] = self._store.save([replace(stored, answer=new)])
        self._answers_changed()
        return saved

    def undo(self, item: AnnotationItem, revision: int | None = None) -> AnnotationItem:
        """Take back the latest answer to an item, and return the item as it was before that.

        If `revision` is given and is not the latest, raise `AnswerConflict`.
        """
        with self._lock:
            stored = self.item(item.id)
            if revision not in (None, stored.answer.revision):
                raise AnswerConflict("That answer was changed in another tab. See the history.")
            restored = self._store.undo(stored)
            self._unclaimed.add(item.id)
        self._answers_changed()
        return self._with_labels(restored)

    def result(self) -> AnnotationCounts:
        """Return the counts of sentences, spans and annotators so far."""
        items = self._store.items()
        distinct = one_answer_each(items)
        labels = Counter(span.label for item in distinct for span in item.answer.spans)
        people = Counter(item.annotator for item in items if item.is_accepted)
        counts = {**dict.fromkeys(self.labels, 0), **labels}
        return AnnotationCounts(self.folder, len(distinct), counts, dict(people), self._next_step())

    def wait(self) -> None:
        """Return once the model and the files reflect every answer so far."""
        for job in self._jobs:
            job.finish()

    def close(self) -> None:
        """Bring the files up to date, and release the folder."""
        with self._resources:
            self._stop_jobs()
            self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _combined(
    stored: AnnotationItem, labels: Sequence[str], spans: Iterable[SpanLike]
) -> ItemAnswer:
    """Return the stored answer, accepted and with `spans` in place of those of `labels`."""
    old = stored.answer if stored.is_accepted else replace(stored.answer, spans=(), labels=())
    given = {_checked_span(span, stored.text, labels) for span in spans}
    # An unchanged span keeps any other fields that it had.
    kept = {span for span in old.spans if span.label not in labels or span in given}
    return replace(
        old,
        status=ItemStatus.ACCEPTED,
        spans=tuple(sorted(kept | (given - kept))),
        labels=tuple(dict.fromkeys([*old.labels, *labels])),
    )


def _checked_span(span: Any, text: str, labels: Sequence[str]) -> Span:
    fields = (span.start, span.end, span.label) if isinstance(span, Span) else span
    match fields:
        case (Integral() as start, Integral() as end, str(label)):
            first, last = int(start), int(end)
        case _:
            raise InputError(f"{span!r} is not a span. Give a `Span` or (start, end, label).")
    if not 0 <= first < last <= len(text):
        raise InputError(
            f"The span from {first} to {last} is empty or does not fit a sentence of "
            f"{len(text)} characters. {OFFSET_ADVICE}"
        )
    if label not in labels:
        raise InputError(
            f"This sentence does not ask about {label!r}. Give one of {', '.join(labels)}, "
            "or add the label first."
        )
    return Span(first, last, label)
