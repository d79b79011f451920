"""Where an array lives. Nothing here imports CuPy before it has met one of CuPy's arrays.

Drivers call NumPy's functions, which hand CuPy's arrays on to CuPy, and create arrays with `like=`.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Function = TypeVar("Function", bound=Callable[..., Any])


def on_gpu(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def to_host(value: Any) -> Any:
    """A GPU's array as one of NumPy's, and any other value as it is."""
    return value.get() if on_gpu(value) else value


def beside(values: ArrayLike, like: NDArray[Any]) -> NDArray[Any]:
    """`values` as an array on the device of `like`."""
    return np.asarray(values, like=like)


def full(shape: tuple[int, ...], value: Any, like: NDArray[Any]) -> NDArray[Any]:
    """In the dtype of `value`. NumPy's own `full` hands CuPy a keyword that it does not know."""
    filled = np.empty(shape, np.asarray(value).dtype, like=like)
    filled.fill(value)
    return filled


def ndimage_for(array: NDArray[Any]) -> Any:
    return importlib.import_module("cupyx.scipy.ndimage" if on_gpu(array) else "scipy.ndimage")


def portable(function: Function) -> Function:
    """Let a function run on the GPU when its first argument lies there.

    Its namesake in the module `cuda` beside it is then called. A kernel without one is launched
    as it stands, on as many warps as its first argument has rows.
    """

    @functools.wraps(function, updated=())
    def call(*arguments: Any) -> Any:
        in_numpy = type(arguments[0]) is np.ndarray or not on_gpu(arguments[0])
        return (function if in_numpy else _for_gpu(function))(*arguments)

    return cast(Function, call)


@functools.cache
def _for_gpu(function: Any) -> Callable[..., Any]:
    from varseg._backend.cuda import launch

    def launch_as_is(*arguments: Any) -> None:
        launch(function, len(arguments[0]), *arguments)

    namesakes = importlib.import_module(function.__module__.rpartition(".")[0] + ".cuda")
    return getattr(namesakes, function.__name__.lstrip("_"), launch_as_is)
