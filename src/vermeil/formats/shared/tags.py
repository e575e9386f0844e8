"""Converts between token tags and spans, for the formats that have a tag on each token."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus, Document, schemes
from vermeil.corpus.asked import is_fully_annotated, regions_by_document
from vermeil.corpus.corpus import BATCH_CHARACTERS, number_labels
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.tokens import FlatSpans, fit_to_tokens
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import asked_labels, note_lost_label_lists
from vermeil.settings.files import WriteOptions

NOT_A_TAG, UNKNOWN = -1, -2  # tag roles in addition to those in `schemes`


def parse_tags(tags: Sequence[str | None], bare: bool) -> tuple[Ints, Ints, list[str]]:
    """Return each tag's role (such as begin or inside) and label id, and the label names.

    A tag of None marks an unannotated token. With `bare`, `PER` stands for `I-PER`.
    """

    def parse(tag: str | None) -> tuple[int, str | None]:
        if tag is None:
            return UNKNOWN, None
        if found := schemes.parse_tag(tag):
            role, label = found
            return role, label.upper() if label and tag[0].islower() else label  # b-np is B-NP
        if bare and tag in ("B", "I"):
            return (schemes.BEGIN if tag == "B" else schemes.INSIDE), "ENTITY"
        return (schemes.INSIDE, tag) if bare and tag else (NOT_A_TAG, None)

    pairs = list(map(parse, tags))
    return np.array([role for role, _ in pairs], np.int64), *number_labels([n for _, n in pairs])


def are_bare_labels(tags: Iterable[str | None]) -> bool:
    """Return whether the tags are labels without a prefix, such as `PER`."""
    named = {tag for tag in tags if tag and tag.upper() != "O"}
    return bool(named) and not any(map(schemes.parse_tag, named))


class TagReader:
    """Decodes the tags of one file into spans, and finds the scheme that they follow best."""

    def __init__(self, name: str, notes: DataNotes, scheme: str | None = None):
        self.name, self.notes, self.scheme = name, notes, scheme
        self._invalid: Counter[str] = Counter()
        self._first_invalid: dict[str, str] = {}

    def annotate(
        self, corpus: Corpus, role: Ints, label: Ints, labels: list[str], lines: Ints | None = None
    ) -> Corpus:
        """Return the corpus with the spans that the tags encode.

        `corpus` must have tokens and sentences. `role`, `label` and `lines` have an item for each
        token.
        """
        start, end = corpus.positions(corpus.tokens)
        opens = np.zeros(len(start) + 1, bool)
        opens[np.searchsorted(start, corpus.positions(corpus.sentences)[0])] = True
        known = role != UNKNOWN
        role = np.where(known, role, schemes.OUTSIDE)
        first, last, span_label = schemes.decode(role, label, opens[:-1])
        for name, invalid in schemes.invalid_spans(role, first, last, span_label, opens).items():
            self._invalid[name] += len(invalid)
            if len(invalid) and lines is not None:
                self._first_invalid.setdefault(name, f", line {lines[first[invalid[0]]]}")
        spans = corpus.table_from_positions(start[first], end[last - 1], span_label, labels)
        corpus = replace(corpus, spans=spans, annotated=np.ones(len(corpus), bool))
        return corpus if known.all() else restrict_to_tokens(corpus, known)

    def annotate_documents(
        self, tagged: Iterable[tuple[Document, Sequence[str | None] | None]]
    ) -> Iterator[Corpus]:
        """Yield batches from pairs of a tokenised document and its tags (None if it has none)."""
        pending, size = [], 0
        for pair in tagged:
            pending.append(pair)
            size += len(pair[0].text) + 1
            if size > BATCH_CHARACTERS // 4:
                yield self._decode_batch(pending)
                pending, size = [], 0
        if pending:
            yield self._decode_batch(pending)
        self.finish()

    def _decode_batch(self, tagged: list[tuple[Document, Sequence[str | None] | None]]) -> Corpus:
        corpus = Corpus.of([document for document, _ in tagged], self.name)
        tags = [tag for doc, own in tagged for tag in own or [None] * len(doc.tokens or ())]
        distinct = {tag: i for i, tag in enumerate(dict.fromkeys(tags))}
        role, label, labels = parse_tags(list(distinct), are_bare_labels(distinct))
        if NOT_A_TAG in role:
            invalid_tag = list(distinct)[int(np.argmax(role == NOT_A_TAG))]
            raise ValueError(f"{invalid_tag!r} is not a tag such as O, B-PER or I-PER")
        ids = np.fromiter(map(distinct.__getitem__, tags), np.int64, len(tags))
        corpus = self.annotate(corpus, role[ids], label[ids], labels)
        return replace(corpus, annotated=corpus.annotated & [own is not None for _, own in tagged])

    def finish(self) -> None:
        """Report the scheme and the number of invalid tag sequences. Call it after the last batch."""
        if not self._invalid:
            return
        scheme = self.scheme or min(self._invalid, key=self._invalid.__getitem__)
        self.notes.schemes.add(scheme)
        self.notes.invalid_tags += self._invalid[scheme]
        message = f"Read {{}} with tags that are invalid in {scheme.upper()}, as conlleval would"
        self.notes.add(
            message, "span", self._invalid[scheme], self.name + self._first_invalid.get(scheme, "")
        )


def restrict_to_tokens(corpus: Corpus, known: Bools) -> Corpus:
    """Return the corpus with its asked regions limited to the tokens that are `known`."""
    doc = corpus.tokens.doc
    continues_run = np.zeros(len(known) + 1, bool)
    continues_run[1:-1] = known[1:] & known[:-1] & (doc[1:] == doc[:-1])
    start, end = corpus.positions(corpus.tokens)
    runs = corpus.table_from_positions(
        start[known & ~continues_run[:-1]], end[known & ~continues_run[1:]]
    )
    has_known = np.bincount(doc[known], minlength=len(corpus)) > 0
    has_unknown = np.bincount(doc[~known], minlength=len(corpus)) > 0
    regions = regions_by_document(runs[has_unknown[runs.doc]], corpus.lengths)
    asked = [own or None for own in regions]
    return replace(corpus, annotated=corpus.annotated & (has_known | ~has_unknown), asked=asked)


@dataclass(frozen=True, eq=False)
class TaggedTokens:
    """A corpus encoded as tags. Token `t` has the tag `names[ids[t]]` if `known[t]` is true."""

    flat: FlatSpans
    ids: Ints
    names: list[str]
    known: Bools

    def tags(self, unknown: str | None) -> list[str | None]:
        """Return each token's tag, with `unknown` for the tokens that nobody annotated."""
        return np.array([*self.names, unknown], object)[np.where(self.known, self.ids, -1)].tolist()


def encode_tags(batch: Corpus, options: WriteOptions, notes: DataNotes) -> TaggedTokens:
    """Encode a batch's spans as tags, and count the spans that had to change."""
    scheme = schemes.get_scheme(options.get("scheme") or "iob2")
    flat = fit_to_tokens(segment(batch))
    for what, count in flat.counts.items():
        notes.add(f"{{}} {what}", "span", count)
    tokens = flat.tokens
    notes.add("wrote {} once", "repeated span", len(batch.spans) - len(batch.spans.distinct()))
    start, end = batch.positions(flat.spans)
    padded = (start != tokens.start[flat.first]) | (end != tokens.end[flat.last - 1])
    notes.add("trimmed white space from the edges of {}", "span", int(padded.sum()))
    role, label = schemes.encode(flat.first, flat.last, flat.spans.label, len(tokens))
    if scheme == schemes.SCHEMES["io"]:
        touching = (flat.first[1:] == flat.last[:-1]) & ~tokens.opens[flat.first[1:]]
        merged = touching & (flat.spans.label[1:] == flat.spans.label[:-1])
        notes.add("IO tags merged {} into the one before", "span", int(merged.sum()))
    known = np.ones(len(tokens), bool)
    if not is_fully_annotated(batch):
        asked = asked_labels(batch, tokens.start, tokens.end).all(axis=1)
        known = asked | (role != schemes.OUTSIDE)
        note_lost_label_lists(batch, notes)
    ids, names = schemes.tag_ids(role, label, tokens.opens, flat.spans.labels, scheme)
    return TaggedTokens(flat, ids, names, known)


def note_lost_selections(batch: Corpus, notes: DataNotes) -> None:
    """Count the unanswered selections, whose asked regions a tag format cannot store."""
    selected = sum(
        bool(own) and not done for own, done in zip(batch.asked, batch.annotated, strict=True)
    )
    notes.add("cannot hold the asked regions of {}", "unannotated document", selected)
