"""A review of `audit`'s findings or `merge`'s disputes, which corrects the corpus."""

import shlex
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.errors import InputError
from vermeil.feedback import muted
from vermeil.files.output import PathName, refuse_replacing
from vermeil.io.corpora import Inputs, as_list, path_inputs, read_together, write
from vermeil.settings.files import ReadOptions
from vermeil.workflows.annotation.background import as_annotate
from vermeil.workflows.annotation.gold_file import GOLD_FILE
from vermeil.workflows.annotation.items import REVIEW, AnnotationItem, as_documents, shifted
from vermeil.workflows.annotation.session import AnnotationSession
from vermeil.workflows.audit.corrections import apply_corrections

CORRECTED_FILE = "corrected.jsonl"

_WRITE_PAUSE_SECONDS = 5


@dataclass(frozen=True)
class ReviewCase:
    """A sentence to review, whose item suggests the spans that it has now.

    Attributes:
        opinions: The spans of each annotator, or the audit's "annotated" and "suggested".
        doubt: How likely it is to be wrong, on the scale of the file that listed it.
        reasons: Why the audit suspects it.
    """

    item: AnnotationItem
    opinions: dict[str, tuple[Span, ...]]
    doubt: float
    reasons: list[str] = field(default_factory=list)


class ReviewSession(AnnotationSession):
    """Hands out each doubtful sentence once, and keeps `corrected.jsonl` in the folder current.

    Args:
        corpus: The corpus that was audited, or the output of the merge.
        folder: Where the answers and the corrected corpus are kept.
        findings: The `.jsonl` output of `audit`, or the disputes of `merge`.
        annotator: The reviewer's name.
    """

    mode = "a review"

    def __init__(
        self,
        corpus: Inputs,
        folder: PathName,
        findings: Inputs,
        annotator: str | None = None,
        **reading: Unpack[ReadOptions],
    ):
        super().__init__(folder, annotator)
        corpus, findings = as_list(corpus), as_list(findings)
        for output in (GOLD_FILE, CORRECTED_FILE):
            refuse_replacing(self.folder / output, path_inputs(corpus, findings))
        with self._opening():
            [self._corpus], [lines] = (
                read_together([corpus], reading),
                read_together([findings], {}),
            )
            self.cases = _read_cases(lines, self._corpus.labels)
            asked = (label for case in self.cases.values() for label in case.item.labels)
            self.labels = tuple(sorted(set(asked)))
            # Both raise if the corpus lacks a document, which is better found out before the work.
            apply_corrections([self._corpus], _as_questions(lines))
            self._corrected()
            self._add_job("write the corrected corpus", self._write, _WRITE_PAUSE_SECONDS)

    def _answers_changed(self) -> None:
        for job in self._jobs:
            job.request()

    def _corrected(self) -> Corpus:
        answers = as_documents(item for item in self._store.items() if item.answer.labels)
        return apply_corrections([self._corpus], answers)[0].corpus

    def _write(self) -> None:
        with as_annotate(self.folder), muted():
            write(self._corrected(), self.folder / CORRECTED_FILE)

    def _labels_for(self, item: AnnotationItem) -> tuple[str, ...]:
        return self.cases[item.place].item.labels if item.place in self.cases else self.labels

    def _new_item(self, annotator: str) -> AnnotationItem | None:
        given = {item.place for item in self._store.items()}
        left = (case.item for place, case in self.cases.items() if place not in given)
        return next((replace(item, annotator=annotator) for item in left), None)

    def _next_step(self) -> list[str]:
        command = ["vermeil", "train", str(self.folder / CORRECTED_FILE), "-o", "model"]
        return [f"Train on the corrected corpus: {shlex.join(command)}"]


def _as_questions(lines: Corpus) -> Corpus:
    """Return the lines as answers that change nothing."""
    return Corpus.of(
        (Document(line.text, (), line.id, asked=[Region(0, 0)]) for line in lines), lines.name
    )


def _read_cases(lines: Corpus, labels: list[str]) -> dict[object, ReviewCase]:
    """Return a case for each sentence by its place, the worst first. An audit may repeat one."""
    cases: dict[object, ReviewCase] = {}
    for row, (line, id) in enumerate(zip(lines, lines.written_ids(), strict=True)):
        fields = line.extras or {}
        try:
            for dispute in fields["disputes"]:
                case = _case(replace(line, id=id, extras=None), dispute, labels)
                case = cases.setdefault(case.item.place, case)
                if "reason" in fields:
                    case.reasons.append(str(fields["reason"]))
        except (KeyError, TypeError, AttributeError, ValueError):
            cause = "this line is not a finding or a dispute"
            remedy = "Give the .jsonl output of `audit`, or the file of `merge --disputes`."
            raise InputError.at(lines.describe(row), None, cause, remedy) from None
    return dict(sorted(cases.items(), key=lambda pair: -pair[1].doubt))


def _case(line: Document, dispute: dict[str, Any], corpus_labels: list[str]) -> ReviewCase:
    start, end = dispute["start"], dispute["end"]
    if not 0 <= start < end <= len(line.text):
        raise ValueError(start, end)

    def spans(records: list[dict[str, Any]]) -> tuple[Span, ...]:
        return shifted(sorted(Span(s["start"], s["end"], s["label"]) for s in records), -start)

    opinions = {name: spans(own) for name, own in dispute["answers"].items()}
    inside = (r for r in line.asked or () if start <= (r.start or 0) < end)
    labels = next(inside, Region()).labels
    used = {span.label for own in opinions.values() for span in own}
    asked = tuple(sorted({*corpus_labels, *used}) if labels is None else labels)
    item = AnnotationItem(line, start, end, "", REVIEW, False, spans(dispute["merged"]), asked)
    return ReviewCase(item, opinions, float(dispute["doubt"]))
