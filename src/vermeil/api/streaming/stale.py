"""What earlier runs left in a shard folder, and this run has made out of date.

A shard whose input is merely absent stays: it may be another task's in a job array, or its input
may have been deleted to save space.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from vermeil.api.streaming.folder import Receipt, ShardFolder
from vermeil.formats.pending import mark_file, pending_in
from vermeil.formats.provenance import records_of, running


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
        similar = (by_text[text] for text in receipt["sketch"] if text in by_text)
        for successor in dict.fromkeys([by_content.get(receipt["content"]), *similar]):
            if successor and _supersedes(finished[successor], folder, name, receipt):
                folder.remove(name, successor)
                break


def _supersedes(new: Finished, folder: ShardFolder, name: str, old: Receipt) -> bool:
    records = records_of(folder.path / name)
    if not (new.origin and records and records[0].inputs):
        return False
    if records[0].command != running.get().command:
        return False
    origin = records[0].inputs[0]
    is_identical = old["content"] == new.receipt["content"]
    shared = set(old["sketch"]) & set(new.receipt["sketch"])
    is_similar = 2 * len(shared) >= len(old["sketch"]) > 0
    if origin == new.origin:  # written in another format, or renamed inside an archive
        return (is_identical or is_similar) and not origin.is_relative_to(folder.path)
    # Two annotators' files are similar too, so that counts only if this run read the whole folder.
    is_missed = not running.get().inputs.isdisjoint(origin.parents)
    return not origin.exists() and (is_identical or (is_similar and is_missed))


def clear_superseded_marks(folder: ShardFolder, finished: Mapping[str, Finished]) -> None:
    """A shard is no longer awaited if its input is gone, or is done under this or another name."""
    for name in finished:
        mark_file(folder.path, name).unlink(missing_ok=True)
    origins = {own.origin for own in finished.values()}
    for mark, origin in pending_in(folder.path).items():
        if origin and (origin in origins or not origin.exists()):
            mark.unlink(missing_ok=True)
