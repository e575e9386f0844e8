"""Answers as the tools return them, and which of them can be used."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from vermeil.corpus import Span
from vermeil.errors import InputError
from vermeil.formats.shared.standoff import SKIP_ADVICE, SpanResolver
from vermeil.workflows.tasks.batch import Batch, Mark, Marks, Project, Task

PLACING = SpanResolver("the answer")


class Status(StrEnum):
    """Of one worker's several answers to a task, the one furthest down this list stands."""

    DRAFT = "draft"
    UNCONFIRMED = "unconfirmed"  # the tool does not say whether anyone looked at it
    SKIPPED = "skipped"
    INVALID = "invalid"
    ANSWERED = "answered"
    REJECTED = "rejected"


@dataclass(slots=True)
class Answer:
    key: object
    worker: str
    place: str  # for messages
    status: Status
    read_spans: Callable[[Task], Iterable[Span | Mark]] = lambda task: ()
    text: object = None  # as the tool had it, if it says
    posting: str = ""  # the tool's own id for the task, which differs if it was posted again
    time: str = ""  # sorts
    marks: Marks = ()
    fault: str = ""


@dataclass
class Answers:
    """Each worker's one answer to each task, and an account of the rest."""

    by_task: dict[str, dict[str, Answer]] = field(default_factory=dict)
    paid: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def to(self, task: Task) -> Mapping[str, Answer]:
        return self.by_task.get(task.key, {})


def sift(batch: Batch, given: Iterable[Answer], all_read: bool) -> Answers:
    """Giving an answer a second time changes nothing."""
    tasks = {task.key: (task, project) for project in batch.projects for task in project.tasks}
    postings: dict[tuple[str, str, str], Answer] = {}
    strays: dict[tuple[str, str, str], str] = {}
    for answer in given:
        key = str(answer.key)
        identity = key, answer.worker, answer.posting
        if key not in tasks or answer.worker in tasks[key][0].done_by:
            is_earlier = batch.is_follow_up and key.startswith(f"{batch.id}-")
            strays[identity] = "earlier round" if is_earlier else "another batch"
            continue
        if answer.status in (Status.ANSWERED, Status.UNCONFIRMED):
            _validate(answer, *tasks[key], all_read)
        postings[identity] = max(answer, postings.get(identity, answer), key=_standing)

    answers = Answers(left_out=Counter(strays.values()))
    for (key, worker, _), answer in sorted(postings.items()):
        if answer.status not in (Status.ANSWERED, Status.SKIPPED):
            answers.left_out[answer.status.value] += 1
        if answer.status is Status.INVALID:
            answers.faults.append(f"{answer.place}, task {key}, by {worker}: {answer.fault}")
        answers.paid[worker] += answer.status is Status.ANSWERED
        if answer.status not in (Status.DRAFT, Status.UNCONFIRMED):
            own = answers.by_task.setdefault(key, {})
            if worker in own and own[worker].status is answer.status is Status.ANSWERED:
                answers.left_out["repeated"] += 1
            own[worker] = max(answer, own.get(worker, answer), key=_standing_across_postings)
    return answers


_RANK = {status: rank for rank, status in enumerate(Status)}


def _standing(answer: Answer) -> tuple[int, str]:
    return _RANK[answer.status], answer.time


def _standing_across_postings(answer: Answer) -> tuple[bool, int, str]:
    """A rejection speaks only for its own posting."""
    return answer.status is Status.ANSWERED, *_standing(answer)


def _validate(answer: Answer, task: Task, project: Project, all_read: bool) -> None:
    """One bad span voids the whole answer: the rest would say "nothing here" in its place."""
    try:
        if answer.text is not None and answer.text != task.text:
            raise InputError("its text is not the one that was exported")
        marks = {_checked(span, task.text, project) for span in answer.read_spans(task)}
    except InputError as error:
        answer.fault = (
            str(error).removeprefix(f"{PLACING.where}: ").removesuffix(f". {SKIP_ADVICE}")
        )
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        answer.fault = f"a span is malformed ({error!r})"
    if answer.fault:
        answer.status = Status.INVALID
        return
    answer.marks = tuple(sorted(mark for mark in marks if mark.start < mark.end))
    if all_read or answer.marks not in ((), task.suggested):
        answer.status = Status.ANSWERED


def _checked(span: Span | Mark, text: str, project: Project) -> Mark:
    """The span without white space at its edges."""
    start, end, label = span.start, span.end, span.label
    if not (type(start) is type(end) is int and 0 <= start < end <= len(text)):
        raise InputError(
            f"the span from {start!r} to {end!r} does not fit a text of {len(text)} characters"
        )
    if label not in project.labels:
        raise InputError(f"the label {label!r} was not asked for, only {', '.join(project.labels)}")
    covered = text[start:end]
    start += len(covered) - len(covered.lstrip())
    return Mark(start, start + len(covered.strip()), label)
