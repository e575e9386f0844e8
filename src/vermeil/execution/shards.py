"""Writing a folder with one shard for each input, and keeping the shards that are still valid."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from vermeil.digests import code_digest, value_digest
from vermeil.errors import InputError
from vermeil.execution.cluster import DaskWorkers
from vermeil.execution.job import StreamJob, StreamTotals
from vermeil.execution.local import LocalWorkers
from vermeil.execution.shard_folder import FinishedShard, ShardFolder
from vermeil.execution.task import Shard, ShardRun
from vermeil.feedback import count_noun, log, progress
from vermeil.files.output import PathName, name_in_errors
from vermeil.files.provenance import PendingShards
from vermeil.files.source import Source
from vermeil.formats.registry import format_for
from vermeil.io.corpora import refuse_replacing_inputs
from vermeil.io.reading import Part, mark_revisions


def write_shards(
    job: StreamJob,
    parts: list[Part],
    output: PathName,
    title: str,
    jobs: int | None,
    scheduler: str | None,
    fingerprint: Callable[[], object] | None,
) -> tuple[list[str], StreamTotals]:
    """Run `job` on each part, and return the shards' paths and their totals. See `stream`."""
    prefix, folder = os.fspath(output), ShardFolder(Path(output).resolve())
    parts = [part for part in parts if not _is_earlier_shard(part, folder)]
    shards = _name_shards(parts, prefix, job.writing.get("to_format") or "jsonl")
    files = [prefix + shard.name for shard in shards]
    refuse_replacing_inputs(files, parts)
    options = [
        sorted((name, value) for name, value in given.items() if value)
        for given in (job.reading, job.writing)
    ]
    # Without a fingerprint, random bytes make these settings unlike those of any other run.
    transform = fingerprint() if fingerprint else os.urandom(16)
    settings = value_digest(code_digest(), options, transform)
    with folder.staging(settings) as staging:
        run = ShardRun(job, prefix, folder, staging, settings, code_digest(), bool(fingerprint))
        workers = LocalWorkers(parts, jobs) if scheduler is None else DaskWorkers(parts, scheduler)
        with workers:
            finished = _run_shards(run, shards, workers, title)
        if run.can_reuse_shards:
            _warn_of_other_settings(run, finished)
    totals = [shard.receipt["totals"] for shard in finished.values()]
    return files, StreamTotals.from_receipts(totals)


def _run_shards(
    run: ShardRun, shards: list[Shard], workers: LocalWorkers | DaskWorkers, title: str
) -> dict[str, FinishedShard]:
    """Have the workers write the shards, and put each in place. Return them by name, in order."""
    pending = PendingShards(run.folder.path)
    input_paths = [_input_path(shard.part) for shard in shards]
    with name_in_errors(run.output):
        for shard in shards:
            pending.add(shard.name, input_paths[shard.number])
    mark_revisions([shard.part for shard in shards], workers.map)
    finished: dict[str, FinishedShard] = {}
    kept = 0
    with progress(f"{title} files", len(shards)) as advance:
        for number, receipt, reused in workers.make_shards(run, shards):
            shard, input_path = shards[number], input_paths[number]
            if reused:
                kept += 1
            else:
                with name_in_errors(run.output + shard.name):
                    run.folder.publish(shard.name, run.staged_path(shard), receipt, input_path)
            finished[shard.name] = FinishedShard(input_path, receipt)
            if len(finished) < len(shards):  # the last stays pending until old shards are removed
                pending.discard(shard.name)
            advance(1)
    finished = {shard.name: finished[shard.name] for shard in shards}
    run.folder.remove_superseded(finished)
    for name in finished:
        pending.discard(name)
    pending.discard_obsolete(set(input_paths))
    if kept:
        log.info(f"Kept {count_noun(kept, 'finished shard')} of {len(shards):,}.")
    return finished


def _name_shards(parts: Sequence[Part], prefix: str, to_format: str) -> list[Shard]:
    """Name each part's shard after it, with the extension of the output format."""
    suffix = format_for("shards/", to_format).suffixes[0]
    if to_format.endswith(".gz"):
        suffix += ".gz"
    shards: dict[str, Shard] = {}
    for number, part in enumerate(parts):
        stem = part.stem if isinstance(part, Source) else Path(part.name).stem or "corpus"
        if stem + suffix in shards and isinstance(part, Source):
            stem += part.suffix  # eng.testa and eng.testb differ only in their extensions
        name = stem + suffix
        if name in shards:
            cause = f"two inputs would both be written to {prefix}{name}"
            raise InputError.at(part.name, None, cause, "Rename one, or give their common folder.")
        shards[name] = Shard(number, name, part)
    return list(shards.values())


def _input_path(part: Part) -> Path | None:
    """Return the user's file or archive that holds the part, or None for a pipe or a corpus."""
    if not isinstance(part, Source) or part.spool:
        return None
    named = Path(part.name)
    return next((path.resolve() for path in (named, *named.parents) if path.is_file()), None)


def _is_earlier_shard(part: Part, folder: ShardFolder) -> bool:
    """A rerun of `texts/ -o texts/tagged/` finds the shards of the first run among its inputs."""
    if not (isinstance(part, Source) and part.root and part.root.resolve() in folder.path.parents):
        return False
    path = part.path.resolve()
    if folder.path not in path.parents:
        return False
    return folder.has_receipt(path.relative_to(folder.path).as_posix())


def _warn_of_other_settings(run: ShardRun, finished: dict[str, FinishedShard]) -> None:
    def has_same_settings(name: str) -> bool:
        receipt = run.folder.receipt(name)
        return receipt is not None and receipt["settings"] == run.settings_digest

    names = run.folder.shard_names()
    if others := [name for name in names if name not in finished and not has_same_settings(name)]:
        log.warning(
            f"{run.output} also holds {count_noun(len(others), 'shard')} made with another model, "
            f"other options or another version of Vermeil (first: {others[0]})."
        )
