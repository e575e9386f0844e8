"""Draws examples and check questions from the gold.

Workers must not be able to tell a check question from a real task. So each check copies a real
task's length, context and number of workers, and the way in which the tasks space punctuation.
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
from vermeil.corpus.segmentation.segmenter import learn_sentence_conventions
from vermeil.corpus.trimming import trim_spans
from vermeil.workflows.tasks.batch import AnnotatedExample, Task, TaskSpan
from vermeil.workflows.tasks.passages import (
    PassageSplitter,
    shorten_context,
    spans_by_task,
    word_offsets,
)

_EXAMPLES_PER_LABEL = 2
_IDEAL_EXAMPLE_LENGTH = 70  # characters
_CANDIDATES_PER_SIDE = 4  # A check is one of this many just shorter or longer than a task.
_EMPTY_CHECK_INTERVAL = 3  # Every third check has no span, so always answering "none" scores 33%.
_SPACING_SAMPLE_SIZE = 2000  # This many tasks show whether the text is tokenised.
_SPACED_PUNCTUATION = re.compile(r" [.,;:!?](?!\S)")
_CLOSED_PUNCTUATION = re.compile(r"\w[.,;:!?](?!\S)")
_TOKENISER_SPACE = re.compile(
    r" (?=(?:[.,;:!?%)\]”]+|n['’]t|['’](?:s|re|ve|ll|d|m))(?!\S))|(?<=[(\[“]) |(?<=(?<!\S)[@#$£€]) "
)


class GoldQuestions:
    """Turns gold passages into examples and check questions. No passage is used as both."""

    def __init__(self, corpus: Corpus, whole_documents: bool, conventions: Conventions):
        self.corpus, self.conventions = corpus, conventions
        self.spans = trim_spans(corpus, corpus.spans, False)
        sentence_conventions = learn_sentence_conventions(corpus)
        self.sentences = PassageSplitter(corpus, False, sentence_conventions)
        self.passages = (
            PassageSplitter(corpus, True, sentence_conventions)
            if whole_documents
            else self.sentences
        )
        self.used_examples: set[tuple[int | None, str]] = set()

    def examples(self, labels: Sequence[str]) -> list[AnnotatedExample]:
        """Return short sentences that show each label, and one sentence with no span."""
        candidates = self._annotated_passages(self.sentences, labels)
        candidates.sort(key=lambda task: abs(len(task.text) - _IDEAL_EXAMPLE_LENGTH))
        chosen: dict[str, Task] = {}
        for label in labels:
            with_label = (
                t for t in candidates if any(span.label == label for span in t.truth or ())
            )
            unused = [task for task in with_label if task.text not in chosen]
            chosen |= {task.text: task for task in unused[:_EXAMPLES_PER_LABEL]}
        if chosen and (empty := next((task for task in candidates if not task.truth), None)):
            chosen[empty.text] = empty
        self.used_examples |= {(task.doc, task.text) for task in chosen.values()}
        return [AnnotatedExample(task.text, task.truth or ()) for task in chosen.values()]

    def checks(
        self, labels: Sequence[str], count: int, tasks: Sequence[Task], random: Random
    ) -> list[Task]:
        """Return up to `count` check questions that look like `tasks`."""
        candidates = self._drop_repeats(self._annotated_passages(self.passages, labels), tasks)
        if not candidates:
            return []
        candidates = self._drop_partial_words(_match_spacing(candidates, tasks, self.conventions))
        without_spans = [task for task in candidates if not task.truth]
        with_spans = [task for task in candidates if task.truth]
        for pool in (without_spans, with_spans):
            random.shuffle(pool)
            pool.sort(key=lambda task: len(task.text))
        checks = []
        for number in range(1, count + 1):
            pool = (
                without_spans
                if without_spans and number % _EMPTY_CHECK_INTERVAL == 0
                else with_spans
            )
            if not pool:
                break
            checks.append(_pop_similar_check(random.choice(tasks), pool, candidates, random))
        return checks

    def _annotated_passages(self, passages: PassageSplitter, labels: Sequence[str]) -> list[Task]:
        """Return, as tasks with their `truth`, the passages that are fully annotated for `labels`.

        A passage is left out if a span crosses its edge, or if two of its spans overlap.
        """
        if not set(labels) <= set(self.corpus.labels):
            return []  # The gold says nothing about a label that it never uses.
        start, end = self.corpus.positions(passages.table)
        is_complete = np.all(asked_mask(self.corpus, start, end, labels), axis=1)
        span_start, span_end = self.corpus.positions(self.spans)
        first = np.searchsorted(end, span_start, "right")
        last = np.searchsorted(start, span_end) - 1
        is_complete[np.concatenate([first[first < last], last[first < last]])] = False
        tasks = passages.tasks_with_context(passages.table[is_complete])
        for task, truth in zip(tasks, spans_by_task(tasks, self.spans, labels), strict=True):
            task.truth = truth
        return [
            task
            for task in tasks
            if all(one.end <= other.start for one, other in pairwise(task.truth or ()))
        ]

    def _drop_repeats(self, candidates: list[Task], tasks: Sequence[Task]) -> list[Task]:
        """Drop the passages that a worker would also see as a task, as an example or twice."""
        texts = [task.text for task in tasks] + [text for _, text in self.used_examples]
        seen = {"".join(text.split()) for text in texts}
        fresh = {"".join(task.text.split()): task for task in candidates}
        shown = {doc for doc, _ in self.used_examples} if self.passages.whole_documents else set()
        return [task for text, task in fresh.items() if text not in seen and task.doc not in shown]

    def _drop_partial_words(self, candidates: list[Task]) -> list[Task]:
        """Drop the passages whose answer cannot be given by marking whole words."""
        kept = []
        for task, words in zip(candidates, word_offsets(candidates, self.conventions), strict=True):
            starts, ends = {start for start, _ in words}, {end for _, end in words}
            if all(span.start in starts and span.end in ends for span in task.truth or ()):
                kept.append(task)
        return kept


def _pop_similar_check(
    real_task: Task, pool: list[Task], candidates: list[Task], random: Random
) -> Task:
    """Remove from `pool`, which is sorted by length, a check that resembles `real_task`."""

    def distance(index: int) -> tuple[int, int]:
        check = pool[index]
        missing_context = bool(real_task.before and not check.before) + bool(
            real_task.after and not check.after
        )
        return missing_context, abs(len(check.text) - len(real_task.text))

    nearest = bisect_left(pool, len(real_task.text), key=lambda task: len(task.text))
    indices = range(
        max(nearest - _CANDIDATES_PER_SIDE, 0), min(nearest + _CANDIDATES_PER_SIDE, len(pool))
    )
    check = pool.pop(min(indices, key=distance))
    # Where the gold has no context, other gold sentences serve as context.
    others = [
        task.text
        for task in random.sample(candidates, min(3, len(candidates)))
        if task is not check
    ]
    first, last = (others[0], others[-1]) if others else (real_task.before, real_task.after)
    before = real_task.before and (check.before or shorten_context(first, leading=True))
    after = real_task.after and (check.after or shorten_context(last, leading=False))
    return Task(check.text, before, after, truth=check.truth, workers=real_task.workers)


def _is_tokenised(tasks: Sequence[Task]) -> bool:
    text = " ".join(task.text for task in tasks[:_SPACING_SAMPLE_SIZE])
    return len(_SPACED_PUNCTUATION.findall(text)) > len(_CLOSED_PUNCTUATION.findall(text))


def _match_spacing(
    candidates: list[Task], tasks: Sequence[Task], conventions: Conventions
) -> list[Task]:
    """Space the punctuation of `candidates` as it is spaced in `tasks`.

    Tokenised gold ("Leeds , then .") would stand out among raw text, and the other way round.
    """
    tokenised = _is_tokenised(tasks)
    if tokenised == _is_tokenised(candidates):
        return candidates
    parts = [part for task in candidates for part in (Task(task.before), task, Task(task.after))]
    if tokenised:
        edits = [
            [(end, 1) for (_, end), (start, _) in pairwise(words) if start == end]
            for words in word_offsets(parts, conventions)
        ]
    else:
        edits = [[(m.start(), -1) for m in _TOKENISER_SPACE.finditer(p.text)] for p in parts]
    parts = list(map(_edit_spaces, parts, edits))
    return [
        replace(task, before=before.text, after=after.text)
        for before, task, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def _edit_spaces(task: Task, edits: list[tuple[int, int]]) -> Task:
    """Apply `edits` to a task. Each is an offset, with 1 to add a space or -1 to remove one."""
    characters = list(task.text)
    for offset, change in edits:
        characters[offset] = " " + characters[offset] if change > 0 else ""
    ends = np.cumsum([len(piece) for piece in characters]).tolist()
    spans = tuple(TaskSpan(ends[m.start] - 1, ends[m.end - 1], m.label) for m in task.truth or ())
    return replace(task, text="".join(characters), truth=spans)


def corrupt_suggestions(checks: Sequence[Task], conventions: Conventions, random: Random) -> None:
    """Add mistakes to the checks' suggested spans until at most half of the checks open right.

    Otherwise a model that was trained on the gold would give away every answer, and a worker who
    accepted all suggestions would pass. A mistake drops a span or the last word of one.
    """
    right = [check for check in checks if check.suggested == check.truth]
    nonempty = [check for check in right if check.truth]
    corrupted = random.sample(nonempty, max(0, min(len(nonempty), len(right) - len(checks) // 2)))
    for check, words in zip(corrupted, word_offsets(corrupted, conventions), strict=True):
        spans = list(check.suggested)
        start, end, label = spans.pop(random.randrange(len(spans)))
        inner_ends = [word_end for _, word_end in words if start < word_end < end]
        if inner_ends and random.random() < 0.5:
            spans.append(TaskSpan(start, inner_ends[-1], label))
        check.suggested = tuple(sorted(spans))
