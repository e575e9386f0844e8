"""Converts between token tags and spans, for the formats that have a tag on each token."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus, Document, schemes
from vermeil.corpus.asked import is_fully_annotated, regions_by_document
from vermeil.corpus.corpus import BATCH_CHARACTERS, number_labels
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.tokens import FlatSpans, fit_to_tokens
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import asked_labels, note_lost_label_lists
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.formats.shared.tag_spellings import TagSpelling, brackets_to_tags
from vermeil.settings.files import WriteOptions

NOT_A_TAG, UNKNOWN = -1, -2  # tag roles in addition to those in `schemes`
NOT_A_TAG_ADVICE = (
    "If another column holds the tags, give `column=...`. "
    "If this one stands for O, give `outside_tag=...`."
)

# A tokenised document and its tags, or None if it has none.
TaggedDocument = tuple[Document, Sequence[str | None] | None]
# The role (such as begin or inside) and label id of each tag, and the labels' names.
TagLevel = tuple[Ints, Ints, list[str]]


def parse_tags(tags: Sequence[str | None], spelling: TagSpelling) -> list[TagLevel]:
    """Parse tags, with a level for each depth of stacked ones such as `I-ORG|B-LOC`.

    A tag of None marks an unannotated token.
    """

    def unstack(tag: str | None) -> Sequence[str | None]:
        return tag.split("|") if tag and all(map(schemes.parse_tag, tag.split("|"))) else [tag]

    stacks = [unstack(spelling.respell(tag)) for tag in tags]
    levels = list(zip_longest(*stacks, fillvalue="O")) or [()]
    return [_parse_level(level, spelling.bare) for level in levels]


def _parse_level(tags: Sequence[str | None], bare: bool) -> TagLevel:
    positions = ("B", "I", "E", "S", "L", "U") if "B" in tags else ("B", "I")

    def parse(tag: str | None) -> tuple[int, str | None]:
        if tag is None:
            return UNKNOWN, None
        if found := schemes.parse_tag(tag):
            role, label = found
            return role, label.upper() if label and tag[0].islower() else label  # b-np is B-NP
        if bare and tag in positions:
            return parse(f"{tag}-ENTITY")
        return (schemes.INSIDE, tag) if bare and tag else (NOT_A_TAG, None)

    pairs = list(map(parse, tags))
    return np.array([role for role, _ in pairs], np.int64), *number_labels([n for _, n in pairs])


class TagReader:
    """Decodes the tags of one file into spans, and finds the scheme that they follow best."""

    def __init__(self, resolver: SpanResolver, scheme: str | None = None):
        self.resolver, self.name, self.scheme = resolver, resolver.where, scheme
        self.notes = resolver.notes or DataNotes()
        self._tag_counts: Counter[str] = Counter()
        self._invalid: Counter[str] = Counter()
        self._first_invalid: dict[str, str] = {}

    def annotate(
        self, corpus: Corpus, levels: Sequence[TagLevel], lines: Ints | None = None
    ) -> Corpus:
        """Return the corpus with the spans that the tags encode, at every level of nesting.

        `corpus` must have tokens and sentences. `lines` and each level have an item for each token.
        """
        start, end = corpus.positions(corpus.tokens)
        opens = np.zeros(len(start) + 1, bool)
        opens[np.searchsorted(start, corpus.positions(corpus.sentences)[0])] = True
        labels = list(dict.fromkeys(name for _, _, names in levels for name in names))
        decoded = [self._decode(level, labels, opens, lines) for level in levels]
        first, last, label = map(np.concatenate, zip(*decoded, strict=True))
        order = np.argsort(first, kind="stable")
        spans = corpus.table_from_positions(
            start[first[order]], end[last[order] - 1], label[order], labels
        )
        known = levels[0][0] != UNKNOWN
        corpus = replace(corpus, spans=spans, annotated=np.ones(len(corpus), bool))
        return corpus if known.all() else restrict_to_tokens(corpus, known)

    def _decode(
        self, level: TagLevel, labels: list[str], opens: Bools, lines: Ints | None
    ) -> tuple[Ints, Ints, Ints]:
        """Return each span's first token, last token (exclusive) and index in `labels`."""
        role, label, names = level
        role = np.where(role != UNKNOWN, role, schemes.OUTSIDE)
        first, last, span_label = schemes.decode(role, label, opens[:-1])
        for name, invalid in schemes.invalid_spans(role, first, last, span_label, opens).items():
            self._invalid[name] += len(invalid)
            if len(invalid) and lines is not None:
                self._first_invalid.setdefault(name, f", line {lines[first[invalid[0]]]}")
        return first, last, np.array(list(map(labels.index, names)), label.dtype)[span_label]

    def annotate_documents(self, tagged: Iterable[TaggedDocument]) -> Iterator[Corpus]:
        """Yield batches from pairs of a tokenised document and its tags (None if it has none)."""
        pending, size = [], 0
        for pair in tagged:
            pending.append(pair)
            size += len(pair[0].text) + 1
            if size > BATCH_CHARACTERS // 4:
                yield self.decode_batch(pending)
                pending, size = [], 0
        if pending:
            yield self.decode_batch(pending)
        self.finish()

    def decode_batch(self, tagged: list[TaggedDocument], what: str = "the tag column") -> Corpus:
        """Return the documents as one corpus. `what` names the tags' column in messages."""
        corpus = Corpus.of([document for document, _ in tagged], self.name)
        tags = [tag for doc, own in tagged for tag in own or [None] * len(doc.tokens or ())]
        self._tag_counts.update(filter(None, tags))
        spelling = TagSpelling.infer(self._tag_counts, self.resolver, what)
        tags = brackets_to_tags(tags) if spelling.brackets else tags
        distinct = {tag: i for i, tag in enumerate(dict.fromkeys(tags))}
        levels = parse_tags(list(distinct), spelling)
        if NOT_A_TAG in levels[0][0]:
            invalid_tag = list(distinct)[int(np.argmax(levels[0][0] == NOT_A_TAG))]
            cause = f"{invalid_tag!r} in {what} is not a tag such as O, B-PER or I-PER"
            raise InputError.at(self.name, None, cause, NOT_A_TAG_ADVICE)
        ids = np.fromiter(map(distinct.__getitem__, tags), np.int64, len(tags))
        corpus = self.annotate(corpus, [(role[ids], label[ids], n) for role, label, n in levels])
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
