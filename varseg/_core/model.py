"""The base of everything that is learned and saved."""

import math
from dataclasses import dataclass, fields

import numpy as np

from varseg._core.types import Array

MAX_WEIGHT = 1e9
"""Learned weights have no unit and stay far below this, so their products fit in float32."""


@dataclass(frozen=True, eq=False)
class Model:
    """A frozen dataclass of arrays, numbers, strings, None, other models and tuples of these.

    A model may come from a damaged file, and kernels do not check bounds, so `check` must vouch
    for every shape and dtype that a kernel relies on.
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            for item in value if isinstance(value, tuple) else (value,):
                if not _is_finite(item):
                    raise ValueError(f"{type(self).__name__}.{field.name} is not finite")
                if isinstance(item, np.ndarray):
                    item.flags.writeable = False
                    self.require(np.abs(item).max(initial=0).item() < MAX_WEIGHT, field.name)
        self.check()

    def check(self) -> None:
        """Raise `ValueError` if the fields do not fit together."""

    def require(self, condition: bool | np.bool_, what: str) -> None:
        if not condition:
            raise ValueError(f"{type(self).__name__} has a wrong {what}")

    def require_array(self, name: str, dtype: type, *shape: int | None) -> None:
        """The field must be a C-ordered array of this dtype and shape; None is any length."""
        array: Array = getattr(self, name)
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        self.require(fits and array.dtype == dtype and array.flags.c_contiguous, name)


def _is_finite(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return bool(np.isfinite(value).all())
    return not isinstance(value, float) or math.isfinite(value)
