"""Renames and drops labels, and keeps the record of what was asked correct."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

from vermeil.corpus.corpus import Corpus, number_labels
from vermeil.corpus.document import Region

# Gives a label's new name, or None to leave it out.
LabelRenamer = Callable[[str], str | None]


def label_key(label: str) -> str:
    """Return the normalised form that spellings such as `PER`, `Per` and `per ` share."""
    return unicodedata.normalize("NFKC", label).strip().casefold()


def known_labels(layer: Corpus) -> set[str]:
    """Return the labels that a layer uses or says that it was asked about."""
    # Documents often share one `asked`, so each run of them is looked at once.
    regions = (region for own, _ in groupby(layer.asked) for region in own or ())
    return {*layer.labels, *(label for region in regions for label in region.labels or ())}


class LabelSpellings:
    """Gives each label the spelling in which it was first met."""

    def __init__(self, labels: Iterable[str] = ()):
        self._first: dict[str, str] = {}
        for label in labels:
            self.of(label)

    def of(self, label: str) -> str:
        """Return the first spelling of a label, and remember this one if the label is new."""
        return self._first.setdefault(label_key(label), label)


def rename_labels(
    layer: Corpus, name_for: LabelRenamer, known: Collection[str], mapped: Collection[str] = ()
) -> tuple[Corpus, set[str]]:
    """Return the layer with its labels renamed, and the new labels that were asked only in part.

    Where several labels become one, a region counts as annotated for the new label only if it was
    asked about them all. Otherwise the lack of a span there is no evidence, and each span that was
    found gets a region of its own.

    Args:
        layer: The annotation.
        name_for: Gives a label's new name, or None to drop it.
        known: The layer's labels.
        mapped: The labels that the user renames.
    """

    @cache
    def parts_of(name: str, with_mapped: bool) -> set[str]:
        labels = [*known, *mapped] if with_mapped else known
        return {label_key(label) for label in labels if name_for(label) == name}

    @cache
    def new_names(labels: tuple[str, ...]) -> dict[str, bool]:
        """Return each new name, and whether `labels` cover the whole of it."""
        keys = set(map(label_key, labels))
        # A region that names the new label needs no synonyms that only other files use.
        return {
            name: parts_of(name, label_key(name) not in keys) <= keys
            for name in filter(None, map(name_for, labels))
        }

    @cache
    def new_regions(
        regions: tuple[Region, ...], answered: bool
    ) -> tuple[tuple[Region, ...], set[str]]:
        result, partial = [], set()
        for region in regions:
            if region.labels is None:
                result.append(region)
                continue
            names = new_names(tuple(region.labels))
            whole = [name for name in names if names[name] or not answered]
            result.append(replace(region, labels=whole))
            partial |= names.keys() - whole
        return tuple(result), partial

    numbers, names = number_labels([name_for(label) for label in layer.spans.labels])
    spans = replace(layer.spans, label=numbers[layer.spans.label], labels=tuple(names))
    spans = spans[spans.label >= 0]
    asked, asked_in_part = list(layer.asked), set()
    bounds = spans.bounds(len(layer)).tolist()
    for doc, regions in enumerate(layer.asked):
        if not regions:
            continue
        own, partial = new_regions(tuple(regions), bool(layer.annotated[doc]))
        if partial:
            found = spans[bounds[doc] : bounds[doc + 1]]
            certain = list(
                zip(found.start.tolist(), found.end.tolist(), found.label.tolist(), strict=True)
            )
            pieces = list(_labelled_pieces(regions, len(layer.texts[doc])))
            for name in sorted(partial):
                asking = [(a, b, new_names(old).get(name)) for a, b, old in pieces]
                own += tuple(Region(a, b, [name]) for a, b, whole in asking if whole)
                if any(whole is False for _, _, whole in asking):
                    asked_in_part.add(name)
                    own += tuple(Region(a, b, [name]) for a, b, n in certain if names[n] == name)
        asked[doc] = own
    return replace(layer, spans=spans, asked=asked), asked_in_part


def _labelled_pieces(
    regions: Sequence[Region], length: int
) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Cut the text at every region's edges, and yield each piece with the labels named for it."""
    changes: dict[int, Counter[str]] = {}
    for region in regions:
        start, end = region.bounds(length)
        changes.setdefault(start, Counter()).update(region.labels or ())
        changes.setdefault(end, Counter()).subtract(region.labels or ())
    named: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        named += changes[start]
        yield start, end, tuple(sorted(named))
