"""One shard for each input, made here or on a cluster, and not made twice."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from vermeil.execution.cluster import Cluster
from vermeil.execution.fingerprints import digest
from vermeil.execution.folder import ShardFolder
from vermeil.execution.job import Job, Totals
from vermeil.execution.local import Cores
from vermeil.execution.places import origin_of, refuse_replacing_inputs, shard_names
from vermeil.execution.stale import Finished, clear_superseded_marks, remove_superseded
from vermeil.execution.task import Made, Run, Shard, make_shard
from vermeil.feedback import count_noun, log, progress
from vermeil.files.output import PathName, errors_naming
from vermeil.files.pending import mark_file, mark_pending
from vermeil.files.source import Source
from vermeil.io.inputs import Part, settled
from vermeil.own_code import code_digest


def write_shards(
    job: Job,
    parts: list[Part],
    output: PathName,
    title: str,
    jobs: int | None,
    scheduler: str | None,
    fingerprint: Callable[[], object] | None,
) -> tuple[list[str], Totals]:
    prefix, folder = os.fspath(output), ShardFolder(Path(output).resolve())
    parts = [part for part in parts if not _is_earlier_output(part, folder)]
    names = shard_names(parts, prefix, job.writing)
    files = [prefix + name for name in names]
    refuse_replacing_inputs(files, parts)
    options = [
        sorted((name, value) for name, value in given.items() if value)
        for given in (job.reading, job.writing)
    ]
    settings = digest(code_digest(), options, fingerprint() if fingerprint else os.urandom(16))
    made: dict[int, Made] = {}
    with ExitStack() as stack:
        staging = stack.enter_context(folder.staging(settings))
        workers = Cores(parts, jobs) if scheduler is None else Cluster(parts, scheduler)
        stack.enter_context(closing(workers))
        run = Run(job, prefix, folder, staging, settings, bool(fingerprint), code_digest())
        origins = list(map(origin_of, parts))
        with errors_naming(output):
            for name, origin in zip(names, origins, strict=True):
                mark_pending(folder.path, name, origin)
        settled(parts, workers.map)
        shards = [Shard(number, *own) for number, own in enumerate(zip(names, parts, strict=True))]
        advance = stack.enter_context(progress(f"{title} files", len(shards)))
        for own in workers.share_out(make_shard, run, shards):
            shard, made[own.number] = shards[own.number], own
            if not own.reused:
                with errors_naming(files[own.number]):
                    folder.publish(shard.name, run.staged(shard), own.receipt, origins[own.number])
            if len(made) < len(shards):  # the last mark stays until old shards are out of the way
                mark_file(folder.path, shard.name).unlink(missing_ok=True)
            advance(1)
        finished = {names[n]: Finished(origins[n], made[n].receipt) for n in sorted(made)}
        remove_superseded(folder, finished)
        clear_superseded_marks(folder, finished)
        others = [
            name
            for name in (folder.shards() if fingerprint else ())
            if name not in finished
            and not ((old := folder.receipt(name)) and old["settings"] == settings)
        ]
    if reused := sum(own.reused for own in made.values()):
        log.info(f"Kept {count_noun(reused, 'finished shard')} of {len(shards):,}.")
    if others:
        log.warning(
            f"{prefix} also holds {count_noun(len(others), 'shard')} made with another model, other "
            f"options or another version of Vermeil (first: {others[0]})."
        )
    return files, Totals.summed([made[number].receipt["totals"] for number in sorted(made)])


def _is_earlier_output(part: Part, folder: ShardFolder) -> bool:
    """A rerun of `texts/ -o texts/tagged/` finds the shards of the first among its inputs."""
    if not (isinstance(part, Source) and part.root and part.root.resolve() in folder.path.parents):
        return False
    path = part.path.resolve()
    return folder.path in path.parents and folder.has_made(path.relative_to(folder.path).as_posix())
