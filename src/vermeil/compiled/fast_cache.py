"""The only use of Numba's private API. It is applied only to versions that it was tested on.

On any other version, kernels are cached just as correctly, but each run starts more slowly.
"""

from contextlib import suppress
from typing import Any

import numba

TESTED_VERSIONS = ("0.68.",)


def speed_up_loading(dispatcher: Any) -> None:
    """Load cached code without Numba's compiler, whose import adds a third to start-up."""
    if not numba.__version__.startswith(TESTED_VERSIONS):
        return
    from numba.core.runtime import rtsys

    cache = dispatcher._cache
    save = cache.save_overload

    def load_overload(signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            return cache._load_overload(signature, target_context)

    def save_overload(signature: Any, compiled: Any) -> None:
        with suppress(
            OSError
        ):  # on a full disk the kernel still works, and is compiled again later
            save(signature, compiled)

    cache.load_overload, cache.save_overload = load_overload, save_overload
