"""Scalar functions for kernels, written so that the loops around them vectorise."""

from math import exp as exact_exp
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from varseg._backend.jit import helper

f32 = np.float32


@intrinsic
def _float_from_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.int32), generate


@helper
def _exp_as_ratio(x: f32) -> tuple[f32, f32]:
    """e^x as 2^n times a Pade approximant: to a relative 1e-5, with x held within +-40.

    A float64 gets the library's slow and exact `exp`, as finite differences need.
    """
    if isinstance(x, np.float64):
        return exact_exp(min(x, f32(700))), f32(1)  # type: ignore[arg-type, return-value]
    power = min(max(x * f32(1.442695041), f32(-58)), f32(58))
    whole = np.rint(power)
    t = power - whole
    even, odd = t * t + f32(24.97642777), t * f32(8.65617025)
    bits = np.int32((np.int32(whole) + 127) << 23)
    scale: f32 = _float_from_bits(bits)  # type: ignore[call-arg]
    return scale * (even + odd), even - odd


@helper
def exp(x: f32) -> f32:
    """The library's `exp` does not vectorise."""
    above, below = _exp_as_ratio(x)
    return above / below


@helper
def sigmoid(x: f32) -> f32:
    above, below = _exp_as_ratio(x)
    return above / (above + below)
