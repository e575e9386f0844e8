"""The words of tasks, for the tools in which a worker marks whole words."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.tokens import segment
from vermeil.workflows.tasks.batch import Task

Words = list[list[int]]  # [start, end]


def words_of(tasks: Sequence[Task], conventions: Conventions) -> list[Words]:
    """Words are divided wherever a span on show begins or ends inside one."""
    corpus = Corpus.of_texts([task.text for task in tasks])
    edges = [
        base + offset
        for base, task in zip(corpus.base.tolist(), tasks, strict=False)
        for mark in chain(task.suggested, *task.choices.values())
        for offset in (mark.start, mark.end)
    ]
    tokens = segment(corpus, conventions).cut_at(np.array(edges, np.int64))
    table = corpus.table_at(tokens.start, tokens.end)
    pairs = np.column_stack([table.start, table.end]).tolist()
    return [pairs[first:last] for first, last in pairwise(tokens.doc_bounds.tolist())]
