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
from vermeil.corpus.relabelling import LabelRenamer, known_labels, label_key
from vermeil.corpus.table import NO_LABEL

FALSE_ALARM_RATE = 0.03  # This is shared among all the files and labels that are tested.
_ARTICLE_CHARACTERS = 2000  # Documents within about this distance may be from one article.
_MAX_DOCUMENTS = 100_000  # This is ample for the test, and keeps memory flat.
_ASSUMED_CLUSTERING = 1.5  # The design effect is at least 1 + this / the number of articles.
_MIN_EXPECTED_DOCUMENTS = 3  # A file in which fewer are expected to have a label may have none.


@dataclass(eq=False)
class LabelProfile:
    """Records which documents of a file have which labels.

    Attributes:
        name: The file's name.
        labels: The labels that its spans have or that its `asked` names.
        documents: The number of annotated documents.
        open_documents: The number of those that claim to be annotated for every label.
        open_characters: The amount of text for which that is claimed.
        lengths: The amount of text that was asked about in each document, batch by batch.
        holders: For each `label_key`, the documents that have the label, batch by batch.
    """

    name: str
    labels: set[str] = field(default_factory=set)
    documents: int = 0
    open_documents: int = 0
    open_characters: float = 0
    lengths: list[Floats] = field(default_factory=list)
    holders: dict[str, list[Ints]] = field(default_factory=dict)

    def add(self, batch: Corpus, is_running_text: bool = False) -> None:
        """Count a batch. With `is_running_text`, its one document counts as many articles."""
        if not batch.annotated.any():
            return
        self.labels |= known_labels(batch)
        if self.documents > _MAX_DOCUMENTS:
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
            holders = np.unique(doc[batch.spans.label_indices([label]) == 0])
            self.holders.setdefault(label_key(label), []).append(number[holders[judged[holders]]])
        self.lengths.append(lengths[judged])
        self.documents += int(judged.sum())
        self.open_documents += int(np.count_nonzero(is_open))
        self.open_characters += float(is_open.sum())

    def extend(self, other: "LabelProfile") -> None:
        """Add the documents of another profile to this one."""
        self.labels |= other.labels
        for key, holders in other.holders.items():
            self.holders.setdefault(key, []).extend(own + self.documents for own in holders)
        self.lengths += other.lengths
        self.documents += other.documents
        self.open_documents += other.open_documents
        self.open_characters += other.open_characters

    def holds(self, keys: Collection[str]) -> Floats:
        """Return 1 for each document that has one of the labels, and 0 for the others."""
        holds = np.zeros(self.documents)
        for key in keys:
            for holders in self.holders.get(key, ()):
                holds[holders] = 1
        return holds


@dataclass(frozen=True)
class _LabelRate:
    """A beta distribution for the share of documents that hold a label."""

    alpha: float
    beta: float
    design_effect: float
    mean_length: float

    @classmethod
    def estimate(cls, files: Sequence[LabelProfile], keys: Collection[str]) -> "_LabelRate":
        holds = [file.holds(keys) for file in files]
        share = np.concatenate([own for own in holds if own.any()]).mean()
        # Small files that lack the label count too, or a rare label would look common.
        used = [
            i
            for i, own in enumerate(holds)
            if own.any() or share * len(own) < _MIN_EXPECTED_DOCUMENTS
        ]
        has_label = np.concatenate([holds[i] for i in used])
        lengths = np.concatenate([own for i in used for own in files[i].lengths])
        starts = np.cumsum(lengths) - lengths
        article = np.unique(starts // _ARTICLE_CHARACTERS, return_inverse=True)[1]
        articles = int(article[-1]) + 1
        # In a few articles' worth of text, clustering cannot be measured, so some is assumed.
        assumed = min(1 + _ASSUMED_CLUSTERING / articles, len(has_label) / articles)
        effect = max(_dispersion(has_label, article), assumed)
        weight = len(has_label) / effect
        between = _dispersion(
            has_label, np.repeat(np.arange(len(used)), [len(holds[i]) for i in used])
        )
        if between > effect:
            correlation = (between / effect - 1) / max(weight / len(used) - 1, 1)
            weight = min(weight, max(1 / correlation - 1, 1))
        return cls(
            has_label.mean() * weight, (1 - has_label.mean()) * weight + 1, effect, lengths.mean()
        )

    def probability_of_none(self, file: LabelProfile) -> float:
        """Return the probability that no document of the file has the label.

        Many short documents count as the fewer long ones that they would fill.
        """
        documents = min(file.open_documents, file.open_characters / self.mean_length)
        a, b, n = self.alpha, self.beta, documents / self.design_effect
        return exp(lgamma(b + n) - lgamma(b) + lgamma(a + b) - lgamma(a + b + n))


def _dispersion(has_label: Floats, group: Ints) -> float:
    """Return how many times more the groups' counts vary than if documents were independent."""
    sizes, counts, share = np.bincount(group), np.bincount(group, has_label), has_label.mean()
    sizes, counts = sizes[sizes > 0], counts[sizes > 0]
    if len(sizes) < 2 or share == 1:
        return 1.0
    chi_squared = np.sum((counts - share * sizes) ** 2 / (sizes * share * (1 - share)))
    return max(1.0, float(chi_squared) / (len(sizes) - 1))


def unasked_labels(files: Sequence[LabelProfile], name_for: LabelRenamer) -> list[set[str]]:
    """Return, for each file, the labels of the other files whose absence from it cannot be chance.

    Labels that `name_for` gives the same name stand in for each other, unless some file tells them
    apart. A file with no span at all gives no hint of what it was asked, so it is not tested.
    """
    labels_by_name: dict[str, set[str]] = {}
    for label in {label for file in files for label in file.labels}:
        if name := name_for(label):
            labels_by_name.setdefault(name, set()).add(label)
    keys = {file: set(map(label_key, file.labels)) for file in files}

    @cache
    def label_rate(own: frozenset[str], absent: frozenset[str]) -> _LabelRate | None:
        others = [file for file in files if own <= keys[file] and file.documents]
        if not any(file.holds(absent).any() for file in others):
            return None
        return _LabelRate.estimate(others, absent)

    tests = []
    for number, file in enumerate(files):
        for labels in labels_by_name.values() if file.holders and file.open_documents else ():
            absent = {label for label in labels if label_key(label) not in keys[file]}
            own = frozenset(map(label_key, labels - absent))
            if absent and (rate := label_rate(own, frozenset(map(label_key, absent)))):
                tests.append((number, absent, rate.probability_of_none(file)))
    unasked: list[set[str]] = [set() for _ in files]
    for number, absent, chance in tests:
        if chance * len(files) * len(labels_by_name) < FALSE_ALARM_RATE:
            unasked[number] |= absent
    return unasked


def limit_to_labels(layer: Corpus, labels: Sequence[str]) -> Corpus:
    """Return the layer as annotated only for `labels`, wherever it claimed every label."""

    @cache
    def limited(regions: tuple[Region, ...]) -> tuple[Region, ...]:
        return tuple(replace(r, labels=labels) if r.labels is None else r for r in regions)

    everything = (Region(),)
    asked = [
        limited(everything if regions is None else tuple(regions)) if annotated else regions
        for regions, annotated in zip(layer.asked, layer.annotated.tolist(), strict=True)
    ]
    return replace(layer, asked=asked)
