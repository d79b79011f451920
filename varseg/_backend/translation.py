"""Python kernels as CUDA C++, by way of `cupyx.jit`.

A kernel may call the CPU's own helpers, if they keep to what `cupyx.jit` knows: no slices, no
chained assignments or comparisons, and variables that keep the type of their first value.

This reaches below the public face of `cupyx.jit`, which has no loops that are shared out and no way
to translate without a GPU. So the `gpu` extra pins CuPy's major version.
"""

import builtins
import functools
import inspect
from types import FunctionType, SimpleNamespace
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit import _compile, _cuda_types
from cupyx.jit._interface import _JitRawKernel
from cupyx.jit._internal_types import BuiltinFunc, Data, Range

from varseg._backend.warps import WARP

WARPS_PER_BLOCK = 4

Signature = tuple[Any, ...]
"""Per argument a scalar type, or an array's (dtype, ndim, is contiguous, has 32-bit indices)."""

_MODE = "numpy"  # Types are promoted as in Numba.
_OWN_WARP = f"(blockIdx.x * {WARPS_PER_BLOCK} + threadIdx.y)"
_NUM_WARPS = f"(gridDim.x * {WARPS_PER_BLOCK})"

# A side of an array and an index are both 64-bit integers, but CUDA cannot choose between them.
_MIXED_EXTREMES = """
template <class A, class B> __device__ auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B> __device__ auto max(A a, B b) { return a < b ? b : a; }
"""

# Without a hash, a tuple cannot be passed to a helper.
_cuda_types.Tuple.__hash__ = lambda self: hash(str(self))


def translate(kernel: Any, signature: Signature) -> Any:
    """The C++ `code` of a kernel, with its `func_name` and its compiler `options`.

    In a kernel whose first argument is an array of float64, `f32` stands for float64.
    """
    real = np.float64 if signature[0][0] == np.float64 else np.float32
    types = [
        _cuda_types.CArray(*entry) if isinstance(entry, tuple) else _cuda_types.Scalar(entry)
        for entry in signature
    ]
    attributes = ['extern "C"', "__global__"]
    source = _compile.transpile(_rebound(kernel, real), attributes, _MODE, types, _cuda_types.void)
    return source._replace(code=_MIXED_EXTREMES + source.code)


@functools.cache
def _rebound(function: Any, real: type) -> FunctionType:
    """A copy of a function, in which each global name has its meaning on the GPU."""
    function = inspect.unwrap(function)
    names: dict[str, Any] = {"__name__": function.__module__, "__builtins__": vars(builtins)}
    for name in function.__code__.co_names:
        value = (_ON_GPU | {"f32": real}).get(name, function.__globals__.get(name))
        if inspect.isfunction(inspect.unwrap(value)):
            value = _JitRawKernel(_rebound(value, real), _MODE, device=True)
        if value is not None:
            names[name] = value
    lines, first = inspect.getsourcelines(function)
    past_decorators = first + [line.startswith("def ") for line in lines].index(True)
    return FunctionType(function.__code__.replace(co_firstlineno=past_decorators), names)


class _SharedRange(BuiltinFunc):  # type: ignore[misc]
    def __init__(self, first: str, step: str) -> None:
        self.first, self.step = (Data(f"(int){code}", _cuda_types.int32) for code in (first, step))

    def call(self, env: Any, stop: Any) -> Any:
        index = _cuda_types.Scalar(int)
        return Range(self.first, Data.init(stop, env), self.step, index, step_is_positive=True)


def _across_lanes(total: Any) -> Any:
    total += jit.shfl_xor_sync(0xFFFFFFFF, total, 16, width=WARP)
    total += jit.shfl_xor_sync(0xFFFFFFFF, total, 8, width=WARP)
    total += jit.shfl_xor_sync(0xFFFFFFFF, total, 4, width=WARP)
    total += jit.shfl_xor_sync(0xFFFFFFFF, total, 2, width=WARP)
    return total + jit.shfl_xor_sync(0xFFFFFFFF, total, 1, width=WARP)


def _has_turn(iteration: int) -> Any:
    return iteration % WARP == jit.threadIdx.x


def _sigmoid(x: Any) -> Any:
    return np.float32(1) / (np.float32(1) + np.exp(-x))


_ON_GPU: dict[str, Any] = {
    "warps": _SharedRange(_OWN_WARP, _NUM_WARPS),
    "lanes": _SharedRange("threadIdx.x", str(WARP)),
    "threads": _SharedRange(f"({_OWN_WARP} * {WARP} + threadIdx.x)", f"({_NUM_WARPS} * {WARP})"),
    "across_lanes": _across_lanes,
    "has_turn": _has_turn,
    "np": cupy,
    "math": SimpleNamespace(sqrt=cupy.sqrt, cos=cupy.cos, sin=cupy.sin, pi=np.pi),
    "abs": cupy.absolute,
    "exp": cupy.exp,
    "sigmoid": _sigmoid,
}
