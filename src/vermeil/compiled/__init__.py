"""The decorators that compile functions with Numba. Such a function is called a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from vermeil.compiled.cache import cache_on_first_use

F = TypeVar("F", bound=Callable[..., Any])
TESTED_VERSIONS = ("0.68.",)  # the versions of Numba on which `linking` is used
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _dispatcher(function: Any, is_helper: bool, **options: bool) -> Any:
    if numba.config.DISABLE_JIT or not numba.__version__.startswith(TESTED_VERSIONS):
        return numba.njit(**_OPTIONS, **options, no_cpython_wrapper=is_helper)(function)
    from vermeil.compiled.linking import Helper, Kernel

    return (Helper if is_helper else Kernel)(function, **_OPTIONS, **options)


def kernel(function: F, **options: bool) -> F:
    """Compile a function on first use, and cache the machine code on disk."""
    compiled = _dispatcher(function, is_helper=False, **options)
    if compiled is not function:  # It is under NUMBA_DISABLE_JIT.
        cache_on_first_use(compiled)
    return cast(F, compiled)


def inner_kernel(function: F) -> F:
    """Compile a kernel that creates no arrays, and so needs no reference counting.

    In a function that runs once for each token or sentence, the counting costs more than the work.
    """
    return kernel(function, _nrt=False)


def inlined(function: F) -> F:
    """Compile a small helper that LLVM inlines into its callers. It may not create arrays."""
    return cast(F, _dispatcher(function, is_helper=True, _nrt=False, forceinline=True))
