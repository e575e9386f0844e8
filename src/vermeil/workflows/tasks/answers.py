"""Validates the answers that a tool returns, and keeps one for each worker and task."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from vermeil.corpus import Span
from vermeil.errors import InputError
from vermeil.formats.shared.standoff import SKIP_ADVICE, SpanResolver
from vermeil.workflows.tasks.batch import Project, Task, TaskBatch, TaskSpan, TaskSpans

SPAN_RESOLVER = SpanResolver("the answer")


class AnswerStatus(StrEnum):
    """The state of an answer. Among versions of one answer, the status listed last wins."""

    DRAFT = "draft"
    UNCONFIRMED = "unconfirmed"  # The tool does not say whether anyone read the task.
    SKIPPED = "skipped"
    INVALID = "invalid"
    ANSWERED = "answered"
    REJECTED = "rejected"


@dataclass(slots=True)
class WorkerAnswer:
    """One worker's answer to one task, as a tool returned it.

    Attributes:
        key: The task's key.
        worker: The tool's name for the worker.
        location: Where the answer is in the results, for messages.
        status: Whether the answer can be used.
        read_spans: Parses the answer's spans. It may raise if they are malformed.
        text: The task's text in the tool, if the results include it.
        posting: The tool's own id for the task, which changes if the task is uploaded again.
        time: When the answer was last changed, in a form that sorts by time.
        spans: The spans, once they are validated.
        fault: Why the answer is invalid, if it is.
    """

    key: object
    worker: str
    location: str
    status: AnswerStatus
    read_spans: Callable[[Task], Iterable[Span | TaskSpan]] = lambda task: ()
    text: object = None
    posting: str = ""
    time: str = ""
    spans: TaskSpans = ()
    fault: str = ""


@dataclass
class CollectedAnswers:
    """Each worker's one answer to each task, and counts of the answers that were left out.

    Attributes:
        by_task: The answers by task key, and then by worker.
        paid: How many answers each worker is to be paid for.
        left_out: How many answers were left out for each reason.
        faults: A message for each invalid answer.
    """

    by_task: dict[str, dict[str, WorkerAnswer]] = field(default_factory=dict)
    paid: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def for_task(self, task: Task) -> Mapping[str, WorkerAnswer]:
        return self.by_task.get(task.key, {})


def collect_answers(
    batch: TaskBatch, given: Iterable[WorkerAnswer], all_read: bool
) -> CollectedAnswers:
    """Validate the answers, and keep one for each worker and task. Exact repeats have no effect.

    With `all_read`, an unconfirmed answer counts even if the worker changed nothing.
    """
    tasks = {task.key: (task, project) for project in batch.projects for task in project.tasks}
    postings: dict[tuple[str, str, str], WorkerAnswer] = {}
    foreign: dict[tuple[str, str, str], str] = {}
    for answer in given:
        key = str(answer.key)
        identity = key, answer.worker, answer.posting
        if key not in tasks or answer.worker in tasks[key][0].done_by:
            is_earlier = batch.is_follow_up and key.startswith(f"{batch.id}-")
            foreign[identity] = "earlier round" if is_earlier else "another batch"
            continue
        if answer.status in (AnswerStatus.ANSWERED, AnswerStatus.UNCONFIRMED):
            _validate_answer(answer, *tasks[key], all_read)
        postings[identity] = max(answer, postings.get(identity, answer), key=_priority)

    answers = CollectedAnswers(left_out=Counter(foreign.values()))
    for (key, worker, _), answer in sorted(postings.items()):
        if answer.status not in (AnswerStatus.ANSWERED, AnswerStatus.SKIPPED):
            answers.left_out[answer.status.value] += 1
        if answer.status is AnswerStatus.INVALID:
            answers.faults.append(f"{answer.location}, task {key}, by {worker}: {answer.fault}")
        answers.paid[worker] += answer.status is AnswerStatus.ANSWERED
        if answer.status not in (AnswerStatus.DRAFT, AnswerStatus.UNCONFIRMED):
            by_worker = answers.by_task.setdefault(key, {})
            if (
                worker in by_worker
                and by_worker[worker].status is answer.status is AnswerStatus.ANSWERED
            ):
                answers.left_out["repeated"] += 1
            by_worker[worker] = max(
                answer, by_worker.get(worker, answer), key=_priority_across_postings
            )
    return answers


_RANK = {status: rank for rank, status in enumerate(AnswerStatus)}


def _priority(answer: WorkerAnswer) -> tuple[int, str]:
    return _RANK[answer.status], answer.time


def _priority_across_postings(answer: WorkerAnswer) -> tuple[bool, int, str]:
    """Rank usable answers first, because a rejection applies only to its own posting."""
    return answer.status is AnswerStatus.ANSWERED, *_priority(answer)


def _validate_answer(answer: WorkerAnswer, task: Task, project: Project, all_read: bool) -> None:
    """Read an answer's spans, and update its status.

    One bad span makes the whole answer invalid. Dropping only that span would record that the
    worker found nothing there.
    """
    try:
        if answer.text is not None and answer.text != task.text:
            raise InputError("its text is not the one that was exported")
        spans = {_validate_span(span, task.text, project) for span in answer.read_spans(task)}
    except InputError as error:
        answer.fault = (
            str(error).removeprefix(f"{SPAN_RESOLVER.where}: ").removesuffix(f". {SKIP_ADVICE}")
        )
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        answer.fault = f"a span is malformed ({error!r})"
    if answer.fault:
        answer.status = AnswerStatus.INVALID
        return
    answer.spans = tuple(sorted(span for span in spans if span.start < span.end))
    if all_read or answer.spans not in ((), task.suggested):
        answer.status = AnswerStatus.ANSWERED


def _validate_span(span: Span | TaskSpan, text: str, project: Project) -> TaskSpan:
    """Check a span's offsets and label, and return it without white space at its edges."""
    start, end, label = span.start, span.end, span.label
    if not (type(start) is type(end) is int and 0 <= start < end <= len(text)):
        raise InputError(
            f"the span from {start!r} to {end!r} does not fit a text of {len(text)} characters"
        )
    if label not in project.labels:
        raise InputError(f"the label {label!r} was not asked for, only {', '.join(project.labels)}")
    covered = text[start:end]
    start += len(covered) - len(covered.lstrip())
    return TaskSpan(start, start + len(covered.strip()), label)
