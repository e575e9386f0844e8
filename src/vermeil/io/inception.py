"""Finds the documents and annotators of a project that INCEpTION or WebAnno exported.

An export has `annotation/DOCUMENT/USER.EXT` for each annotator, `INITIAL_CAS` beside them for the
document as it was imported, and `curation/DOCUMENT/CURATION_USER.EXT` for the curated version. With
XMI, each of these files is a zip of its own.
"""

from collections.abc import Callable
from pathlib import Path

from vermeil.errors import InputError
from vermeil.feedback import count_noun, log
from vermeil.files.source import ProjectFile, Source
from vermeil.formats.shared import json_records

_INITIAL, _CURATED = "INITIAL_CAS", "CURATION_USER"
_VERSIONS = {"curation": _CURATED, "initial": _INITIAL}  # those that `column` may name
_FOLDERS = ("annotation", "curation")
_DOCUMENT_SUFFIXES = (".tsv", ".json", ".xmi", ".zip", ".conll", ".conllu")


def _user(source: Source) -> str:
    return Path(source.stem).name if source.suffix else source.path.name


def _is_project_file(source: Source, folders: set[Path], has_description: bool) -> bool:
    """Documents' folders keep the imported file's extension, unlike folders named after people."""
    folder = source.path.absolute().parent
    is_in_layout = folder.parent.name in _FOLDERS and (has_description or bool(folder.suffix))
    return source.suffix in _DOCUMENT_SUFFIXES and (is_in_layout or folder in folders)


def _states(descriptions: list[Source]) -> dict[tuple[str, str], str]:
    """Return how far each user got with each document, such as FINISHED or IN_PROGRESS."""
    states = {}
    for source in descriptions:
        with source.expecting("INCEpTION JSON"):
            for own in json_records.loads(source.whole_text()).get("annotation_documents") or ():
                states[own["name"], own["user"]] = own["state"]
    return states


def select_project_files(
    name: str, files: list[Source], unpack: Callable[[Source], list[Source]]
) -> tuple[list[Source], list[Source]]:
    """Return the annotated files of any project among `files`, and the files that lie outside it."""
    descriptions = [f for f in files if f.path.match("exportedproject*.json")]
    marked = {f.path.absolute().parent for f in files if _user(f) in (_INITIAL, _CURATED)}
    members = [f for f in files if _is_project_file(f, marked, bool(descriptions))]
    if descriptions and not members:
        cause = "this INCEpTION project was exported without a secondary format that Vermeil reads"
        remedy = "Export it again with UIMA CAS JSON, UIMA CAS XMI or WebAnno TSV v3."
        raise InputError.at(name, None, cause, remedy)
    if not members:
        return [], files
    folders = {f.path.absolute().parent for f in members}
    roots = {f.path.absolute().parent for f in descriptions}
    roots |= {folder.parent.parent for folder in folders if folder.parent.name in _FOLDERS}
    roots |= folders
    outside = [f for f in files if roots.isdisjoint(f.path.absolute().parents)]
    by_document: dict[str, dict[str, Source]] = {}
    for source in members:
        by_document.setdefault(source.path.absolute().parent.name, {})[_user(source)] = source
    return _choose_versions(name, by_document, _states(descriptions), unpack), outside


def _choose_versions(
    name: str,
    by_document: dict[str, dict[str, Source]],
    states: dict[tuple[str, str], str],
    unpack: Callable[[Source], list[Source]],
) -> list[Source]:
    """Return each document's annotators or, lacking any, its curated version or its bare text."""
    chosen, curated, unfinished = [], 0, 0
    for document, users in by_document.items():
        reading = next(iter(users.values())).reading
        version, _, layer = str(reading.get("column") or "").partition(",")
        wanted = _VERSIONS.get(version)
        people = [
            user
            for user in users
            if user not in (_INITIAL, _CURATED) and states.get((document, user)) != "IGNORE"
        ]
        kept = [user for user in ([wanted] if wanted else people or [_CURATED]) if user in users]
        curated += _CURATED in users and _CURATED not in kept and not wanted
        for user in kept or [_INITIAL if _INITIAL in users else next(iter(users))]:
            state = states.get((document, user))
            unfinished += bool(kept) and state == "IN_PROGRESS"
            is_finished = state == "FINISHED" or user == _CURATED or not kept
            entry = ProjectFile(document, user if kept else None, is_finished)
            source = users[user]
            for own in unpack(source) if source.suffix == ".zip" else [source]:
                if not own.path.name.lower().endswith("typesystem.xml"):
                    own.project_file = entry
                    own.reading = {**reading, "column": layer or None} if wanted else reading
                    chosen.append(own)
    if curated:
        log.warning(
            f"{name}: read the annotators, and not the curated version of "
            f"{count_noun(curated, 'document')}, which `column='curation'` reads."
        )
    if unfinished:
        log.warning(f"{name}: annotators had not finished {count_noun(unfinished, 'document')}.")
    return chosen
