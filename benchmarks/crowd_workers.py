"""Simulated crowd workers, who answer a Label Studio batch from hidden gold.

The rates are assumptions. Errors are correlated, as real ones are: a span that is hard for one
worker is hard for all, and the same wrong candidates tempt everyone.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from random import Random

import orjson

from vermeil import Corpus, Span
from vermeil.formats import label_studio
from vermeil.workflows.tasks.batch import load_batch


@dataclass(frozen=True)
class WorkerErrorRates:
    miss: float  # a span of the asked label is overlooked
    boundary: float  # or gets a word more or less
    confuse: float  # a span of another label is marked
    invent: float  # a capitalised word is marked
    skip: float = 0.01


CAREFUL = WorkerErrorRates(miss=0.10, boundary=0.05, confuse=0.03, invent=0.01)
SLOPPY = WorkerErrorRates(miss=0.30, boundary=0.15, confuse=0.10, invent=0.04)
IDLE = WorkerErrorRates(miss=1, boundary=0, confuse=0, invent=0, skip=0)
GUESSING = WorkerErrorRates(miss=0.8, boundary=0.5, confuse=0.2, invent=0.2, skip=0)
CROWD = [CAREFUL] * 12 + [SLOPPY] * 5 + [IDLE] * 2 + [GUESSING]


class Crowd:
    def __init__(self, truth: Corpus, seed: int):
        """`truth` has a document for each sentence that may be asked."""
        self.truth = {document.text: document.spans or () for document in truth}
        self.random = Random(seed)

    def work_on(self, folder: Path, results: Path) -> None:
        """Write what the server would export, handing each task to workers who have not had it."""
        exported = []
        for project in load_batch(folder).projects:
            for task in project.tasks:
                free = [n for n in range(len(CROWD)) if str(n) not in task.done_by]
                self.random.shuffle(free)
                annotations, wanted = [], task.workers
                while wanted and free:
                    rates = CROWD[worker := free.pop()]
                    skips = self.random.random() < rates.skip
                    spans = [] if skips else self._answer(task.text, project.labels[0], rates)
                    result = label_studio.to_result(spans, task.text)
                    annotations.append(
                        {"completed_by": worker, "was_cancelled": skips, "result": result}
                    )
                    if not skips:
                        wanted -= 1
                data = {"task": task.key, "text": task.text}
                exported.append({"data": data, "annotations": annotations})
        results.write_bytes(orjson.dumps(exported))

    def _answer(self, text: str, label: str, rates: WorkerErrorRates) -> list[Span]:
        def errs(rate: float, start: int) -> bool:
            hardness = Random(f"{text} {start} {label}").expovariate(1)
            return rate == 1 or self.random.random() < rate * hardness

        words = [word.span() for word in re.finditer(r"\S+", text)]
        marks = []
        for span in self.truth[text]:
            is_asked = span.label == label
            if errs(rates.miss if is_asked else rates.confuse, span.start) != is_asked:
                ends = [end for _, end in words if span.start < end < span.end][-1:]
                ends += [end for _, end in words if end > span.end][:1]
                slips = ends and self.random.random() < rates.boundary
                marks.append((span.start, self.random.choice(ends) if slips else span.end))
        marks += [w for w in words if text[w[0]].isupper() and errs(rates.invent, -1 - w[0])]
        flat: list[Span] = []
        for start, end in marks:
            if all(end <= other.start or other.end <= start for other in flat):
                flat.append(Span(start, end, label))
        return flat
