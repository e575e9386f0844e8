"""Caches compiled kernels on disk.

Numba notices a change only in a kernel's own file. So each kernel's cache folder is named after a
digest of all that it is compiled from, and is handed to Numba through its `CACHE_DIR` setting.
"""

import sys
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

TESTED_VERSIONS = ("0.68.",)  # the versions of Numba on which `speed_up_loading` acts

_PACKAGE = Path(__file__).parent
_changing_settings = threading.Lock()


def enable_cache(dispatcher: Any) -> bool:
    """Cache a function that `numba.njit` returned, and return whether that could be done."""
    with _changing_settings:
        root = _root(numba.config.CACHE_DIR)
        if root is None:
            return False
        folder = root / source_digest(dispatcher.py_func)
        # A locator of the host program's own might not honour CACHE_DIR.
        with _settings(CACHE_DIR=str(folder), CACHE_LOCATOR_CLASSES=""), suppress(RuntimeError):
            dispatcher.enable_caching()
    # If Numba chose another folder, it could load a stale kernel from there.
    return Path(dispatcher.stats.cache_path or "").is_relative_to(folder)


def speed_up_loading(dispatcher: Any) -> None:
    """Load cached code without Numba's compiler, whose import adds a third to start-up.

    This is the only use of Numba's private API, so it acts only on `TESTED_VERSIONS`. On any other
    version, kernels are cached just as correctly, but each run starts more slowly.
    """
    if not numba.__version__.startswith(TESTED_VERSIONS):
        return
    from numba.core.runtime import rtsys

    disk_cache = dispatcher._cache
    save = disk_cache.save_overload

    def load_overload(signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            return disk_cache._load_overload(signature, target_context)

    def save_overload(signature: Any, compiled: Any) -> None:
        # On a full disk the kernel still works, and the next run compiles it again.
        with suppress(OSError):
            save(signature, compiled)

    disk_cache.load_overload, disk_cache.save_overload = load_overload, save_overload


def source_digest(function: Any) -> str:
    """Return a digest of the files of `function` and its helpers, and of the constants they use."""
    parts = [numba.__version__, _file_digest(str(_PACKAGE / "__init__.py"))]  # has the options
    parts += sorted(set(_dependencies(function, set())))
    return bytes_digest("\n".join(parts).encode())[:16]


def _dependencies(function: Any, seen: set[Any]) -> Iterator[str]:
    """Yield a string for each file and constant that the compiled function depends on."""
    seen.add(function)
    yield _file_digest(function.__code__.co_filename)
    package, names = function.__module__.partition(".")[0], _names_in(function.__code__)
    # A helper further down the module does not exist yet, so its names are read from the bytecode.
    siblings = _names_by_function(function.__module__)
    while more := set().union(*(siblings.get(name, ()) for name in names)) - names:
        names |= more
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
def _names_by_function(module: str) -> dict[str, set[str]]:
    get_code = getattr(sys.modules[module].__loader__, "get_code", None)
    code = get_code and get_code(module)
    functions = (own for own in code.co_consts if isinstance(own, CodeType)) if code else ()
    return {own.co_name: _names_in(own) for own in functions}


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
