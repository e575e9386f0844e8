"""`reproduce`, which runs the studies that a TOML file lists."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from vermeil.api.runs import writes_from
from vermeil.api.study import check_study_folder, study, write_results
from vermeil.corpus import Corpus
from vermeil.errors import InputError, UsageError
from vermeil.feedback import log, muted
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.io.corpora import read
from vermeil.reports.study import reproduction_page
from vermeil.settings.files import ReadOptions
from vermeil.settings.study import StudySettings
from vermeil.studies import STUDIES, Reproduction

_ROLES = ("corpus", "test", "source", "plain", "rules")


@writes_from(None)
def reproduce(
    settings: PathName,
    data: PathName,
    output: PathName | None = None,
    *,
    small: bool = False,
    only: Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Reproduction:
    """Run the studies that a TOML file lists, such as all those of one paper.

    Args:
        settings: A TOML file with `[corpora.NAME]` and `[runs.NAME]` tables.
        data: The folder that holds the corpora.
        output: A folder for the combined results, with a subfolder for each run.
        small: Make only the runs that have a `small` table, with the options in that table.
        only: The names of the runs to make. By default all are made.
        seed: The random seed of each run that does not set its own.
        jobs: How many cores to use. The default is all of them.

    Returns:
        The result of each study, in `runs`.

    Example:
        >>> result = vermeil.reproduce("reproductions/kang-2012.toml", "data", small=True)
        >>> print(result.runs["table-2"])
    """
    title, corpora, runs = _read_settings(Path(settings))
    for name in (only := [only] if isinstance(only, str) else only):
        if name not in runs:
            raise UsageError.unknown("run", name, runs)
    chosen = {}
    for name, run in runs.items():
        small_options = run.pop("small", None)
        if only and name not in only:
            continue
        if not small:
            chosen[name] = run
        elif small_options is not None:
            chosen[name] = run | small_options
    if not chosen:
        raise UsageError(f"None of those runs in {settings} has a small version.")
    for name, run in chosen.items():
        _check_run(settings, name, run, corpora, Path(data))
    check_study_folder(output, settings)

    @cache
    def corpus(name: str) -> Corpus:
        return _read_corpus(name, corpora[name], Path(data))

    result = Reproduction(title)
    for name, run in chosen.items():
        log.info(f"Running {name}.")
        options: dict[str, Any] = {
            key: corpus(own) if key in _ROLES else own for key, own in run.items()
        }
        folder = None if output is None else Path(output, name)
        options = {"seed": seed, **options, "output": folder, "jobs": jobs}
        result.runs[name] = study(options.pop("study"), **options)
    if output is not None:
        write_results(result, reproduction_page(result), Path(output))
    return result


def _read_settings(path: Path) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Return the file's title, corpora and runs."""
    remedy = "Give a TOML file with [corpora.NAME] and [runs.NAME] tables, as in reproductions/."
    try:
        given = tomllib.loads(Source(path, {}).whole_text())
    except ValueError as error:
        raise InputError.at(path, None, f"this is not TOML ({error})", remedy) from error
    for part in ("corpora", "runs"):
        tables = given.get(part)
        if not (
            tables
            and isinstance(tables, dict)
            and all(isinstance(t, dict) for t in tables.values())
        ):
            raise InputError.at(path, None, f"it names no {part}", remedy)
    return str(given.get("title", path.stem)), given["corpora"], given["runs"]


def _check_run(
    path: PathName, name: str, run: dict[str, Any], corpora: Mapping[str, Any], data: Path
) -> None:
    """Check a run's name, files and options, so that mistakes are found before any run starts."""
    if Path(name).name != name or name.startswith("."):
        raise InputError.at(path, None, f"the run {name!r} cannot name a folder", "Rename it.")
    if str(run.get("study")) not in STUDIES or "corpus" not in run:
        remedy = f"The studies are: {', '.join(STUDIES)}."
        raise InputError.at(path, None, f"the run {name} needs a study and a corpus", remedy)
    for own in (str(run[role]) for role in _ROLES if role in run):
        files = corpora.get(own, {}).get("files")
        if not (files and isinstance(files, list)):
            remedy = f'Add [corpora.{own}] with files = ["..."].'
            raise InputError.at(path, None, f"the run {name} names an unknown corpus", remedy)
        for key in corpora[own].keys() - {"files", *ReadOptions.__optional_keys__}:
            remedy = f"Choose from: files, {', '.join(sorted(ReadOptions.__optional_keys__))}."
            raise InputError.at(path, None, f"the corpus {own} has the unknown key {key}", remedy)
        for file in (data / str(file) for file in files):
            if not file.exists():
                raise InputError.at(
                    file, None, f"the run {name} needs this file", "Check the data folder."
                )
    options = {key: value for key, value in run.items() if key not in ("study", "corpus")}
    try:
        STUDIES[run["study"]].check_options(options)
        StudySettings(**{key: value for key, value in options.items() if key not in _ROLES})
    except UsageError as error:
        raise InputError(f"{path}, run {name}: {error}") from error


def _read_corpus(name: str, given: Mapping[str, Any], data: Path) -> Corpus:
    reading: Any = {key: value for key, value in given.items() if key != "files"}
    with muted():  # The settings file chose which labels to drop, so that needs no warning.
        return replace(read([data / file for file in given["files"]], **reading), name=name)
