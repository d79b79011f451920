"""Checking Dask and Zarr arrays without reading them, and without importing either library."""

import functools
import math
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import numpy as np

from varseg._core import checks
from varseg._core.feature_maps import check_map_shape
from varseg._core.scene import Scene
from varseg._core.types import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_SHORT_SIDE = 1024


def is_lazy(value: Any) -> bool:
    """Whether it is a Zarr array, a Dask array, or one that wraps Dask's, as xarray's may."""
    zarr = sys.modules.get("zarr")
    if zarr is not None and isinstance(value, zarr.Array):
        return True
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


def refusing_lazy_batches(segment: Function) -> Function:
    """Keep `batch_axis` from loading a stack that may not fit in memory."""

    @functools.wraps(segment)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("batch_axis") is not None and any(map(is_lazy, [*args, *kwargs.values()])):
            raise ValueError(
                "`batch_axis` does not apply to a Dask or Zarr array. Pass one image of the stack "
                "at a time, or load it with `np.asarray`."
            )
        return segment(*args, **kwargs)

    return cast(Function, guarded)


def unread(value: Any, name: str) -> Any:
    """A Dask, Zarr or NumPy array of real numbers and of known shape."""
    if not is_lazy(value):
        return value if np.ma.isMaskedArray(value) else checks.numeric(value, name)
    if find_spec("dask") is None:
        raise ImportError(f'`{name}` is a Zarr array, which needs `pip install "varseg[dask]"`.')
    if hasattr(value, "__dask_graph__"):
        import dask.array as da

        value = da.asanyarray(value)
    if math.isnan(math.prod(value.shape)):
        raise ValueError(f"`{name}` has an unknown shape. Call its `compute_chunk_sizes()` first.")
    checks.numeric(np.zeros(0, value.dtype), name)
    return value


def unread_maps(image: Any, features: Any, channel_axis: int | None) -> tuple[Any, int | None]:
    """An array of `features` that fits `image`, and the axis of its classes."""
    maps = unread(features, "features")
    shown = None if image is None else blank_scene(unread(image, "image"), "image", channel_axis)
    check_map_shape(maps.shape, shown.shape if shown else None)
    return maps, 0 if maps.ndim == 3 else None


def blank_scene(
    array: Any,
    name: str,
    channel_axis: int | None,
    mask: Any = None,
    box: Any = None,
    spacing: Any = None,
) -> Scene:
    """A scene with the shape of `array` and the caller's settings, whose pixels take no memory."""
    shape = list(array.shape)
    is_image = len(shape) == (2 if channel_axis is None else 3)
    exempt = is_image and math.prod(shape) > checks.MAX_PIXELS  # The limit guards memory.
    checks.image(_blank(np.minimum(shape, _SHORT_SIDE) if exempt else shape), channel_axis, name)
    channels = 1 if channel_axis is None else shape.pop(channel_axis)
    if mask is not None:
        checks.mask(_blank(mask.shape), tuple(shape))
    bounds = None if box is None else checks.box(box, tuple(shape))
    return Scene(_blank((*shape, channels)), None, checks.spacing(spacing), bounds)


def _blank(shape: Any) -> Array:
    return np.broadcast_to(False, tuple(shape))
