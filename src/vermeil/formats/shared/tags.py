"""Formats with a tag on each token: from their tags to a corpus's spans, and back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus, Document, schemes
from vermeil.corpus.asked import is_fully_judged, regions_by_document
from vermeil.corpus.corpus import BATCH_CHARACTERS, number_labels
from vermeil.corpus.segmentation.flat_spans import FlatSpans, fit_to_tokens
from vermeil.corpus.segmentation.tokens import segment
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import asked_labels, count_label_limits
from vermeil.settings.files import WriteOptions

NOT_A_TAG, UNKNOWN = -1, -2  # roles beside those in `schemes`


def roles_and_labels(tags: Sequence[str | None], bare: bool) -> tuple[Ints, Ints, list[str]]:
    """None is a token that nobody judged. With `bare`, `PER` stands for `I-PER`."""

    def parsed(tag: str | None) -> tuple[int, str | None]:
        if tag is None:
            return UNKNOWN, None
        if found := schemes.parse_tag(tag):
            role, label = found
            return role, label.upper() if label and tag[0].islower() else label  # b-np is B-NP
        if bare and tag in ("B", "I"):
            return (schemes.BEGIN if tag == "B" else schemes.INSIDE), "ENTITY"
        return (schemes.INSIDE, tag) if bare and tag else (NOT_A_TAG, None)

    pairs = list(map(parsed, tags))
    return np.array([role for role, _ in pairs], np.int64), *number_labels([n for _, n in pairs])


def are_bare(tags: Iterable[str | None]) -> bool:
    named = {tag for tag in tags if tag and tag.upper() != "O"}
    return bool(named) and not any(map(schemes.parse_tag, named))


class TagReader:
    """Decodes the tags of one file, and finds out which scheme they follow best."""

    def __init__(self, name: str, tally: DataNotes, scheme: str | None = None):
        self.name, self.tally, self.scheme = name, tally, scheme
        self._invalid: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def annotate(
        self, corpus: Corpus, role: Ints, label: Ints, labels: list[str], lines: Ints | None = None
    ) -> Corpus:
        """`corpus` has tokens and sentences; `role`, `label` and `lines` have a row per token."""
        start, end = corpus.positions(corpus.tokens)
        opens = np.zeros(len(start) + 1, bool)
        opens[np.searchsorted(start, corpus.positions(corpus.sentences)[0])] = True
        known = role != UNKNOWN
        role = np.where(known, role, schemes.OUTSIDE)
        first, last, span_label = schemes.decode(role, label, opens[:-1])
        for name, invalid in schemes.invalid_spans(role, first, last, span_label, opens).items():
            self._invalid[name] += len(invalid)
            if len(invalid) and lines is not None:
                self._first.setdefault(name, f", line {lines[first[invalid[0]]]}")
        spans = corpus.table_at(start[first], end[last - 1], span_label, labels)
        corpus = replace(corpus, spans=spans, annotated=np.ones(len(corpus), bool))
        return corpus if known.all() else with_known_tokens(corpus, known)

    def annotate_documents(
        self, tagged: Iterable[tuple[Document, Sequence[str | None] | None]]
    ) -> Iterator[Corpus]:
        """Batches from tokenised documents and their tags, which are None where there are none."""
        held, size = [], 0
        for pair in tagged:
            held.append(pair)
            size += len(pair[0].text) + 1
            if size > BATCH_CHARACTERS // 4:
                yield self._batch(held)
                held, size = [], 0
        if held:
            yield self._batch(held)
        self.finish()

    def _batch(self, tagged: list[tuple[Document, Sequence[str | None] | None]]) -> Corpus:
        corpus = Corpus.of([document for document, _ in tagged], self.name)
        tags = [tag for doc, own in tagged for tag in own or [None] * len(doc.tokens or ())]
        distinct = {tag: i for i, tag in enumerate(dict.fromkeys(tags))}
        role, label, labels = roles_and_labels(list(distinct), are_bare(distinct))
        if NOT_A_TAG in role:
            odd = list(distinct)[int(np.argmax(role == NOT_A_TAG))]
            raise ValueError(f"{odd!r} is not a tag such as O, B-PER or I-PER")
        ids = np.fromiter(map(distinct.__getitem__, tags), np.int64, len(tags))
        corpus = self.annotate(corpus, role[ids], label[ids], labels)
        return replace(corpus, annotated=corpus.annotated & [own is not None for _, own in tagged])

    def finish(self) -> None:
        if not self._invalid:
            return
        scheme = self.scheme or min(self._invalid, key=self._invalid.__getitem__)
        self.tally.schemes.add(scheme)
        self.tally.invalid_tags += self._invalid[scheme]
        message = f"Read {{}} with tags that are invalid in {scheme.upper()}, as conlleval would"
        self.tally.add(
            message, "span", self._invalid[scheme], self.name + self._first.get(scheme, "")
        )


def with_known_tokens(corpus: Corpus, known: Bools) -> Corpus:
    """The corpus, speaking only for the given tokens that are `known`."""
    doc = corpus.tokens.doc
    joins = np.zeros(len(known) + 1, bool)
    joins[1:-1] = known[1:] & known[:-1] & (doc[1:] == doc[:-1])
    start, end = corpus.positions(corpus.tokens)
    runs = corpus.table_at(start[known & ~joins[:-1]], end[known & ~joins[1:]])
    some, gaps = (np.bincount(doc[rows], minlength=len(corpus)) > 0 for rows in (known, ~known))
    regions = regions_by_document(runs[gaps[runs.doc]], corpus.lengths)
    asked = [own or None for own in regions]
    return replace(corpus, annotated=corpus.annotated & (some | ~gaps), asked=asked)


@dataclass(frozen=True, eq=False)
class Tagged:
    """A corpus as tokens with tags: token `t` has `names[ids[t]]`, if it is `known`."""

    flat: FlatSpans
    ids: Ints
    names: list[str]
    known: Bools

    def tags(self, unknown: str | None) -> list[str | None]:
        return np.array([*self.names, unknown], object)[np.where(self.known, self.ids, -1)].tolist()


def tagged(batch: Corpus, writing: WriteOptions, tally: DataNotes) -> Tagged:
    scheme = schemes.scheme_named(writing.get("scheme") or "iob2")
    flat = fit_to_tokens(segment(batch))
    for what, count in flat.counts.items():
        tally.add(f"{{}} {what}", "span", count)
    tokens = flat.tokens
    tally.add("wrote {} once", "repeated span", len(batch.spans) - len(batch.spans.distinct()))
    start, end = batch.positions(flat.spans)
    padded = (start != tokens.start[flat.first]) | (end != tokens.end[flat.last - 1])
    tally.add("trimmed white space from the edges of {}", "span", int(padded.sum()))
    role, label = schemes.encode(flat.first, flat.last, flat.spans.label, len(tokens))
    if scheme == schemes.SCHEMES["io"]:
        touching = (flat.first[1:] == flat.last[:-1]) & ~tokens.opens[flat.first[1:]]
        merged = touching & (flat.spans.label[1:] == flat.spans.label[:-1])
        tally.add("IO tags merged {} into the one before", "span", int(merged.sum()))
    known = np.ones(len(tokens), bool)
    if not is_fully_judged(batch):
        known = asked_labels(batch, tokens.start, tokens.end).all(axis=1) | (
            role != schemes.OUTSIDE
        )
        count_label_limits(batch, tally)
    return Tagged(
        flat, *schemes.tag_ids(role, label, tokens.opens, flat.spans.labels, scheme), known
    )


def count_selections(batch: Corpus, tally: DataNotes) -> None:
    selected = sum(
        bool(own) and not done for own, done in zip(batch.asked, batch.annotated, strict=True)
    )
    tally.add("cannot hold the asked regions of {}", "unannotated document", selected)
