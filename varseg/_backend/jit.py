"""The decorators that hold every compile option."""

import contextlib
from typing import Any, cast

import numba

from varseg._backend.cache import Cache
from varseg._backend.device import Function

_OPTIONS: dict[str, Any] = {
    # Serial kernels that release the GIL are safe under threads and forks; `parallel=True` is not.
    "nogil": True,
    # Everything in `fastmath=True` but the promise that no NaN or infinity occurs.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    # A check for division by zero would keep loops from vectorising.
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk for later processes."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled._cache = Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a part of other kernels. Python cannot call it, which shortens the compilation.

    It may neither allocate nor return an array, and in return counts no references to its views.
    """
    options: dict[str, Any] = _OPTIONS | {
        "no_cpython_wrapper": True,
        "forceinline": True,
        "_nrt": False,
    }
    return cast(Function, numba.njit(**options)(function))
