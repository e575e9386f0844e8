"""A batch as a folder: the tool's files for the workers, and the private record beside them."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from vermeil.errors import InputError
from vermeil.files.output import PathName, atomic_folder, check_replaceable, remove_output
from vermeil.files.provenance import HOUSEKEEPING
from vermeil.workflows.tasks.batch import RECORD, Batch, read_record
from vermeil.workflows.tasks.tools import tool_named


def save_batch(batch: Batch, folder: PathName) -> list[str]:
    """Write the folder, and return the names of the files that go to the tool."""
    public = {
        str(PurePosixPath(project.folder, name)): content
        for project in batch.projects
        for name, content in tool_named(batch.tool).files(project, batch).items()
    }
    with atomic_folder(folder, _written_by_export(folder)) as partial:
        for name, content in (public | batch.private_files(public)).items():
            (partial / name).parent.mkdir(exist_ok=True)
            (partial / name).write_bytes(content)
    return list(public)


def batch_in(folder: PathName) -> tuple[str, bool] | None:
    """The id of the batch in the folder, and whether it is a follow-up; None for an empty place.

    Raises if the folder holds anything else, such as results that were saved into it.
    """
    check_replaceable(folder, _written_by_export(folder))
    if not (Path(folder) / RECORD).exists():
        return None
    record = read_record(folder)
    return record["id"], record["is_follow_up"]


def remove_batch(folder: PathName) -> None:
    if batch_in(folder):
        remove_output(folder)


def _written_by_export(folder: PathName) -> Callable[[Path], bool]:
    try:
        ours = {Path(folder, name) for name in read_record(folder).get("files", ())}
    except InputError:
        ours = set()

    def is_ours(path: Path) -> bool:
        if path.name in HOUSEKEEPING:
            return True
        return all(map(is_ours, path.iterdir())) if path.is_dir() else path in ours

    return is_ours
