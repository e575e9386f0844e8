"""Caches compiled kernels on disk.

Numba notices a change only in a kernel's own file. So each kernel's cache folder is named after a
digest of all that it is compiled from, and is handed to Numba through its `CACHE_DIR` setting.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np

from vermeil.cache_folder import is_writable, user_cache_folder
from vermeil.digests import bytes_digest, file_digest
from vermeil.feedback import log

_PACKAGE = Path(__file__).parent
_OPTION_FILES = ("__init__.py", "linking.py")
_changing_settings = threading.Lock()


def cache_on_first_use(dispatcher: Any) -> None:
    """Cache a function that `numba.njit` returned. A run pays only for the kernels that it calls."""
    compile_signature, is_set_up = dispatcher.compile, False

    def set_up_and_compile(signature: Any) -> Any:
        nonlocal is_set_up
        with _changing_settings:
            if not is_set_up:
                _enable_cache(dispatcher)
                is_set_up = True
        return compile_signature(signature)

    dispatcher.compile = set_up_and_compile


def _enable_cache(dispatcher: Any) -> None:
    root = _root(numba.config.CACHE_DIR)
    if root is None:
        return
    folder = root / source_digest(dispatcher.py_func)
    # A locator of the host program's own might not honour CACHE_DIR.
    with _settings(CACHE_DIR=str(folder), CACHE_LOCATOR_CLASSES=""), suppress(RuntimeError):
        dispatcher.enable_caching()
        # If Numba chose another folder, it could load a stale kernel from there.
        if not Path(dispatcher.stats.cache_path).is_relative_to(folder):
            dispatcher._cache.disable()


def source_digest(function: Any) -> str:
    """Return a digest of the files of `function` and its helpers, and of the constants they use."""
    parts = [numba.__version__, *(_file_digest(str(_PACKAGE / name)) for name in _OPTION_FILES)]
    parts += sorted(set(_dependencies(function, set())))
    return bytes_digest("\n".join(parts).encode())[:16]


def _dependencies(function: Any, seen: set[Any]) -> Iterator[str]:
    """Yield a string for each file and constant that the compiled function depends on."""
    seen.add(function)
    yield _file_digest(function.__code__.co_filename)
    package, names = function.__module__.partition(".")[0], _names_in(function.__code__)
    used = [(name, function.__globals__.get(name)) for name in names]
    for _, value in used.copy():
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package:
            used += [(name, vars(value).get(name)) for name in names]
    for name, value in used:
        if isinstance(value, int | float | str | bytes | tuple | np.generic):
            yield f"{name}={value!r}"
        elif isinstance(value, np.ndarray):
            yield f"{name}={value.dtype}{value.shape}{bytes_digest(value.tobytes())}"
        elif isinstance(value, type) and issubclass(value, tuple):
            yield f"{name}={getattr(value, '_fields', ())}"
        elif getattr(value, "__module__", "").partition(".")[0] == package:
            helper = getattr(value, "__wrapped__", value)
            if hasattr(helper, "__code__") and helper not in seen:
                yield from _dependencies(helper, seen)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(own) for own in code.co_consts if isinstance(own, CodeType))
    return set(code.co_names).union(*inner)


@cache
def _file_digest(path: str) -> str:
    return file_digest(path)


@cache
def _root(named: str) -> Path | None:
    """Return a writable folder in NUMBA_CACHE_DIR, the package or the user's cache."""
    for folder in filter(None, [named and Path(named, "vermeil"), _PACKAGE / "__pycache__"]):
        if is_writable(Path(folder, "kernels")):
            return Path(folder, "kernels")
    if private := user_cache_folder():
        return private / "kernels"
    log.warning(
        "There is no private, writable folder for compiled code, so every run compiles it again. "
        "Name one in NUMBA_CACHE_DIR."
    )
    return None


@contextmanager
def _settings(**values: str) -> Iterator[None]:
    """Change Numba's settings only while caching is enabled, so the host program keeps its own."""
    before = {name: getattr(numba.config, name, "") for name in values}
    vars(numba.config).update(values)
    try:
        yield
    finally:
        vars(numba.config).update(before)
