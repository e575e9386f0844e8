"""Examples and check questions, drawn from the gold.

A check question has to pass for any other task. It takes a real task's length, context and
number of workers, and the tasks' way of spacing punctuation.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.tokens import learn_sentence_conventions
from vermeil.corpus.trimming import trim_spans
from vermeil.workflows.tasks.batch import Example, Mark, Task
from vermeil.workflows.tasks.questions import Passages, as_context, spans_of
from vermeil.workflows.tasks.words import words_of

_EXAMPLES = 2  # for each label
_EXAMPLE_CHARACTERS = 70
_CANDIDATES = 4  # on each side of the wanted length
_EMPTY_EVERY = 3  # answering "none" throughout passes a third of the checks
_SPACED_PUNCTUATION = re.compile(r" [.,;:!?](?!\S)")
_CLOSED_PUNCTUATION = re.compile(r"\w[.,;:!?](?!\S)")
_TOKENISER_SPACE = re.compile(
    r" (?=(?:[.,;:!?%)\]”]+|n['’]t|['’](?:s|re|ve|ll|d|m))(?!\S))|(?<=[(\[“]) |(?<=(?<!\S)[@#$£€]) "
)


class Gold:
    """Each passage serves as an example or as a check question, never as both."""

    def __init__(self, corpus: Corpus, whole_documents: bool, conventions: Conventions):
        self.corpus, self.conventions = corpus, conventions
        self.spans = trim_spans(corpus, corpus.spans, False)
        breaks = learn_sentence_conventions(corpus)
        self.sentences = Passages(corpus, False, breaks)
        self.passages = Passages(corpus, True, breaks) if whole_documents else self.sentences
        self.used: set[tuple[int | None, str]] = set()

    def examples(self, labels: Sequence[str]) -> list[Example]:
        """Short sentences with each label, and one with none."""
        known = self._answered(self.sentences, labels)
        known.sort(key=lambda task: abs(len(task.text) - _EXAMPLE_CHARACTERS))
        chosen: dict[str, Task] = {}
        for label in labels:
            fitting = (t for t in known if any(mark.label == label for mark in t.truth or ()))
            chosen |= {t.text: t for t in [t for t in fitting if t.text not in chosen][:_EXAMPLES]}
        if chosen:
            chosen |= {task.text: task for task in [t for t in known if not t.truth][:1]}
        self.used |= {(task.doc, task.text) for task in chosen.values()}
        return [Example(task.text, task.truth or ()) for task in chosen.values()]

    def checks(
        self, labels: Sequence[str], count: int, tasks: Sequence[Task], random: Random
    ) -> list[Task]:
        """Up to `count` check questions that look like `tasks`."""
        known = self._unseen(self._answered(self.passages, labels), tasks)
        if not known:
            return []
        known = self._markable(_spaced_like(known, tasks, self.conventions))
        pools = [[task for task in known if bool(task.truth) == kind] for kind in (False, True)]
        for pool in pools:
            random.shuffle(pool)
            pool.sort(key=lambda task: len(task.text))
        checks = []
        for number in range(count):
            pool = pools[number % _EMPTY_EVERY != _EMPTY_EVERY - 1] or pools[True]
            if not pool:
                break
            checks.append(_take_likeness(random.choice(tasks), pool, known, random))
        return checks

    def _answered(self, passages: Passages, labels: Sequence[str]) -> list[Task]:
        """The passages for which the gold has the whole answer."""
        if not set(labels) <= set(self.corpus.labels):
            return []  # its silence about a label that it never uses means nothing
        start, end = self.corpus.positions(passages.table)
        whole = np.all(asked_mask(self.corpus, start, end, labels), axis=1)
        span_start, span_end = self.corpus.positions(self.spans)
        first, last = (
            np.searchsorted(end, span_start, "right"),
            np.searchsorted(start, span_end) - 1,
        )
        whole[np.concatenate([first[first < last], last[first < last]])] = False
        tasks = passages.tasks_at(passages.table[whole])
        for task, truth in zip(tasks, spans_of(tasks, self.spans, labels), strict=True):
            task.truth = truth
        return [
            task
            for task in tasks
            if all(one.end <= other.start for one, other in pairwise(task.truth or ()))
        ]

    def _unseen(self, known: list[Task], tasks: Sequence[Task]) -> list[Task]:
        """Without what a worker would also meet as a task, as an example or a second time."""
        seen = {
            "".join(text.split()) for text in [*(t.text for t in tasks), *(u[1] for u in self.used)]
        }
        fresh = {"".join(task.text.split()): task for task in known}
        shown = {doc for doc, _ in self.used} if self.passages.whole_documents else set()
        return [task for text, task in fresh.items() if text not in seen and task.doc not in shown]

    def _markable(self, known: list[Task]) -> list[Task]:
        """Those whose answer can be given by marking whole words."""
        fair = []
        for task, words in zip(known, words_of(known, self.conventions), strict=True):
            starts, ends = {start for start, _ in words}, {end for _, end in words}
            if all(mark.start in starts and mark.end in ends for mark in task.truth or ()):
                fair.append(task)
        return fair


def _take_likeness(model: Task, pool: list[Task], known: list[Task], random: Random) -> Task:
    """Take from `pool`, which is sorted by length, a check question that resembles `model`."""

    def unlikeness(place: int) -> tuple[int, int]:
        own = pool[place]
        lacking = bool(model.before and not own.before) + bool(model.after and not own.after)
        return lacking, abs(len(own.text) - len(model.text))

    nearest = bisect_left(pool, len(model.text), key=lambda task: len(task.text))
    places = range(max(nearest - _CANDIDATES, 0), min(nearest + _CANDIDATES, len(pool)))
    check = pool.pop(min(places, key=unlikeness))
    # Where the gold has no context, other sentences of it stand in.
    others = [task.text for task in random.sample(known, min(3, len(known))) if task is not check]
    first, last = (others[0], others[-1]) if others else (model.before, model.after)
    before = model.before and (check.before or as_context(first, leading=True))
    after = model.after and (check.after or as_context(last, leading=False))
    return Task(check.text, before, after, truth=check.truth, workers=model.workers)


def _is_tokenised(tasks: Sequence[Task]) -> bool:
    text = " ".join(task.text for task in tasks[:2000])
    return len(_SPACED_PUNCTUATION.findall(text)) > len(_CLOSED_PUNCTUATION.findall(text))


def _spaced_like(known: list[Task], tasks: Sequence[Task], conventions: Conventions) -> list[Task]:
    """Tokenised gold ("Leeds , then .") would stand out among raw text, and the other way round."""
    tokenised = _is_tokenised(tasks)
    if tokenised == _is_tokenised(known):
        return known
    parts = [part for task in known for part in (Task(task.before), task, Task(task.after))]
    if tokenised:
        edits = [
            [(end, 1) for (_, end), (start, _) in pairwise(words) if start == end]
            for words in words_of(parts, conventions)
        ]
    else:
        edits = [[(m.start(), -1) for m in _TOKENISER_SPACE.finditer(p.text)] for p in parts]
    parts = list(map(_respaced, parts, edits))
    return [
        replace(task, before=before.text, after=after.text)
        for before, task, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def _respaced(task: Task, edits: list[tuple[int, int]]) -> Task:
    """Each edit is an offset, and 1 to add a space there or -1 to remove one."""
    characters = list(task.text)
    for offset, change in edits:
        characters[offset] = " " + characters[offset] if change > 0 else ""
    ends = np.cumsum([len(piece) for piece in characters]).tolist()
    marks = tuple(Mark(ends[m.start] - 1, ends[m.end - 1], m.label) for m in task.truth or ())
    return replace(task, text="".join(characters), truth=marks)


def plant_mistakes(checks: Sequence[Task], conventions: Conventions, random: Random) -> None:
    """Spoil suggestions until at most half are right, so that accepting them all fails.

    A model that was trained on the gold would otherwise give away every answer.
    """
    right = [check for check in checks if check.suggested == check.truth]
    spoilable = [check for check in right if check.truth]
    spoilt = random.sample(spoilable, max(0, min(len(spoilable), len(right) - len(checks) // 2)))
    for check, words in zip(spoilt, words_of(spoilt, conventions), strict=True):
        marks = list(check.suggested)
        start, end, label = marks.pop(random.randrange(len(marks)))
        inner_ends = [word_end for _, word_end in words if start < word_end < end]
        if inner_ends and random.random() < 0.5:
            marks.append(Mark(start, inner_ends[-1], label))
        check.suggested = tuple(sorted(marks))
