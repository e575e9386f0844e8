"""What a format cannot hold: counted aloud, and never turned into "nothing here" unasked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus, Region
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.corpus import MADE_ID_PREFIX
from vermeil.corpus.relabelling import known_labels
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.settings.files import WriteOptions

FRAGMENTS = "fragments"  # the field in which a discontinuous span lists its parts
ASSUME_ADVICE = "Write .jsonl, or convert with --assume-outside to call the rest 'no entities'."
_NO_LABEL_LIMITS = "cannot say which labels were asked about in {}"


@dataclass(frozen=True)
class Holds:
    """What a format can express besides text and plain spans."""

    ids: bool = True
    annotators: bool = False
    scores: bool = False
    fragments: bool = False
    tokens: bool = False
    pos: bool = False
    fields: bool = False
    span_fields: bool | tuple[str, ...] = False  # all, none or these
    unannotated: bool = False  # it can mark a document as not annotated
    partial: bool = False  # it can mark part of one so, or its writer deals with that
    tags: bool = False  # it has a tag for each token, and O denies every label at once


EVERYTHING = Holds(True, True, True, True, True, True, True, True, True, True)


def fitted(
    batches: Iterable[Corpus],
    holds: Holds,
    output: PathName,
    writing: WriteOptions,
    tally: DataNotes,
) -> Iterator[Corpus]:
    """The documents that the format can tell the truth about."""
    labelled = None
    limits = _LabelLimits(output)
    for batch in filter(len, batches):
        if writing.get("assume_outside"):
            batch = replace(batch, annotated=np.ones(len(batch), bool), asked=[None] * len(batch))
        if holds.tags or not holds.partial:
            batch = limits.checked(batch, tally)
        if not holds.partial and batch.asked.count(None) < len(batch):
            batch = _without_regions(batch, output, tally)
        if not holds.unannotated:
            if labelled is False and batch.annotated.any():
                cause = "annotated documents follow unannotated ones, and it cannot mix them"
                raise InputError.at(output, None, cause, ASSUME_ADVICE)
            labelled = labelled or bool(batch.annotated.any())
            if labelled and not batch.annotated.all():
                message = "left out {} that nobody annotated (--assume-outside writes them)"
                tally.add(message, "document", int(np.sum(~batch.annotated)))
                batch = batch[batch.annotated]
        if holds is not EVERYTHING:
            _count_losses(batch, holds, tally)
        if len(batch):
            yield batch


class _LabelLimits:
    """A format that cannot say which labels were asked implies all those in the file.

    The writers see one batch at a time, so this compares the batches with each other.
    """

    def __init__(self, output: PathName):
        self.output = output
        self.labels: set[str] = set()
        self.allowed: set[str] | None = None  # the labels that every limited batch speaks for

    def checked(self, batch: Corpus, tally: DataNotes) -> Corpus:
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
        # A tagger's output asks the same of every document, which spares the writers a search.
        if (
            first
            and first[0] == Region(labels=first[0].labels)
            and set(first[0].labels or ()) == labels
            and batch.asked.count(first) == batch.annotated.sum() == len(batch)
        ):
            tally.add(_NO_LABEL_LIMITS, "document", len(batch))
            return replace(batch, asked=[None] * len(batch))
        return batch


def asked_labels(corpus: Corpus, start: Ints, end: Ints, answered: bool = True) -> Bools:
    """For each stretch and each label that the corpus uses or names, whether it was asked."""
    return asked_mask(corpus, start, end, sorted(known_labels(corpus)) or [""], answered)


def count_label_limits(corpus: Corpus, tally: DataNotes) -> None:
    limited = sum(any(r.labels is not None for r in regions) for regions in corpus.asked if regions)
    tally.add(_NO_LABEL_LIMITS, "document", limited)


def _without_regions(batch: Corpus, output: PathName, tally: DataNotes) -> Corpus:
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
    count_label_limits(batch[annotated], tally)
    selected = sum(map(bool, batch[~annotated].asked))
    tally.add("cannot hold the asked regions of {}", "document", selected)
    return replace(batch, annotated=annotated, asked=[None] * len(batch))


def _count_losses(batch: Corpus, holds: Holds, tally: DataNotes) -> None:
    def lose(held: bool, what: str, noun: str, count: int) -> None:
        tally.add(f"cannot hold the {what} of {{}}", noun, 0 if held else count)

    extras = [] if batch.spans.extras is None else list(filter(None, batch.spans.extras))
    given_ids = sum(not name.startswith(MADE_ID_PREFIX) for name in filter(None, batch.ids))
    tokens = batch.tokens
    lose(holds.ids, "id", "document", given_ids)
    lose(holds.annotators, "annotator", "document", sum(map(bool, batch.annotators)))
    lose(holds.fields, "other fields", "document", sum(map(bool, batch.extras)))
    lose(holds.tokens, "tokenisation", "document", int(np.sum(np.diff(tokens.doc, prepend=-1) > 0)))
    lose(holds.pos, "POS tag", "token", int(np.sum(tokens.label >= 0)))
    lose(holds.scores, "score", "span", int(np.sum(~np.isnan(batch.spans.score))))
    if holds.span_fields is not True:
        held = {FRAGMENTS, *(holds.span_fields or ())}
        lose(False, "other fields", "span", sum(bool(own.keys() - held) for own in extras))
    if not holds.fragments:
        message = "wrote {} from first part to last, gaps included"
        tally.add(message, "discontinuous span", sum(FRAGMENTS in own for own in extras))
