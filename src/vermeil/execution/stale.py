"""What earlier runs left in a shard folder, and this run has made out of date.

A shard whose input is merely absent stays: it may be another task's in a job array, or its input
may have been deleted to save space.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from vermeil.execution.folder import Receipt, ShardFolder
from vermeil.files.pending import mark_file, pending_in
from vermeil.files.provenance import records_of, running


class Finished(NamedTuple):
    origin: Path | None
    receipt: Receipt


def remove_superseded(folder: ShardFolder, finished: Mapping[str, Finished]) -> None:
    """Remove each shard whose input this run has written under another name."""
    by_content = {own.receipt["content"]: name for name, own in finished.items()}
    by_text = {text: name for name, own in finished.items() for text in own.receipt["sketch"]}
    for name in folder.shards():
        if name in finished or not (receipt := folder.receipt(name)):
            continue
        twin = by_content.get(receipt["content"]) if receipt["content"] else None
        shared = [by_text[text] for text in receipt["sketch"] if text in by_text]
        is_similar = 2 * len(shared) >= len(receipt["sketch"]) > 0
        successor = twin or (shared[0] if is_similar else None)
        if successor and _is_same_input(folder, name, finished[successor].origin, bool(twin)):
            folder.remove(name, successor)


def _is_same_input(folder: ShardFolder, name: str, new: Path | None, is_identical: bool) -> bool:
    """Whether the shard's input has become `new`, and is not just another file with its texts."""
    shard, command = folder.path / name, running.get().command
    records = [own for own in records_of(shard)[:1] if own.command == command]
    old = next((path for own in records for path in own.inputs if path not in shard.parents), None)
    if not (old and new):
        return False
    if old == new:  # written in another format, or renamed inside an archive
        return not old.is_relative_to(folder.path)
    # Two annotators' files are similar too, so that counts only if this run read the whole folder.
    return not old.exists() and (is_identical or not running.get().inputs.isdisjoint(old.parents))


def clear_superseded_marks(folder: ShardFolder, finished: Mapping[str, Finished]) -> None:
    """A shard is no longer awaited if its input is gone, or is done under this or another name."""
    for name in finished:
        mark_file(folder.path, name).unlink(missing_ok=True)
    origins = {own.origin for own in finished.values()}
    for mark, origin in pending_in(folder.path).items():
        if origin and (origin in origins or not origin.exists()):
            mark.unlink(missing_ok=True)
