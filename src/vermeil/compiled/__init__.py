"""What every Numba kernel is built from: the decorators, hashing and vector arithmetic."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from vermeil.compiled.cache import enable_cache
from vermeil.compiled.fast_cache import speed_up_loading

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F, **options: bool) -> F:
    """Compile on first use and cache on disk. Define the constants that it uses above it."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    if compiled is function:  # under NUMBA_DISABLE_JIT
        return function
    if not enable_cache(compiled):
        return numba.njit(**_OPTIONS, **options)(function)
    speed_up_loading(compiled)
    return compiled


def inner_kernel(function: F) -> F:
    """A kernel that creates no arrays, and so need not count references to any. In a function that
    runs once per token or sentence, that counting costs more than the work."""
    return kernel(function, _nrt=False)


def inlined(function: F) -> F:
    """A small helper of kernels, which LLVM folds into its callers. It may not create arrays."""
    return numba.njit(**_OPTIONS, _nrt=False, forceinline=True, no_cpython_wrapper=True)(function)
