"""The decorators that hold every compile option."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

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
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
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


class _Cache(FunctionCache):
    """Numba's cache, but also outdated by edits to callees in other files and by bounds checks."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        sources = b"".join(path.read_bytes() for path in sorted(_source_files(self._py_func)))
        checked: Any = vars(numba.config)["BOUNDSCHECK"]
        key = super()._index_key(sig, codegen)  # type: ignore[no-untyped-call]
        return key, hashlib.sha256(sources).hexdigest(), checked


def _source_files(function: Callable[..., Any]) -> set[Path]:
    used = (function.__globals__.get(name) for name in function.__code__.co_names)
    callees = [inspect.unwrap(value) for value in used if value is not None and is_jitted(value)]
    return {Path(function.__code__.co_filename)}.union(*map(_source_files, callees))
