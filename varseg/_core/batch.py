"""Running a solver on each image of a stack."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from varseg._backend.threads import thread_map
from varseg._core import checks

Answer = TypeVar("Answer")
Answer_co = TypeVar("Answer_co", covariant=True)
Parameters = ParamSpec("Parameters")

_STACKED = "image", "features", "init_level_set"
_PROMPTS = "box", "point", "mask", "spacing"


def over_batch(
    solve: Callable[..., Answer],
    batch_axis: int | None,
    stacks: dict[str, Any],
    *,
    channel_axis: int | None,
    **prompts: Any,
) -> Answer | list[Answer]:
    """Call `solve` with these keywords: once, or on the pool for each image of a batch.

    `stacks` are the images and whatever else is stacked with them; those that are no arrays go to
    every call. Each of `prompts` (box, point, mask, spacing) is shared, or given once per image.
    """
    if batch_axis is None:
        return solve(**stacks, **prompts, channel_axis=channel_axis)
    split = {}
    for name, value in stacks.items():
        if isinstance(value, list | tuple) or hasattr(value, "__array__"):
            array = value if np.ma.isMaskedArray(value) else checks.numeric(value, name)
            along = checks.axis(batch_axis, array.ndim, "batch_axis")
            if name == "image" and channel_axis is not None:
                channels = checks.axis(channel_axis, array.ndim, "channel_axis")
                if channels == along:
                    raise ValueError("`batch_axis` and `channel_axis` name the same axis.")
                channel_axis = channels - (channels > along)
            split[name] = np.moveaxis(array, along, 0)
    if not split:
        raise TypeError("With `batch_axis`, `image` must be an array of stacked images.")
    size = len(next(iter(split.values())))
    for name, value in prompts.items():
        if value is not None and checks.numeric(value, name).ndim == (3 if name == "mask" else 2):
            along = checks.axis(batch_axis, 3, "batch_axis") if name == "mask" else 0
            split[name] = np.moveaxis(np.asarray(value), along, 0)
    for name, values in split.items():
        if len(values) != size:
            raise ValueError(f"`{name}` has {len(values)} entries for a batch of {size} images.")

    def solve_one(index: int) -> Answer:
        own = {name: values[index] for name, values in split.items()}
        return solve(**(stacks | prompts | own), channel_axis=channel_axis)

    return thread_map(solve_one, range(size))


class Batched(Protocol[Parameters, Answer_co]):
    """A segmenter that returns a list if it is given `batch_axis`."""

    @overload
    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Answer_co: ...
    @overload
    def __call__(self, *args: Any, batch_axis: None, **kwargs: Any) -> Answer_co: ...
    @overload
    def __call__(self, *args: Any, batch_axis: int, **kwargs: Any) -> Sequence[Answer_co]: ...


def batched(segment: Callable[Parameters, Answer]) -> Batched[Parameters, Answer]:
    """Give a segmenter of one image the keyword `batch_axis`."""
    signature = inspect.signature(segment)

    @functools.wraps(segment)
    def segment_batch(*args: Any, batch_axis: int | None = None, **kwargs: Any) -> Any:
        if batch_axis is None:
            return segment(*args, **kwargs)
        given = signature.bind(*args, **kwargs).arguments
        stacks = {name: given.pop(name) for name in _STACKED if name in given}
        prompts = {name: given.pop(name) for name in _PROMPTS if name in given}
        channel_axis = given.pop("channel_axis", None)
        solve = functools.partial(segment, **given)
        return over_batch(solve, batch_axis, stacks, channel_axis=channel_axis, **prompts)

    keyword = inspect.Parameter(
        "batch_axis", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=int | None
    )
    parameters = [*signature.parameters.values(), keyword]
    vars(segment_batch)["__signature__"] = signature.replace(parameters=parameters)
    return cast("Batched[Parameters, Answer]", segment_batch)
