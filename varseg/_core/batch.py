"""Running a segmenter on each image of a stack."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from varseg._backend.device import on_gpu, to_host
from varseg._backend.threads import interruptible, thread_map
from varseg._core import checks

Answer = TypeVar("Answer", covariant=True)
Parameters = ParamSpec("Parameters")

_MAX_IMAGES = 2**22
_STACKED = "image", "features", "init_level_set"
_SHARED_NDIM = {"box": 1, "point": 1, "spacing": 1, "mask": 2}  # With one axis more: one per image.


class Batched(Protocol[Parameters, Answer]):
    """A segmenter that returns a list if it is given `batch_axis`."""

    @overload
    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Answer: ...
    @overload
    def __call__(self, *args: Any, batch_axis: None, **kwargs: Any) -> Answer: ...
    @overload
    def __call__(self, *args: Any, batch_axis: int, **kwargs: Any) -> Sequence[Answer]: ...


def batched(segment: Callable[Parameters, Answer]) -> Batched[Parameters, Answer]:
    """Give a segmenter of one image the keyword `batch_axis`; the images then share the pool."""
    signature = inspect.signature(segment)

    @functools.wraps(segment)
    def segment_batch(*args: Any, batch_axis: int | None = None, **kwargs: Any) -> Any:
        with interruptible():
            if batch_axis is None:
                return segment(*args, **kwargs)
            calls = _one_call_per_image(signature.bind(*args, **kwargs).arguments, batch_axis)
            return _map_for(calls)(lambda call: cast(Any, segment)(**call), calls)

    keyword = inspect.Parameter(
        "batch_axis", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=int | None
    )
    parameters = [*signature.parameters.values(), keyword]
    vars(segment_batch)["__signature__"] = signature.replace(parameters=parameters)
    return cast("Batched[Parameters, Answer]", segment_batch)


def _map_for(calls: list[dict[str, Any]]) -> Callable[..., list[Any]]:
    if not any(on_gpu(value) for call in calls[:1] for value in call.values()):
        return thread_map
    from varseg._backend.cuda import stream_map

    return stream_map


def _check_size(shape: tuple[int, ...], batch_axis: int, name: str) -> None:
    if not shape:  # It tells its shape only when it is read.
        return
    along = checks.axis(batch_axis, len(shape), "batch_axis")
    checks.within_limit(shape[:along] + shape[along + 1 :], name)
    if shape[along] > _MAX_IMAGES:
        raise ValueError(
            f"`{name}` holds {shape[along]:,} images, over the limit of {_MAX_IMAGES:,} for a "
            "batch. Pass them in parts."
        )


def _one_call_per_image(given: dict[str, Any], batch_axis: int) -> list[dict[str, Any]]:
    split: dict[str, Any] = {}
    for name in _STACKED:
        value = given.get(name)
        if isinstance(value, list | tuple) or hasattr(value, "__array__"):
            _check_size(checks.declared_shape(value), batch_axis, name)
            if isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value)):
                value = np.ma.stack(value)  # `np.asarray` would drop their masks.
            array: Any = (
                value if np.ma.isMaskedArray(value) else checks.numeric(value, name, gpu=True)
            )
            along = checks.axis(batch_axis, array.ndim, "batch_axis")
            split[name] = np.moveaxis(array, along, 0)
            if name == "image" and given.get("channel_axis") is not None:
                channels = checks.axis(given["channel_axis"], array.ndim, "channel_axis")
                if channels == along:
                    raise ValueError("`batch_axis` and `channel_axis` name the same axis.")
                given["channel_axis"] = channels - (channels > along)
    if not split:
        raise TypeError("With `batch_axis`, `image` must be an array of stacked images.")
    size = len(next(iter(split.values())))

    for name, ndim in _SHARED_NDIM.items():
        value = given.get(name) if name == "mask" else to_host(given.get(name))
        if value is not None and (array := checks.numeric(value, name, gpu=True)).ndim > ndim:
            along = checks.axis(batch_axis, 3, "batch_axis") if name == "mask" else 0
            split[name] = np.moveaxis(array, along, 0)
    if given.get("points") is not None:
        if not np.iterable(given["points"]):
            raise TypeError("With `batch_axis`, `points` must hold an (n, 2) array for each image.")
        split["points"] = list(given["points"])
    for name, values in split.items():
        if len(values) != size:
            raise ValueError(f"`{name}` has {len(values)} entries for a batch of {size} images.")
    return [given | {name: values[k] for name, values in split.items()} for k in range(size)]
