"""Backups of whatever a command is about to replace, unless that is its own unchanged output.

    FOLDER/.vermeil-backups/DIGEST/NAME

A backup is named after its content, so the same content is kept once however often a script is
rerun. Nothing here is ever changed or removed.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from vermeil.digests import bytes_digest, value_digest
from vermeil.feedback import log
from vermeil.files.invocation import current_invocation
from vermeil.files.provenance import (
    BACKUPS_FOLDER,
    FileDigests,
    OutputRecord,
    digest_files,
    display_path,
    make_shared_folder,
    top_entry,
)

_EMPTY_FILE = {"": bytes_digest(b"")}
_KEY_LENGTH = 10

# A child logger is heard even while its parent is muted.
_log = log.getChild("backups")


def backup_reason(old: FileDigests, new: FileDigests, records: list[OutputRecord]) -> str | None:
    """Return why `old` needs a backup before `new` takes its place, or None if it does not.

    `records` are those of the output, the latest first. The reason follows its name in a message.
    """
    lost = {name: digest for name, digest in old.items() if new.get(name) != digest}
    if not lost:
        return None
    if not records:
        return None if lost == _EMPTY_FILE else "was already there"
    command, latest = current_invocation.get().command, records[0]
    for record in records:
        if record.command == command and lost.items() <= record.digests.items():
            # The command could write this again, as long as it still has the inputs.
            gone = next((path for path in record.inputs if not path.exists()), None)
            return f"was made from {display_path(gone)}, which is gone" if gone else None
    if latest.command != command:
        return f"was written by `{latest.command}`"
    reason = "was changed after it was written"
    first = min(name for name, digest in lost.items() if latest.digests.get(name) != digest)
    return f"{reason} (first: {first})" if first else reason


def back_up(old: Path, digests: FileDigests, output: Path, reason: str, staging: Path) -> None:
    """Copy `old`, which is or was at `output`, to the backups, and log where it went."""
    backups = output.parent / BACKUPS_FOLDER
    key = value_digest(output.name, sorted(digests.items()))[:_KEY_LENGTH]
    for number in count(1):  # a later number is needed only if someone has edited the backup
        backup = backups / (key if number == 1 else f"{key}-{number}") / output.name
        if not os.path.lexists(backup.parent):
            draft = Path(tempfile.mkdtemp(dir=staging))
            duplicate(old, draft / output.name, set(map(top_entry, digests)))
            make_shared_folder(backups)
            shutil.copymode(output.parent, draft)
            try:
                draft.rename(backup.parent)
                break
            except OSError:
                if not backup.parent.exists():  # if it does, another run has just made it
                    raise
        if digest_files(backup) == digests:
            break
    _log.warning(f"{display_path(output)} {reason}. A backup of it is in {display_path(backup)}")


def duplicate(source: Path, target: Path, entries: Iterable[str] | None = None) -> None:
    """Copy a file, or a folder with all or the named `entries`.

    Hard links are used where possible, as they need no time or disk space. A file that already has
    a second name could be edited through it, so that one is really copied.
    """
    status = source.lstat()
    if stat.S_ISDIR(status.st_mode):
        target.mkdir()
        for name in os.listdir(source) if entries is None else entries:  # noqa: PTH208
            duplicate(source / name, target / name)
        shutil.copymode(source, target)
        return
    with suppress(OSError, NotImplementedError):
        if status.st_nlink == 1:
            os.link(source, target, follow_symlinks=False)
            return
    shutil.copy2(source, target, follow_symlinks=False)
