"""Reading several files together: one spelling for each label, and no label wrongly denied.

A file with no `asked` claims to speak for every label. Beside a file that holds a label which it
lacks, that claim is tested (see `corpus.absence`), and is limited where it cannot be true.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.corpus.absence import LabelProfile, asked_only, unasked_labels
from vermeil.files.notes import DataNotes
from vermeil.files.source import Source
from vermeil.io.label_options import Relabelling
from vermeil.io.reading import Part, holds_one_document, read_sources
from vermeil.settings.files import ReadOptions

EachBatch = Callable[[Corpus, int], Corpus]  # takes a batch and the number of its group


@dataclass(eq=False)
class _File:
    """A file or a corpus in memory. A folder with a file for each document, as in brat, is one."""

    parts: list[Part]
    folder: Path | None
    profile: LabelProfile
    batches: list[Corpus] = field(default_factory=list)


def corpora_of(
    groups: Sequence[list[Part]],
    reading: ReadOptions,
    tested: int | None = None,
    each_batch: EachBatch | None = None,
) -> list[Corpus]:
    """A corpus for each group of parts.

    With `tested`, only that many groups, from the first, are tested for absent labels.
    `each_batch` can shrink a batch as soon as it is read.
    """
    labels, tally = Relabelling(reading), DataNotes()
    by_group = [list(_files_of(parts)) for parts in groups]
    for group, files in enumerate(by_group):
        for file in files:
            for batch in _batches(file, tally):
                file.batches.append(each_batch(batch, group) if each_batch else batch)
                labels.meet(batch)
    compared = list(chain.from_iterable(by_group[:tested]))
    if len(compared) > 1 and not reading.get("same_labels"):
        for file in compared:
            _profile(file, file.batches)
        for file, asked in _limits(compared, labels, tally):
            file.batches = [asked_only(batch, asked) for batch in file.batches]
    corpora = []
    for files in by_group:
        batches = (batch for file in files for batch in file.batches)
        corpora.append(Corpus.concat(labels.over(batches, tally)))
        for file in files:
            file.batches.clear()
    labels.report_unmet(tally)
    tally.report()
    return corpora


def limit_labels(parts: list[Part], reading: ReadOptions, tally: DataNotes) -> list[Part]:
    """The same test for parts that will be streamed. It reads annotated files an extra time."""
    if len(parts) < 2 or reading.get("same_labels") or len(files := list(_files_of(parts))) < 2:
        return parts
    labels = Relabelling(reading)
    for file in files:
        batches = _batches(file, DataNotes())
        first = next(batches, None)
        if first is not None and first.annotated.any():
            _profile(file, chain([first], batches))
        for part in file.parts:
            if isinstance(part, Source):
                part.forget_head()
    for file, asked in _limits(files, labels, tally):
        for part in file.parts:
            if isinstance(part, Source):
                part.asked_labels = asked
        file.parts = [asked_only(p, asked) if isinstance(p, Corpus) else p for p in file.parts]
    return [part for file in files for part in file.parts]


def _files_of(parts: list[Part]) -> Iterator[_File]:
    def place(item: tuple[int, Part]) -> Path | int:
        number, part = item
        is_shared = isinstance(part, Source) and holds_one_document(part)
        return part.path.parent if isinstance(part, Source) and is_shared else number

    for _, run in groupby(enumerate(parts), place):
        own = [part for _, part in run]
        first = own[0]
        if isinstance(first, Corpus):
            yield _File(own, None, LabelProfile(first.name))
        else:
            name = first.name if len(own) == 1 else str(Path(first.name).parent)
            yield _File(own, Path(first.name).parent, LabelProfile(name))


def _batches(file: _File, tally: DataNotes) -> Iterator[Corpus]:
    if isinstance(corpus := file.parts[0], Corpus):
        return iter([corpus])
    return read_sources([p for p in file.parts if isinstance(p, Source)], tally)


def _profile(file: _File, batches: Iterable[Corpus]) -> None:
    first = file.parts[0]
    is_article = isinstance(first, Source) and holds_one_document(first)
    for batch in batches:
        file.profile.add(batch, len(batch) == 1 and not (is_article or file.profile.documents))


def _limits(
    files: list[_File], labels: Relabelling, tally: DataNotes
) -> Iterator[tuple[_File, list[str]]]:
    """Each file that was not asked about some label, and the labels that it still speaks for.

    Folders are tested too, since a round of annotation may be a folder of small files.
    """
    files = [file for file in files if file.profile.documents]
    folders: dict[object, LabelProfile] = {}
    for file in files:
        name = str(file.folder or file.profile.name)
        folders.setdefault(file.folder or file, LabelProfile(name)).extend(file.profile)
    unasked: dict[LabelProfile, set[str]] = {}
    for profiles in ([file.profile for file in files], list(folders.values())):
        if unasked and len(profiles) == len(files):
            break
        unasked |= zip(profiles, unasked_labels(profiles, labels.name_for), strict=True)
    every_label = {*labels.renamed, *(label for file in files for label in file.profile.labels)}
    for file in files:
        absent = unasked[file.profile] | unasked.get(folders[file.folder or file], set())
        if not absent:
            continue
        message = (
            f"Took {{}} as not asked about {', '.join(sorted(absent))}, since other files hold that "
            "too often for its absence to be chance. If annotators did look for it, give --same-labels"
        )
        tally.add(message, "document", file.profile.open_documents, file.profile.name)
        names = set(map(labels.name_for, absent))
        asked = {label for label in every_label if labels.name_for(label) not in names}
        yield file, sorted(asked | file.profile.labels)
