"""What happens to labels while reading: the label options, and labels that a file was not asked about.

A file with no `asked` claims to speak for every label. Beside a file that holds a label which it
lacks, that claim is tested (see `corpus.absence`), and is limited where it cannot be true.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.corpus.absence import LabelProfile, limit_to_labels, unasked_labels
from vermeil.corpus.relabelling import LabelSpellings, known_labels, label_key, rename_labels
from vermeil.errors import UsageError
from vermeil.feedback import progress
from vermeil.files.notes import DataNotes
from vermeil.files.source import Source
from vermeil.io.reading import (
    Part,
    holds_one_document,
    input_size,
    join_small_corpora,
    read_with_shares,
)
from vermeil.settings.files import ReadOptions

_MAX_HELD_CHARACTERS = 1 << 24  # of text that is kept in memory so that it is not read twice


def _split_commas(given: Sequence[str] | None) -> list[str]:
    values = [given] if isinstance(given, str) else given or ()
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def _parse_label_map(given: Mapping[str, str] | Sequence[str] | None) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    label_map: dict[str, str] = {}
    for pair in _split_commas(given):
        old, equals, new = (part.strip() for part in pair.partition("="))
        if not (old and equals) or label_map.setdefault(old, new) != new:
            raise UsageError(
                f'`map_labels={pair!r}`: give each label once, as in `map_labels="company=ORG"`.'
            )
    return label_map


class Relabelling:
    """Applies the options `map_labels`, `keep_labels` and `drop_labels`.

    Labels are renamed first, all at once, and then kept or dropped by their new names.
    Labels that differ only in case are one label, unless the map names each of them.
    """

    def __init__(self, reading: ReadOptions):
        self.label_map = _parse_label_map(reading.get("map_labels"))
        self.kept = _split_commas(reading.get("keep_labels"))
        self.dropped = _split_commas(reading.get("drop_labels"))
        self.met: set[str] = set()  # the labels found in the data so far
        self._spellings = LabelSpellings([*self.label_map, *self.label_map.values()])

    @property
    def has_options(self) -> bool:
        return bool(self.label_map or self.kept or self.dropped)

    def observe(self, layer: Corpus) -> set[str]:
        """Return the layer's labels. The commonest spelling of a new label becomes its own."""
        known, counts = known_labels(layer), layer.spans.label_counts()
        for label in sorted(known - self.met, key=lambda label: (-counts.get(label, 0), label)):
            self._spellings.of(label)
        self.met |= known
        return known

    def name_for(self, label: str) -> str | None:
        """Return the name that a label is read as, or None if it is left out."""
        spelling = self._spelling(label)
        name = self.label_map.get(spelling, spelling)
        if spelling in self.label_map and name in ("", "O"):
            return None
        key = label_key(name)
        is_kept = not self.kept or key in map(label_key, self.kept)
        return name if is_kept and key not in map(label_key, self.dropped) else None

    def _spelling(self, label: str) -> str:
        if label in self.label_map:
            return label
        # With the map per=PER, the label PER is already right.
        first = self._spellings.of(label)
        return label if self.label_map.get(first) == label else first

    def relabel_batches(self, batches: Iterable[Corpus], notes: DataNotes) -> Iterator[Corpus]:
        return (self.relabel(batch, notes) for batch in batches)

    def relabel(self, batch: Corpus, notes: DataNotes) -> Corpus:
        """Return the batch with its labels renamed or left out, and note what changed."""
        known = self.observe(batch)
        if all(self.name_for(label) == label for label in known) and not self.label_map:
            return batch
        counts = batch.spans.label_counts()
        for label in sorted(known):
            if (spelling := self._spelling(label)) != label:
                message = (
                    f"Read the label {label!r} as {spelling!r} in {{}}. To keep them apart, give "
                    f'`map_labels="{label}={label},{spelling}={spelling}"`'
                )
                notes.add(message, "span", counts.get(label, 0), batch.name)
        result, asked_in_part = rename_labels(batch, self.name_for, known, self.label_map)
        notes.add("Left out {} with unwanted labels", "span", len(batch.spans) - len(result.spans))
        for name in sorted(asked_in_part):
            message = (
                f"Kept {{}} of {name} in text that was asked about only some of the labels mapped "
                f"to it. The rest of that text counts as not asked about {name}"
            )
            notes.add(message, "span", result.spans.label_counts().get(name, 0), batch.name)
        return result

    def report_unmet(self, notes: DataNotes) -> None:
        """Note the labels that the options name and the data lacks, which may be misspelt."""
        new = (self.label_map.get(self._spelling(label), label) for label in self.met)
        known = set(map(label_key, [*self.met, *new]))
        named = {*self.label_map, *self.kept, *self.dropped}
        unmet = sorted(label for label in named if label_key(label) not in known)
        if unmet and self.met:
            found = ", ".join(sorted(self.met))
            message = f"Did not meet {{}} named in the options: {', '.join(unmet)} (met: {found})"
            notes.add(message, "label", len(unmet))


@dataclass(eq=False)
class AnnotationSet:
    """The unit that is tested for labels it was not asked about: a file, or a corpus in memory.

    A folder with a file for each document, as in brat, counts as one.
    """

    parts: list[Part]
    folder: Path | None
    profile: LabelProfile
    batches: list[Corpus] = field(default_factory=list)  # for a caller that keeps what it has read

    @property
    def stored_bytes(self) -> int:
        return sum(input_size(part) for part in self.parts if isinstance(part, Source))

    def read(self, notes: DataNotes, advance: Callable[[float], None]) -> Iterator[Corpus]:
        """Yield the batches, and call `advance` with each one's share of `stored_bytes`."""
        if isinstance(first := self.parts[0], Corpus):
            return iter([first])
        return read_with_shares(self.parts, notes, advance)

    def count_labels(self, batches: Iterable[Corpus]) -> None:
        has_document_files = holds_one_document(self.parts[0])
        for batch in batches:
            is_only_document = len(batch) == 1 and not self.profile.documents
            self.profile.add(batch, is_only_document and not has_document_files)


def annotation_sets(parts: list[Part]) -> list[AnnotationSet]:
    """Group the parts into annotation sets, in order."""

    def group_key(numbered: tuple[int, Part]) -> Path | int:
        number, part = numbered
        return part.path.parent if isinstance(part, Source) and holds_one_document(part) else number

    sets = []
    for _, group in groupby(enumerate(parts), group_key):
        members = [part for _, part in group]
        first = members[0]
        folder = Path(first.name).parent if isinstance(first, Source) else None
        name = first.name if len(members) == 1 else str(folder)
        sets.append(AnnotationSet(members, folder, LabelProfile(name)))
    return sets


def find_asked_labels(
    sets: list[AnnotationSet], labels: Relabelling, notes: DataNotes
) -> Iterator[tuple[AnnotationSet, list[str]]]:
    """Yield each set that was not asked about some label, with the labels that it speaks for.

    The sets' labels must have been counted. Their folders are tested too, since a round of
    annotation may be a folder of small files.
    """
    sets = [each for each in sets if each.profile.documents]
    folders: dict[object, LabelProfile] = {}
    for each in sets:
        name = str(each.folder or each.profile.name)
        folders.setdefault(each.folder or each, LabelProfile(name)).extend(each.profile)
    profiles = [each.profile for each in sets]
    unasked = dict(zip(profiles, unasked_labels(profiles, labels.name_for), strict=True))
    if len(folders) < len(sets):
        profiles = list(folders.values())
        unasked |= zip(profiles, unasked_labels(profiles, labels.name_for), strict=True)
    every_label = {*labels.label_map, *(label for each in sets for label in each.profile.labels)}
    for each in sets:
        absent = unasked[each.profile] | unasked.get(folders[each.folder or each], set())
        if not absent:
            continue
        message = (
            f"Took {{}} as not asked about {', '.join(sorted(absent))}, since other files hold "
            "that too often for its absence to be chance. If annotators did look for it, give "
            "`same_labels=True`"
        )
        notes.add(message, "document", each.profile.open_documents, each.profile.name)
        absent_names = set(map(labels.name_for, absent))
        asked = {label for label in every_label if labels.name_for(label) not in absent_names}
        yield each, sorted(asked | each.profile.labels)


def limit_labels(parts: list[Part], reading: ReadOptions, notes: DataNotes) -> list[Part]:
    """Limit parts that will be streamed to the labels that they were asked about.

    Every annotated file has to be read for that. The first ones are returned as the corpora that
    they hold, and only those that do not fit in memory beside them will be read again.
    """
    if len(parts) < 2 or reading.get("same_labels") or len(sets := annotation_sets(parts)) < 2:
        return parts
    room = _MAX_HELD_CHARACTERS
    with progress("Comparing labels", sum(each.stored_bytes for each in sets)) as advance:
        for each in sets:
            room = _count_and_hold(each, room, notes, advance)
    for each, asked in find_asked_labels(sets, Relabelling(reading), notes):
        for place, part in enumerate(each.parts):
            if isinstance(part, Source):
                part.asked_labels = asked
            else:
                each.parts[place] = limit_to_labels(part, asked)
    parts = [part for each in sets for part in each.parts]
    # How a label map changes `asked` depends on the file's own labels, so files must not mix.
    return parts if reading.get("map_labels") else list(join_small_corpora(parts))


def _count_and_hold(
    each: AnnotationSet, room: int, notes: DataNotes, advance: Callable[[float], None]
) -> int:
    """Count the labels of a set that starts with annotation, and return the room that is left.

    If its text fits in `room` characters, the batches replace its files.
    """
    own_notes, held = DataNotes(), list[Part]()
    batches = each.read(own_notes, advance)

    def hold(batch: Corpus) -> Corpus:
        nonlocal room
        if (room := room - batch.size) >= 0:
            held.append(batch)
        return batch

    if (first := next(batches, None)) is not None and first.annotated.any():
        each.count_labels(map(hold, chain([first], batches)))
    for part in each.parts:
        if isinstance(part, Source):
            part.release_buffer()
    if held and room >= 0:
        each.parts = held
        for row in own_notes.rows():
            notes.add(*row)
    return room
