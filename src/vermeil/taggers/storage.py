"""Saves and loads models, as folders with `model.json` and `arrays.safetensors`.

Loading a model runs no code from it.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson
import safetensors.numpy

from vermeil.digests import bytes_digest, file_chunks
from vermeil.errors import InputError
from vermeil.files.output import PathName, atomic_folder, check_replaceable
from vermeil.taggers import Tagger, tagger_class
from vermeil.taggers.model_state import State
from vermeil.taggers.rules.rule_set import RuleSet

T = TypeVar("T")

FORMAT_VERSION = 2  # Format 2 added learnt token boundaries, which older readers would ignore.
_JSON_FILE, _ARRAYS_FILE = "model.json", "arrays.safetensors"
_ARRAY_KEY = "$array"
_DAMAGE_REMEDY = "Copy the folder again, or train the model again."


def _is_model_file(path: Path) -> bool:
    return path.name in (_JSON_FILE, _ARRAYS_FILE)


def check_model_folder(folder: PathName) -> None:
    """Refuse, before any training, a folder that saving would not be allowed to replace."""
    check_replaceable(folder, _is_model_file)


def _checksum(state: State, arrays: Iterable[bytes]) -> str:
    return bytes_digest(chain([orjson.dumps(state, option=orjson.OPT_SORT_KEYS)], arrays))


def _write_arrays(arrays: dict[str, Any], path: Path) -> None:
    """Write straight from the arrays, because an encoder's weights are too large to copy."""
    try:
        safetensors.numpy.save_file(arrays, path)
    except safetensors.SafetensorError as error:  # It reports a full disk in its own way.
        if found := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from error
        raise


def save_state(folder: PathName, kind: str, state: State) -> None:
    """Write a state as a model folder. `kind` says what it is, such as "tagger"."""
    arrays: dict[str, Any] = {}

    def without_arrays(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = np.ascontiguousarray(value)
            return {_ARRAY_KEY: path}
        if isinstance(value, dict):
            return {key: without_arrays(item, f"{path}/{key}") for key, item in value.items()}
        return value

    plain = without_arrays(state, "")
    with atomic_folder(folder, _is_model_file) as partial:
        _write_arrays(arrays, partial / _ARRAYS_FILE)
        checksum = _checksum(plain, file_chunks(partial / _ARRAYS_FILE))
        description = {"format": FORMAT_VERSION, "kind": kind, "sha256": checksum, "state": plain}
        (partial / _JSON_FILE).write_bytes(orjson.dumps(description, option=orjson.OPT_INDENT_2))
        shutil.copymode(partial / _JSON_FILE, partial / _ARRAYS_FILE)  # It was made private.


def load_state(folder: PathName, kind: str, restore: Callable[[State], T]) -> T:
    """Read a model folder of this `kind`, check it, and pass its state to `restore`."""
    path = Path(folder)
    if not (path / _JSON_FILE).is_file():
        remedy = (
            f"Give {path / 'model'}."
            if (path / "model" / _JSON_FILE).is_file()
            else "Give the folder that training wrote."
        )
        raise InputError.at(
            folder, None, f"this is not a model folder, as it has no {_JSON_FILE}", remedy
        )
    try:
        description = orjson.loads((path / _JSON_FILE).read_bytes())
        if description["format"] > FORMAT_VERSION:
            cause = f"the model has format {description['format']}, and this Vermeil reads up to {FORMAT_VERSION}"
            raise InputError.at(folder, None, cause, "Upgrade Vermeil.")
        if description["kind"] != kind:
            raise InputError.at(folder, None, f"this is a {description['kind']}", f"Give a {kind}.")
        stored = (path / _ARRAYS_FILE).read_bytes()
        if _checksum(description["state"], [stored]) != description["sha256"]:
            raise InputError.at(
                folder,
                None,
                "the model was cut short or altered: its checksum is wrong",
                _DAMAGE_REMEDY,
            )
        arrays = safetensors.numpy.load(stored)
        del stored  # An encoder's weights are too large to keep twice.

        def with_arrays(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return (
                arrays[value[_ARRAY_KEY]]
                if _ARRAY_KEY in value
                else {key: with_arrays(item) for key, item in value.items()}
            )

        return restore(with_arrays(description["state"]))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        FileNotFoundError,
        safetensors.SafetensorError,
    ) as error:
        raise InputError.at(
            folder, None, f"the model is damaged ({type(error).__name__}: {error})", _DAMAGE_REMEDY
        ) from error


def tagger_state(tagger: Tagger) -> State:
    state = {"tagger": tagger.name, **tagger.state()}
    if tagger.label_thresholds:
        state["label_thresholds"] = dict(tagger.label_thresholds)
    if tagger.user_rules:
        state["user_rules"] = tagger.user_rules.state()
    return state


def restore_tagger(state: State) -> Tagger:
    tagger = tagger_class(state["tagger"]).restore(state)
    thresholds = state.get("label_thresholds", {})
    tagger.label_thresholds = {label: float(value) for label, value in thresholds.items()}
    if "user_rules" in state:
        tagger.user_rules = RuleSet.restore(state["user_rules"])
    return tagger


def save(tagger: Tagger, folder: PathName) -> None:
    """Write `tagger` to `folder`, replacing an earlier model there.

    Example:
        >>> vermeil.save(vermeil.train("gold.conll"), "model")
    """
    save_state(folder, "tagger", tagger_state(tagger))


def load(folder: PathName) -> Tagger:
    """Return the tagger that `save` or `train` wrote to `folder`.

    Example:
        >>> spans = vermeil.load("model")("Ada left Leeds.")
    """
    return load_state(folder, "tagger", restore_tagger)
