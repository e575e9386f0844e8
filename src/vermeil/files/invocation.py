"""The command that is running, and which of the files that it meets are its own outputs.

Writers ask it what to record. Folder listings ask it what to leave out, because a command that
read its earlier output beside that output's sources would count those sources twice.
"""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from vermeil.feedback import count_noun, log
from vermeil.files.provenance import (
    RECORDS_FOLDER,
    FileDigests,
    OutputRecord,
    display_path,
    find_records,
    load_records,
)


@dataclass(frozen=True)
class Invocation:
    """One call of a public function that writes files. All paths are resolved.

    Attributes:
        command: The function's name.
        inputs: Its main inputs, without gold or models.
        earlier_outputs: Its outputs from earlier runs that lie among those inputs.
        other_folders: The same for each other folder that it has read, such as that of the gold.
        written: What it has written so far.
    """

    command: str
    inputs: frozenset[Path] = frozenset()
    earlier_outputs: frozenset[Path] = frozenset()
    other_folders: dict[Path, frozenset[Path]] = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)

    def record_output(
        self, output: Path, digests: FileDigests, inputs: Iterable[Path] | None = None
    ) -> OutputRecord:
        """Note that `output` is being written from `inputs`, and return the record to save."""
        if self is not _DIRECT_CALL:
            self.written.add(output)
        enclosing_folders = self.other_folders.keys() & output.parents
        sources = {*(self.inputs if inputs is None else inputs), *enclosing_folders}
        return OutputRecord.create(output, self.command, sources, digests)

    def own_outputs(self, folder: Path) -> frozenset[Path]:
        """Return the outputs, of this run or an earlier one, to leave out when reading `folder`."""
        folder = folder.resolve()
        written = {path for path in self.written if folder in path.parents}
        if folder in self.inputs or self is _DIRECT_CALL:
            return self.earlier_outputs | written
        if folder not in self.other_folders:
            # An edited output is a person's work, which may well be meant as gold.
            self.other_folders[folder] = frozenset(
                record.output
                for record in find_records(folder)
                if record.command == self.command
                and folder in record.inputs
                and record.is_unchanged()
            )
            self.log_skipped(self.other_folders[folder])
        return self.other_folders[folder] | written

    def log_skipped(self, outputs: frozenset[Path]) -> None:
        if outputs:
            amount, first = count_noun(len(outputs), "earlier output"), display_path(min(outputs))
            log.warning(
                f"Passed over {amount} of `{self.command}` among the inputs (first: {first})."
            )


# Outside any command, the writer is a direct call such as `vermeil.write` or `vermeil.save`.
_DIRECT_CALL = Invocation("write")
current_invocation = ContextVar("current_invocation", default=_DIRECT_CALL)


def is_within(path: Path, places: frozenset[Path]) -> bool:
    """Return whether `path` is one of the resolved `places`, or lies in one."""
    if not places:
        return False
    resolved = path.resolve()
    return not places.isdisjoint([resolved, *resolved.parents])


def find_earlier_outputs(
    command: str, inputs: frozenset[Path], output: Path | None
) -> frozenset[Path]:
    """Return the command's own outputs among `inputs` whose sources are all being read again.

    Any other output of the command is an input like the rest. `output` is what it will now write.
    """
    records = {
        record.output: record
        for record in _records_among(inputs)
        if record.command == command and record.output.exists()
    }

    @cache
    def is_read(path: Path) -> bool:
        if not inputs.isdisjoint([path, *path.parents]):
            return True
        if not path.is_dir():
            return False
        # `folder/*` names a folder entry by entry.
        visible = (entry for entry in path.iterdir() if not entry.name.startswith("."))
        entries = [entry for entry in visible if entry not in records]
        return bool(entries) and inputs.issuperset(entries)

    def repeats_inputs(record: OutputRecord) -> bool:
        sources = [path for path in record.inputs if path.exists()]
        if not (sources and all(map(is_read, sources))):
            return False
        # An output that a person has edited is new input, unless this is a rerun of what wrote it.
        places = {record.output, *record.output.parents}
        is_rerun = output in places or not places.isdisjoint(sources)
        return is_rerun or record.is_unchanged()

    earlier = {path for path, record in records.items() if repeats_inputs(record)}
    if output is not None and output in inputs:  # `folder/*` also names the output folder
        inside = [records[path] for path in earlier if output in path.parents]
        sources = (source for record in inside for source in record.inputs)
        if inside and not any(source.is_relative_to(output) for source in sources):
            earlier.add(output)
    return frozenset(earlier)


def _records_among(paths: frozenset[Path]) -> list[OutputRecord]:
    """Return the latest records of `paths`, and of the outputs in those that are folders."""
    parents = {path.parent for path in paths}
    with_records = {folder for folder in parents if (folder / RECORDS_FOLDER).is_dir()}
    records = [r for path in paths if path.parent in with_records for r in load_records(path)[:1]]
    return records + [record for path in paths if path.is_dir() for record in find_records(path)]
