"""A test of whether a label's absence from a whole file can be chance.

The files that hold the label say in what share of documents it occurs. The chance that it occurs
in no document of another file is then beta-binomial, which for independent documents is Fisher's
exact test. Three things make the test more cautious:

- A document counts once, however many spans it has.
- Where neighbouring documents are alike, as the sentences of one article are, all counts are
  divided by the design effect (Rao and Scott's correction).
- Where the share differs between files, that spread limits how well it is known.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import exp, lgamma

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus.asked import region_table
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.document import Region
from vermeil.corpus.relabelling import NameFor, known_labels, label_key
from vermeil.corpus.table import NO_LABEL

FALSE_ALARM_RATE = 0.03  # shared among all the files and labels that are tested
_ARTICLE_CHARACTERS = 2000
_MOST_DOCUMENTS = 100_000  # ample for the test, and it keeps memory flat
_ASSUMED_CLUSTERING = 1.5
_PLAUSIBLY_NONE = 3  # a file that is expected to have fewer documents with a label may have none


@dataclass(eq=False)
class LabelProfile:
    """Which documents of a file hold which labels."""

    name: str
    labels: set[str] = field(default_factory=set)  # in its spans or named in its `asked`
    documents: int = 0
    open_documents: int = 0  # those that claim to speak for every label
    open_characters: float = 0
    lengths: list[Floats] = field(default_factory=list)  # of the text that was asked about
    holders: dict[str, list[Ints]] = field(default_factory=dict)  # by `label_key`

    def add(self, batch: Corpus, is_running_text: bool = False) -> None:
        """With `is_running_text`, the one document of `batch` is taken as a series of articles."""
        if not batch.annotated.any():
            return
        self.labels |= known_labels(batch)
        if self.documents > _MOST_DOCUMENTS:
            return
        regions, doc = region_table(batch), batch.spans.doc
        size = regions.end - regions.start
        lengths = np.minimum(np.bincount(regions.doc, size, len(batch)), batch.lengths)
        is_open = np.bincount(regions.doc, size * (regions.label == NO_LABEL), len(batch))
        if is_running_text and batch.asked == [None]:
            doc = batch.spans.start // _ARTICLE_CHARACTERS
            pieces = int(lengths[0]) // _ARTICLE_CHARACTERS + 1
            lengths = is_open = np.full(pieces, lengths[0] / pieces)
        judged = lengths > 0
        number = self.documents + np.cumsum(judged) - 1
        for label in batch.labels:
            holders = np.unique(doc[batch.spans.label_in([label]) == 0])
            self.holders.setdefault(label_key(label), []).append(number[holders[judged[holders]]])
        self.lengths.append(lengths[judged])
        self.documents += int(judged.sum())
        self.open_documents += int(np.count_nonzero(is_open))
        self.open_characters += float(is_open.sum())

    def extend(self, other: "LabelProfile") -> None:
        self.labels |= other.labels
        for key, holders in other.holders.items():
            self.holders.setdefault(key, []).extend(own + self.documents for own in holders)
        self.lengths += other.lengths
        self.documents += other.documents
        self.open_documents += other.open_documents
        self.open_characters += other.open_characters

    def holds(self, keys: Collection[str]) -> Floats:
        """For each document, 1 if it has one of the labels."""
        holds = np.zeros(self.documents)
        for key in keys:
            for holders in self.holders.get(key, ()):
                holds[holders] = 1
        return holds


@dataclass(frozen=True)
class _Expectation:
    """A beta distribution for the share of documents that hold a label."""

    holding: float
    lacking: float
    design_effect: float
    mean_length: float

    @classmethod
    def of(cls, files: Sequence[LabelProfile], keys: Collection[str]) -> "_Expectation":
        holds = [file.holds(keys) for file in files]
        share = np.concatenate([own for own in holds if own.any()]).mean()
        # Small files that lack the label count too, or a rare label would look common.
        used = [i for i, own in enumerate(holds) if own.any() or share * len(own) < _PLAUSIBLY_NONE]
        held = np.concatenate([holds[i] for i in used])
        lengths = np.concatenate([own for i in used for own in files[i].lengths])
        article = np.unique(
            (np.cumsum(lengths) - lengths) // _ARTICLE_CHARACTERS, return_inverse=True
        )[1]
        articles = int(article[-1]) + 1
        # In a few articles' worth of text, clustering cannot be measured, so some is assumed.
        assumed = min(1 + _ASSUMED_CLUSTERING / articles, len(held) / articles)
        effect = max(_dispersion(held, article), assumed)
        weight = len(held) / effect
        between = _dispersion(held, np.repeat(np.arange(len(used)), [len(holds[i]) for i in used]))
        if between > effect:
            correlation = (between / effect - 1) / max(weight / len(used) - 1, 1)
            weight = min(weight, max(1 / correlation - 1, 1))
        return cls(held.mean() * weight, (1 - held.mean()) * weight + 1, effect, lengths.mean())

    def chance_of_none(self, file: LabelProfile) -> float:
        """Many short documents count as the fewer long ones that they would fill."""
        documents = min(file.open_documents, file.open_characters / self.mean_length)
        a, b, n = self.holding, self.lacking, documents / self.design_effect
        return exp(lgamma(b + n) - lgamma(b) + lgamma(a + b) - lgamma(a + b + n))


def _dispersion(held: Floats, group: Ints) -> float:
    """How many times more the groups' counts vary than if documents were independent."""
    sizes, counts, share = np.bincount(group), np.bincount(group, held), held.mean()
    sizes, counts = sizes[sizes > 0], counts[sizes > 0]
    if len(sizes) < 2 or share == 1:
        return 1.0
    chi_squared = np.sum((counts - share * sizes) ** 2 / (sizes * share * (1 - share)))
    return max(1.0, float(chi_squared) / (len(sizes) - 1))


def unasked_labels(files: Sequence[LabelProfile], name_for: NameFor) -> list[set[str]]:
    """For each file, the labels of the others whose absence from it cannot be chance.

    Labels that `name_for` makes one stand in for each other, unless some file tells them apart.
    A file with no span at all gives no hint of what it was asked, and is taken at its word.
    """
    parts: dict[str, set[str]] = {}
    for label in {label for file in files for label in file.labels}:
        if name := name_for(label):
            parts.setdefault(name, set()).add(label)
    keys = {file: set(map(label_key, file.labels)) for file in files}

    @cache
    def expectation(own: frozenset[str], absent: frozenset[str]) -> _Expectation | None:
        others = [file for file in files if own <= keys[file] and file.documents]
        return (
            _Expectation.of(others, absent) if any(f.holds(absent).any() for f in others) else None
        )

    tests = []
    for number, file in enumerate(files):
        for labels in parts.values() if file.holders and file.open_documents else ():
            absent = {label for label in labels if label_key(label) not in keys[file]}
            own = frozenset(map(label_key, labels - absent))
            if absent and (expected := expectation(own, frozenset(map(label_key, absent)))):
                tests.append((number, absent, expected.chance_of_none(file)))
    unasked: list[set[str]] = [set() for _ in files]
    for number, absent, chance in tests:
        if chance * len(files) * len(parts) < FALSE_ALARM_RATE:
            unasked[number] |= absent
    return unasked


def asked_only(layer: Corpus, labels: Sequence[str]) -> Corpus:
    """The layer, speaking for `labels` wherever it claimed to speak for every label."""

    @cache
    def limited(regions: tuple[Region, ...]) -> tuple[Region, ...]:
        return tuple(replace(r, labels=labels) if r.labels is None else r for r in regions)

    everything = (Region(),)
    asked = [
        limited(everything if regions is None else tuple(regions)) if annotated else regions
        for regions, annotated in zip(layer.asked, layer.annotated.tolist(), strict=True)
    ]
    return replace(layer, asked=asked)
