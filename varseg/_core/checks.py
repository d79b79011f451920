"""Checks of single arguments. Each returns its argument in working form, or says what is wrong."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from varseg._backend.device import beside, on_gpu, to_host
from varseg._core.types import Array, Box, Doubles, Mask, Pair

Option = TypeVar("Option")

MIN_SIDE = 4
MAX_PIXELS = 2**30


def numeric(value: ArrayLike | None, name: str, *, gpu: bool = False) -> Array:
    """An array of real numbers, not copied. Only with `gpu` may it be one of CuPy's."""
    array = _own_gpu_array(value, name, gpu) if on_gpu(value) else _host_array(value, name)
    if array.dtype.kind not in "buif":
        given = f"dtype {array.dtype}" if hasattr(value, "dtype") else type(value).__name__
        raise TypeError(f"`{name}` must be an array of real numbers, not {given}.")
    return array


def _host_array(value: ArrayLike | None, name: str) -> Array:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"`{name}` must be one array, but its parts differ in shape.") from error


def _own_gpu_array(array: Any, name: str, allowed: bool) -> Array:
    if not allowed:
        raise TypeError(
            f"`{name}` lies on the GPU, but this function reads it on the CPU. Pass `{name}.get()`."
        )
    if array.device != type(array.device)():
        raise ValueError(
            f"`{name}` lies on a GPU that is not the current one. Call in `with {name}.device:`."
        )
    return cast(Array, array)


def image(
    value: ArrayLike | None, channel_axis: int | None, name: str = "image", *, gpu: bool = False
) -> Array:
    """An (M, N, channels) view of one image."""
    if not isinstance(value, np.ndarray):  # Reading it would take the memory.
        within_limit(declared_shape(value), name)
    array = numeric(value, name, gpu=gpu)
    shape = array.shape
    if channel_axis is not None:
        if array.ndim != 3:
            raise ValueError(
                f"With `channel_axis`, `{name}` must have 3 axes, but its shape is {array.shape}. "
                "Leave `channel_axis` out for a grey image."
            )
        array = np.moveaxis(array, axis(channel_axis, 3, "channel_axis"), -1)
    elif array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and array.shape[-1] in (3, 4):
        raise ValueError(f"`{name}` has shape {array.shape}. For colour, pass `channel_axis=-1`.")
    else:
        raise ValueError(
            f"`{name}` must be 2-D, but its shape is {array.shape}. Pass `channel_axis` for "
            "channels or `batch_axis` for independent images; use `track_ellipse` for a video "
            "or a volume."
        )
    rows, cols, channels = array.shape
    if min(rows, cols) < MIN_SIDE or channels == 0:
        raise ValueError(
            f"`{name}` is too small: its shape is {shape}, and at least "
            f"{MIN_SIDE} x {MIN_SIDE} pixels are needed."
        )
    within_limit(shape, name)
    return array


def declared_shape(value: Any) -> tuple[int, ...]:
    """The shape of an array, a lazy array or a list of either, without reading or stacking it."""
    if isinstance(value, list | tuple) and value:
        return len(value), *declared_shape(value[0])
    return tuple(getattr(value, "shape", ()))


def within_limit(shape: tuple[int, ...], name: str) -> None:
    if (size := math.prod(shape)) > MAX_PIXELS:
        raise ValueError(
            f"`{name}` holds {size:,} values, over the limit of {MAX_PIXELS:,} for one image. "
            "Crop it or reduce it, or pass `batch_axis` if it is a stack."
        )


def axis(value: int, ndim: int, name: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"`{name}` must be an integer, not {value!r}.")
    if not -ndim <= value < ndim:
        raise ValueError(f"`{name}` is {value}, but the array has {ndim} axes.")
    return int(value) % ndim


def mask(
    value: ArrayLike, shape: tuple[int, ...], name: str = "mask", *, like: Array | None = None
) -> Mask:
    """On the device of `like`, to which it may be uploaded."""
    array = numeric(value, name, gpu=on_gpu(like))
    if array.shape != shape:
        raise ValueError(f"`{name}` has shape {array.shape}, but the image has shape {shape}.")
    array = array.astype(bool, copy=False)
    return array if like is None else beside(array, like)


def box(value: ArrayLike, shape: tuple[int, ...]) -> Box:
    """Whole-pixel bounds. They may reach past the frame, as the object may."""
    top, left, bottom, right = numbers(value, "box", "(min_row, min_col, max_row, max_col)", 4)
    if bottom <= top or right <= left:
        raise ValueError(
            f"`box` {value!r} is empty or inverted. Give (min_row, min_col, max_row, max_col)."
        )
    if min(bottom, shape[0]) - max(top, 0) < 2 or min(right, shape[1]) - max(left, 0) < 2:
        raise ValueError(f"`box` {value!r} covers under 2 x 2 pixels of an image of shape {shape}.")
    rows, cols = shape
    return (
        math.floor(max(top, -rows)),
        math.floor(max(left, -cols)),
        math.ceil(min(bottom, 2 * rows)),
        math.ceil(min(right, 2 * cols)),
    )


def point(value: ArrayLike, shape: tuple[int, ...], within: Box | None = None) -> Pair:
    row, col = numbers(value, "point", "(row, col)", 2)
    for (top, left, bottom, right), place in (
        ((0, 0, *shape), f"an image of shape {shape}"),
        (within or (0, 0, *shape), f"`box` {within}"),
    ):
        if not (top - 0.5 <= row <= bottom - 0.5 and left - 0.5 <= col <= right - 0.5):
            raise ValueError(f"`point` {value!r} lies outside {place}. Give (row, col).")
    return float(row), float(col)


def spacing(value: ArrayLike | None) -> Pair:
    if value is None:
        return 1.0, 1.0
    given = numeric(to_host(value), "spacing")
    row, col = numbers(given.repeat(2) if given.ndim == 0 else given, "spacing", "(row, col)", 2)
    if min(row, col) <= 0:
        raise ValueError(f"`spacing` must be positive, not {value!r}.")
    if max(row, col) > 100 * min(row, col):
        raise ValueError(f"The two values of `spacing` {value!r} differ over a hundredfold.")
    return float(row), float(col)


def numbers(value: ArrayLike, name: str, form: str, count: int) -> Doubles:
    array = numeric(to_host(value), name).astype(float)
    if array.shape != (count,) or not np.isfinite(array).all():
        raise ValueError(f"`{name}` must be {count} finite numbers, {form}, not {value!r}.")
    return array


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"`{name}` must be a number, not {value!r}.")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        bound = "zero or more" if or_zero else "positive"
        raise ValueError(f"`{name}` must be finite and {bound}, not {value}.")
    return number


def fraction(value: Any, name: str) -> float:
    if positive(value, name, or_zero=True) >= 1:
        raise ValueError(f"`{name}` must be below 1, not {value}.")
    return float(value)


def count(value: Any, name: str) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"`{name}` must be an integer, not {value!r}.")
    return int(positive(value, name, or_zero=True))


def choice(value: Option, name: str, options: Collection[Option]) -> Option:
    if not isinstance(value, str | None) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"`{name}` must be one of {listed}, not {value!r}.")
    return value
