"""Declares what each format can store, and counts what is lost when writing it.

Text that nobody annotated is never written as having no entities, unless the user asks for that
with `assume_outside`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus, Region
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.corpus import GENERATED_ID_PREFIX
from vermeil.corpus.relabelling import known_labels
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.settings.files import WriteOptions

FRAGMENTS = "fragments"  # the field in which a discontinuous span lists its parts
ASSUME_ADVICE = (
    "Write .jsonl, or convert with `assume_outside=True` to write that text as having no entities."
)
_ASKED_LABELS_LOST = "cannot say which labels were asked about in {}"


@dataclass(frozen=True)
class Capabilities:
    """What a format can store besides text and simple spans."""

    ids: bool = True
    annotators: bool = False
    scores: bool = False
    fragments: bool = False
    tokens: bool = False
    pos: bool = False
    fields: bool = False
    span_fields: bool | tuple[str, ...] = False  # all of them, none, or those named
    unannotated: bool = False  # it can mark a document as not annotated
    partial: bool = False  # it can mark part of a document so, or its writer checks this
    tags: bool = False  # it has a tag for each token, so O rules out every label at once


EVERYTHING = Capabilities(
    annotators=True,
    scores=True,
    fragments=True,
    tokens=True,
    pos=True,
    fields=True,
    span_fields=True,
    unannotated=True,
    partial=True,
)


def restrict_to_capabilities(
    batches: Iterable[Corpus],
    capabilities: Capabilities,
    output: PathName,
    options: WriteOptions,
    notes: DataNotes,
) -> Iterator[Corpus]:
    """Yield the batches, reduced to what the format can store, and count what is lost.

    Raises `InputError` where the file would wrongly say that unannotated text has no entities.
    """
    labelled = None
    label_check = _AskedLabelCheck(output)
    for batch in filter(len, batches):
        if options.get("assume_outside"):
            batch = replace(batch, annotated=np.ones(len(batch), bool), asked=[None] * len(batch))
        if capabilities.tags or not capabilities.partial:
            batch = label_check.check(batch, notes)
        if not capabilities.partial and batch.asked.count(None) < len(batch):
            batch = _drop_regions(batch, output, notes)
        if not capabilities.unannotated:
            if labelled is False and batch.annotated.any():
                cause = "annotated documents follow unannotated ones, and it cannot mix them"
                raise InputError.at(output, None, cause, ASSUME_ADVICE)
            labelled = labelled or bool(batch.annotated.any())
            if labelled and not batch.annotated.all():
                message = "left out {} that nobody annotated (`assume_outside=True` writes them)"
                notes.add(message, "document", int(np.sum(~batch.annotated)))
                batch = batch[batch.annotated]
        if capabilities is not EVERYTHING:
            _count_losses(batch, capabilities, notes)
        if len(batch):
            yield batch


class _AskedLabelCheck:
    """Checks that every batch was annotated for all the labels in the output.

    A format that cannot list the asked labels implies that every document was annotated for every
    label in the file. A writer sees only one batch at a time, so it cannot check this itself.
    """

    def __init__(self, output: PathName):
        self.output = output
        self.labels: set[str] = set()
        self.allowed: set[str] | None = (
            None  # the labels that every batch with a label list was asked about
        )

    def check(self, batch: Corpus, notes: DataNotes) -> Corpus:
        """Check a batch against the earlier ones, and drop its `asked` if that says nothing more."""
        if not batch.annotated.any():
            return batch
        labels, first = known_labels(batch), batch.asked[0]
        self.labels |= labels
        answered = filter(None, compress(batch.asked, batch.annotated))
        if any(all(region.labels is not None for region in regions) for regions in answered):
            self.allowed = labels if self.allowed is None else self.allowed & labels
        if self.allowed is not None and (unasked := self.labels - self.allowed):
            names = ", ".join(sorted(unasked))
            cause = f"this format cannot say that some documents were not asked about {names}"
            raise InputError.at(self.output, None, cause, ASSUME_ADVICE)
        # A tagger's output asks the same of every document, so the writers need not look at it.
        if (
            first
            and first[0] == Region(labels=first[0].labels)
            and set(first[0].labels or ()) == labels
            and batch.asked.count(first) == batch.annotated.sum() == len(batch)
        ):
            notes.add(_ASKED_LABELS_LOST, "document", len(batch))
            return replace(batch, asked=[None] * len(batch))
        return batch


def asked_labels(corpus: Corpus, start: Ints, end: Ints, answered: bool = True) -> Bools:
    """Return whether each range of text (row) was asked about each known label (column)."""
    return asked_mask(corpus, start, end, sorted(known_labels(corpus)) or [""], answered)


def note_lost_label_lists(corpus: Corpus, notes: DataNotes) -> None:
    """Count the documents whose list of asked labels is lost."""
    limited = sum(any(r.labels is not None for r in regions) for regions in corpus.asked if regions)
    notes.add(_ASKED_LABELS_LOST, "document", limited)


def _drop_regions(batch: Corpus, output: PathName, notes: DataNotes) -> Corpus:
    """Remove the asked regions from a batch, and refuse documents that are partly annotated."""
    start = batch.base[1:] - 1 - [len(text.lstrip()) for text in batch.texts]
    end = np.maximum(batch.base[:-1] + [len(text.rstrip()) for text in batch.texts], start)
    annotated = batch.annotated & np.array([regions != () for regions in batch.asked])
    partial = annotated & ~asked_labels(batch, start, end).all(axis=1) & (start < end)
    if partial.any():
        cause = (
            f"this format cannot say what was not asked, and that affects at least "
            f"{count_noun(int(partial.sum()), 'document')} ({batch.describe(int(partial.argmax()))})"
        )
        raise InputError.at(output, None, cause, ASSUME_ADVICE)
    note_lost_label_lists(batch[annotated], notes)
    selected = sum(map(bool, batch[~annotated].asked))
    notes.add("cannot hold the asked regions of {}", "document", selected)
    return replace(batch, annotated=annotated, asked=[None] * len(batch))


def _count_losses(batch: Corpus, capabilities: Capabilities, notes: DataNotes) -> None:
    def count_loss(held: bool, what: str, noun: str, count: int) -> None:
        notes.add(f"cannot hold the {what} of {{}}", noun, 0 if held else count)

    extras = [] if batch.spans.extras is None else list(filter(None, batch.spans.extras))
    given_ids = sum(not name.startswith(GENERATED_ID_PREFIX) for name in filter(None, batch.ids))
    tokens = batch.tokens
    count_loss(capabilities.ids, "id", "document", given_ids)
    count_loss(capabilities.annotators, "annotator", "document", sum(map(bool, batch.annotators)))
    count_loss(capabilities.fields, "other fields", "document", sum(map(bool, batch.extras)))
    count_loss(
        capabilities.tokens,
        "tokenisation",
        "document",
        int(np.sum(np.diff(tokens.doc, prepend=-1) > 0)),
    )
    count_loss(capabilities.pos, "POS tag", "token", int(np.sum(tokens.label >= 0)))
    count_loss(capabilities.scores, "score", "span", int(np.sum(~np.isnan(batch.spans.score))))
    if capabilities.span_fields is not True:
        held = {FRAGMENTS, *(capabilities.span_fields or ())}
        count_loss(False, "other fields", "span", sum(bool(own.keys() - held) for own in extras))
    if not capabilities.fragments:
        message = "wrote {} from first part to last, gaps included"
        notes.add(message, "discontinuous span", sum(FRAGMENTS in own for own in extras))
