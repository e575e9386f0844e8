"""Renaming, respelling and leaving out labels while reading."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from vermeil.corpus import Corpus
from vermeil.corpus.relabelling import Spellings, known_labels, label_key, renamed
from vermeil.errors import UsageError
from vermeil.files.notes import DataNotes
from vermeil.settings.files import ReadOptions


def _items(given: Sequence[str] | None) -> list[str]:
    listed = [given] if isinstance(given, str) else given or ()
    return [item.strip() for group in listed for item in group.split(",") if item.strip()]


class Relabelling:
    """Labels are renamed first, all at once, and then kept or dropped by their new names.

    Labels that differ only in case are one label, unless the map names each of them.
    """

    def __init__(self, reading: ReadOptions):
        given = reading.get("map_labels")
        self.renamed = dict(given) if isinstance(given, Mapping) else {}
        for pair in () if isinstance(given, Mapping) else _items(given):
            old, equals, new = (part.strip() for part in pair.partition("="))
            if not (old and equals) or self.renamed.setdefault(old, new) != new:
                raise UsageError(f"--map {pair}: give each label once, as in --map company=ORG.")
        self.kept = _items(reading.get("keep_labels"))
        self.dropped = _items(reading.get("drop_labels"))
        self.met: set[str] = set()
        self._spellings = Spellings([*self.renamed, *self.renamed.values()])

    @property
    def has_options(self) -> bool:
        return bool(self.renamed or self.kept or self.dropped)

    def meet(self, layer: Corpus) -> set[str]:
        """The layer's labels. Of new ones that differ in case, the commonest spelling is chosen."""
        known, counts = known_labels(layer), layer.spans.label_counts()
        for label in sorted(known - self.met, key=lambda label: (-counts.get(label, 0), label)):
            self._spellings.of(label)
        self.met |= known
        return known

    def name_for(self, label: str) -> str | None:
        spelt = self._spelt(label)
        name = self.renamed.get(spelt, spelt)
        if spelt in self.renamed and name in ("", "O"):
            return None
        key = label_key(name)
        is_kept = not self.kept or key in map(label_key, self.kept)
        return name if is_kept and key not in map(label_key, self.dropped) else None

    def _spelt(self, label: str) -> str:
        if label in self.renamed:
            return label
        # With --map per=PER, the label PER is already right.
        first = self._spellings.of(label)
        return label if self.renamed.get(first) == label else first

    def over(self, batches: Iterable[Corpus], tally: DataNotes) -> Iterator[Corpus]:
        return (self.applied(batch, tally) for batch in batches)

    def applied(self, batch: Corpus, tally: DataNotes) -> Corpus:
        known = self.meet(batch)
        if all(self.name_for(label) == label for label in known) and not self.renamed:
            return batch
        counts = batch.spans.label_counts()
        for label in sorted(known):
            if (spelt := self._spelt(label)) != label:
                message = (
                    f"Read the label {label!r} as {spelt!r} in {{}}. To keep them apart, give "
                    f"--map {label}={label},{spelt}={spelt}"
                )
                tally.add(message, "span", counts.get(label, 0), batch.name)
        result, asked_in_part = renamed(batch, self.name_for, known, self.renamed)
        tally.add("Left out {} with unwanted labels", "span", len(batch.spans) - len(result.spans))
        for name in sorted(asked_in_part):
            message = (
                f"Kept {{}} of {name} in text that was asked about only some of the labels mapped "
                f"to it. The rest of that text counts as not asked about {name}"
            )
            tally.add(message, "span", result.spans.label_counts().get(name, 0), batch.name)
        return result

    def report_unmet(self, tally: DataNotes) -> None:
        """A misspelt label would otherwise change nothing, or drop everything, in silence."""
        new = (self.renamed.get(self._spelt(label), label) for label in self.met)
        known = set(map(label_key, [*self.met, *new]))
        named = {*self.renamed, *self.kept, *self.dropped}
        unmet = sorted(label for label in named if label_key(label) not in known)
        if unmet and self.met:
            found = ", ".join(sorted(self.met))
            message = f"Did not meet {{}} named in the options: {', '.join(unmet)} (met: {found})"
            tally.add(message, "label", len(unmet))
