"""A folder of shards, with a receipt for each that says what it was made from.

A shard is an output like any other, with a record and backups (see `files.output`). Its receipt
adds what a rerun needs in order to keep the shard without writing it again.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast

from vermeil.digests import SHORT_DIGEST_LENGTH, file_digest
from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.files import output
from vermeil.files.invocation import current_invocation
from vermeil.files.provenance import RECORDS_FOLDER, delete_records, display_path, load_records
from vermeil.files.staging import StagingFolder, lock

_RECEIPT_SUFFIX = ".done"


class Receipt(TypedDict):
    """The digests that a shard depends on, and the totals of writing it."""

    settings: str  # of the model, the options and Vermeil's code
    input: str | None  # of the input's name and content; None if the shard cannot be reused
    content: str | None  # of the input's bytes alone, which recognises it after a renaming
    sketch: list[int]  # of the input's texts, which recognises it after an edit as well
    output: str  # of the shard
    totals: dict[str, Any]


class FinishedShard(NamedTuple):
    """A shard that this run has written or kept."""

    input_path: Path | None
    receipt: Receipt


@dataclass(frozen=True)
class ShardFolder:
    """The output folder of a sharded run. Shards are named by their paths within it."""

    path: Path

    @property
    def _receipts(self) -> Path:
        return self.path / RECORDS_FOLDER / "receipts"

    def _receipt_file(self, name: str) -> Path:
        return self._receipts / f"{name}{_RECEIPT_SUFFIX}"

    def has_receipt(self, name: str) -> bool:
        return self._receipt_file(name).is_file()

    def receipt(self, name: str) -> Receipt | None:
        """Return the shard's receipt, or None if that is missing or damaged."""
        with suppress(OSError, ValueError):
            receipt = json.loads(self._receipt_file(name).read_bytes())
            if isinstance(receipt, dict) and receipt.keys() == Receipt.__required_keys__:
                return cast(Receipt, receipt)
        return None

    def valid_receipt(self, name: str, settings: str, input_digest: str | None) -> Receipt | None:
        """Return the receipt if the shard was made from just these digests, and is unchanged."""
        receipt, shard = self.receipt(name), self.path / name
        if receipt is None or input_digest is None:
            return None
        if (receipt["settings"], receipt["input"]) != (settings, input_digest):
            return None
        return receipt if shard.is_file() and file_digest(shard) == receipt["output"] else None

    def shard_names(self) -> list[str]:
        """Return the shards that have receipts."""
        files = sorted(self._receipts.rglob(f"*{_RECEIPT_SUFFIX}"))
        relative = (file.relative_to(self._receipts).as_posix() for file in files)
        names = (name.removesuffix(_RECEIPT_SUFFIX) for name in relative)
        return [name for name in names if (self.path / name).exists()]

    def publish(self, name: str, staged: Path, receipt: Receipt, input_path: Path | None) -> None:
        """Move a staged shard into place.

        The receipt goes first, so that no finished shard lacks one. It is not valid until the
        shard that it describes is there too.
        """
        shard, receipt_file = self.path / name, self._receipt_file(name)
        for folder in (shard.parent, receipt_file.parent):
            folder.mkdir(parents=True, exist_ok=True)
        draft = staged.with_name(staged.name + _RECEIPT_SUFFIX)
        draft.write_text(json.dumps(receipt), "ascii")
        if shard.exists():
            shutil.copymode(shard, staged)
        draft.replace(receipt_file)
        output.publish(staged, shard, [input_path] if input_path else [], receipt["output"])

    def remove_superseded(self, finished: Mapping[str, FinishedShard]) -> None:
        """Remove each older shard whose input this run has written under another name.

        A shard whose input is merely absent stays. It may be another task's in a job array, or
        its input may have been deleted to save space.
        """
        by_content = {shard.receipt["content"]: name for name, shard in finished.items()}
        by_text = {text: name for name in finished for text in finished[name].receipt["sketch"]}
        for name in self.shard_names():
            if name in finished or not (receipt := self.receipt(name)):
                continue
            identical = by_content.get(receipt["content"]) if receipt["content"] else None
            shared = [by_text[text] for text in receipt["sketch"] if text in by_text]
            shares_half = bool(shared) and 2 * len(shared) >= len(receipt["sketch"])
            successor = identical or (shared[0] if shares_half else None)
            if successor and self._is_same_input(name, finished[successor], bool(identical)):
                self._remove(name, successor)

    def _is_same_input(self, name: str, successor: FinishedShard, is_identical: bool) -> bool:
        """Return whether the shard's input became the successor's, and is not just a copy of it."""
        shard, invocation = self.path / name, current_invocation.get()
        records = load_records(shard)
        if not records or records[0].command != invocation.command:
            return False
        old = next((path for path in records[0].inputs if path not in shard.parents), None)
        if old is None or successor.input_path is None:
            return False
        if old == successor.input_path:  # written in another format, or renamed in an archive
            return not old.is_relative_to(self.path)
        # Two annotators' files are similar too, so similarity counts only for a whole folder.
        reads_whole_folder = not invocation.inputs.isdisjoint(old.parents)
        return not old.exists() and (is_identical or reads_whole_folder)

    def _remove(self, name: str, successor: str) -> None:
        shard = self.path / name
        with suppress(FileNotFoundError):  # another run has just removed it
            if file_digest(shard) == file_digest(self.path / successor):
                shard.unlink()
                delete_records(shard)
            else:
                output.remove_output(shard, "is out of date")
            log.warning(
                f"Removed {display_path(shard)}, since {successor} now holds its documents."
            )
        self._receipt_file(name).unlink(missing_ok=True)

    @contextmanager
    def staging(self, settings: str) -> Iterator[Path]:
        """Lock the folder, and make this run's own place for unfinished shards.

        Runs with the same settings, such as the tasks of a job array, work here side by side.
        A run with others waits for them to end, so that their shards are never interleaved.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError.at(self.path, None, "this is a file", "Name a folder for the shards.")
        records = self.path / RECORDS_FOLDER
        records.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            with self._exclusive_lock(records / "entry.lock", quiet=True):
                own = records / f"{settings[:SHORT_DIGEST_LENGTH]}.running"
                for other in set(records.glob("*.running")) - {own}:
                    with self._exclusive_lock(other):
                        pass  # Its run has ended, and the entry lock keeps new ones out.
                    other.unlink(missing_ok=True)  # Windows cannot delete it while it is open.
                lock(stack.enter_context(own.open("a+b")), shared=True)
            yield stack.enter_context(StagingFolder(records / "run")).folder

    @contextmanager
    def _exclusive_lock(self, path: Path, quiet: bool = False) -> Iterator[None]:
        with path.open("ab") as file:
            try:
                lock(file, wait=False)
            except BlockingIOError:
                if not quiet:
                    log.warning(f"{self.path}: waiting for a run with other settings to end.")
                lock(file)
            yield
