"""Backups of whatever a command is about to replace, unless that is its own unchanged output.

    FOLDER/.vermeil-backups/DIGEST/NAME

A backup is named after its content, so the same content is kept once however often a script is
rerun. Nothing here is ever changed or removed.
"""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from vermeil.feedback import log
from vermeil.files.provenance import (
    BACKUPS,
    Contents,
    Record,
    contents_of,
    make_hidden_folder,
    running,
    shown,
)

# A child logger is heard even while its parent is muted.
_log = log.getChild("backups")


def reason_to_keep(old: Contents, new: Contents, records: list[Record]) -> str | None:
    """Why `old` needs a backup before `new` takes its place, or None if it does not."""
    lost = {name: digest for name, digest in old.items() if new.get(name) != digest}
    if not lost or (not records and lost == {"": hashlib.sha256().hexdigest()}):
        return None
    command = running.get().command
    own = [record for record in records if record.command == command]
    unchanged = [record for record in own if lost.items() <= record.contents.items()]
    if unchanged:
        gone = next((path for path in unchanged[0].inputs if not path.exists()), None)
        return f"was made from {shown(gone)}, which is gone" if gone else None
    if not own or own[0] is not records[0]:
        return f"was written by `{records[0].command}`" if records else "was already there"
    first = min(name for name, digest in lost.items() if own[0].contents.get(name) != digest)
    return "was changed after it was written" + f" (first: {first})" * bool(first)


def back_up(old: Path, contents: Contents, output: Path, reason: str, scratch: Path) -> None:
    """Keep `old`, which is or was at `output`, and say where. `old` itself stays in place."""
    key = hashlib.sha256(ascii((output.name, sorted(contents.items()))).encode()).hexdigest()[:10]
    for number in count(1):  # a later number only if someone has edited the backup itself
        backup = output.parent / BACKUPS / (key + f"-{number}" * (number > 1)) / output.name
        if not os.path.lexists(backup.parent):
            draft = Path(tempfile.mkdtemp(dir=scratch))
            duplicate(old, draft / output.name, {name.partition("/")[0] for name in contents})
            make_hidden_folder(output.parent / BACKUPS)
            shutil.copymode(output.parent, draft)
            try:
                draft.rename(backup.parent)
                break
            except OSError:
                if not backup.parent.exists():  # or else another run has just made it
                    raise
        if contents_of(backup) == contents:
            break
    _log.warning(f"{shown(output)} {reason}. A backup of it is in {shown(backup)}")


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
