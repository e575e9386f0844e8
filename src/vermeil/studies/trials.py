"""Runs a study's trials in parallel, and saves each one so that a stopped study can resume.

A trial is a function that trains and tests under one condition and returns named arrays.
"""

import io
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray

from vermeil.corpus import Corpus
from vermeil.digests import SHORT_DIGEST_LENGTH, code_digest, value_digest
from vermeil.feedback import count_noun, log, muted, track
from vermeil.files.output import atomic_write
from vermeil.parallel import ordered_map

T = TypeVar("T")

MeasurementKey = tuple[str | int, ...]  # For example (system, training size, label).
Measurements = dict[MeasurementKey, NDArray[Any]]
TrialFunction = Callable[[], Measurements]


@dataclass(frozen=True)
class TrialResults:
    """The measurements of every trial, in the order in which the trials were listed."""

    trials: list[Measurements]

    def repeats(self, *key: str | int) -> list[NDArray[Any]]:
        """Return one array from each trial that measured `key`."""
        return [trial[key] for trial in self.trials if key in trial]

    def pooled_folds(self, *key: str | int) -> list[NDArray[Any]]:
        """Like `repeats`, for trials that are the folds of a single repeat."""
        folds = self.repeats(*key)
        return [np.concatenate(folds)] if folds else []


@dataclass(frozen=True)
class TrialRunner:
    """Runs trials in `jobs` threads. If `folder` is given, it must be specific to the study."""

    folder: Path | None
    jobs: int | None

    def run(self, trials: Mapping[str, TrialFunction]) -> TrialResults:
        """Run the trials that are not saved yet. Their names become file names."""
        done = {name: saved for name in trials if (saved := self._load(name)) is not None}
        if done:
            log.info(f"{len(done):,} of {count_noun(len(trials), 'trial')} were already done.")

        def run_trial(name: str) -> tuple[str, Measurements]:
            with muted():
                measurements = trials[name]()
            self._save(name, measurements)
            return name, measurements

        pending = [name for name in trials if name not in done]
        done.update(track(ordered_map(run_trial, pending, self.jobs), "Trials", len(pending)))
        return TrialResults([done[name] for name in trials])

    def _save(self, name: str, measurements: Measurements) -> None:
        if self.folder:
            packed, keys = io.BytesIO(), np.frombuffer(orjson.dumps(list(measurements)), np.uint8)
            np.savez_compressed(packed, *measurements.values(), keys=keys)
            with atomic_write(self.folder / f"{name}.npz", cache=True) as stream:
                stream.write(packed.getvalue())

    def _load(self, name: str) -> Measurements | None:
        if not (self.folder and (path := self.folder / f"{name}.npz").is_file()):
            return None
        try:
            with path.open("rb") as stream, np.load(stream) as arrays:
                keys = orjson.loads(arrays["keys"].tobytes())
                return {tuple(key): arrays[f"arr_{i}"] for i, key in enumerate(keys)}
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            log.warning(f"{path} is damaged, so that trial is run again.")
            return None


def trials_digest(settings: Mapping[str, Any], corpora: Iterable[Corpus | None]) -> str:
    """Return a digest that changes whenever a saved trial could be out of date."""
    parts: list[object] = [code_digest(), settings]
    for corpus in corpora:
        parts.append(list(corpus.texts) if corpus else None)
        for table in (corpus.spans, corpus.tokens, corpus.sentences) if corpus else ():
            parts += [table.labels, table.doc, table.start, table.end, table.label]
    return value_digest(parts)[:SHORT_DIGEST_LENGTH]


def compute_once(compute: Callable[[], T]) -> Callable[[], T]:
    """Share work between trials. It is done when a trial first needs it, and by one thread only."""
    cached, lock = cache(compute), Lock()

    def get() -> T:
        with lock:
            return cached()

    return get
