"""The decorators that compile functions with Numba. Such a function is called a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from vermeil.compiled.cache import enable_cache, speed_up_loading

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F, **options: bool) -> F:
    """Compile a function on first use, and cache the machine code on disk.

    Define the constants that it uses above it, so that the cache notices when they change.
    """
    compiled = numba.njit(**_OPTIONS, **options)(function)
    if compiled is function:  # under NUMBA_DISABLE_JIT
        return function
    if not enable_cache(compiled):
        return numba.njit(**_OPTIONS, **options)(function)
    speed_up_loading(compiled)
    return compiled


def inner_kernel(function: F) -> F:
    """Compile a kernel that creates no arrays, and so needs no reference counting.

    In a function that runs once for each token or sentence, the counting costs more than the work.
    """
    return kernel(function, _nrt=False)


def inlined(function: F) -> F:
    """Compile a small helper that LLVM inlines into its callers. It may not create arrays."""
    return numba.njit(**_OPTIONS, _nrt=False, forceinline=True, no_cpython_wrapper=True)(function)
