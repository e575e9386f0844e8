"""A folder of shards, with a receipt for each that says what it was made from."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, cast

from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.files import output
from vermeil.files.provenance import RECORDS, file_digest, forget, shown
from vermeil.files.staging import StagingFolder, lock

_RECEIPT = ".done"


class Receipt(TypedDict):
    settings: str  # digests, the first of the model, the options and Vermeil's code
    input: str | None  # None if it cannot be vouched for
    content: str | None  # of the input's bytes alone, by which it is known under another name
    sketch: list[int]  # of the input's texts, by which it is known after an edit as well
    output: str
    totals: dict[str, Any]


@dataclass(frozen=True)
class ShardFolder:
    path: Path

    def _receipt_file(self, name: str) -> Path:
        return self.path / RECORDS / "receipts" / f"{name}{_RECEIPT}"

    def has_made(self, name: str) -> bool:
        return self._receipt_file(name).is_file()

    def receipt(self, name: str) -> Receipt | None:
        with suppress(OSError, ValueError):
            receipt = json.loads(self._receipt_file(name).read_bytes())
            if isinstance(receipt, dict) and receipt.keys() == Receipt.__required_keys__:
                return cast(Receipt, receipt)
        return None

    def finished(self, name: str, settings: str, source: str | None) -> Receipt | None:
        """The shard's receipt, if it was made from just this and has not changed since."""
        receipt, shard = self.receipt(name), self.path / name
        fits = receipt and source and (receipt["settings"], receipt["input"]) == (settings, source)
        if receipt and fits and shard.is_file() and file_digest(shard) == receipt["output"]:
            return receipt
        return None

    def shards(self) -> list[str]:
        root = self._receipt_file("any").parent
        files = sorted(root.rglob(f"*{_RECEIPT}"))
        names = [file.relative_to(root).as_posix().removesuffix(_RECEIPT) for file in files]
        return [name for name in names if (self.path / name).exists()]

    def remove(self, name: str, successor: str) -> None:
        shard = self.path / name
        with suppress(FileNotFoundError):  # another run has just removed it
            if file_digest(shard) == file_digest(self.path / successor):
                shard.unlink()
                forget(shard)
            else:
                output.remove_output(shard, "is out of date")
            log.warning(f"Removed {shown(shard)}, since {successor} now holds its documents.")
        self._receipt_file(name).unlink(missing_ok=True)

    def publish(self, name: str, staged: Path, receipt: Receipt, origin: Path | None) -> None:
        """The receipt goes first, so that no finished shard lacks one. It counts for nothing
        until the shard that it describes is in place."""
        shard, receipt_file = self.path / name, self._receipt_file(name)
        for folder in (shard.parent, receipt_file.parent):
            folder.mkdir(parents=True, exist_ok=True)
        draft = staged.with_name(staged.name + _RECEIPT)
        draft.write_text(json.dumps(receipt), "ascii")
        if shard.exists():
            shutil.copymode(shard, staged)
        draft.replace(receipt_file)
        output.publish(staged, shard, [origin] if origin else [], receipt["output"])

    @contextmanager
    def staging(self, settings: str) -> Iterator[Path]:
        """This run's own place for unfinished shards.

        Runs with the same settings, such as the tasks of a job array, work here side by side.
        A run with others waits for them to end, so that their shards are never interleaved.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError.at(self.path, None, "this is a file", "Name a folder for the shards.")
        records = self.path / RECORDS
        records.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            with self._locked(records / "entry.lock", quiet=True):
                own = records / f"{settings[:24]}.running"
                for other in set(records.glob("*.running")) - {own}:
                    with self._locked(other):
                        other.unlink(missing_ok=True)
                lock(held.enter_context(own.open("a+b")), shared=True)
            yield held.enter_context(StagingFolder(records / "run")).folder

    @contextmanager
    def _locked(self, path: Path, quiet: bool = False) -> Iterator[None]:
        with path.open("ab") as file:
            try:
                lock(file, wait=False)
            except BlockingIOError:
                if not quiet:
                    log.warning(f"{self.path}: waiting for a run with other settings to end.")
                lock(file)
            yield
