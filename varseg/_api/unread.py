"""Keywords that the chosen method does not read."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np


def warn_of_unread(
    function: Callable[..., Any], condition: str, depth: int = 1, **given: Any
) -> None:
    """Warn the caller of a public `function` of each keyword that is not at its default.

    It is no error, so that one set of keywords can be tried with several methods. `depth` counts
    the calls from `function` to here.
    """
    defaults = inspect.unwrap(function).__kwdefaults__
    changed = [
        f"`{name}`"
        for name, value in given.items()
        if value is not defaults[name] and not np.array_equal(value, defaults[name])
    ]
    if changed:
        warnings.warn(
            f"{', '.join(changed)} will have no effect {condition}.",
            stacklevel=2 + depth + hasattr(function, "__wrapped__"),
        )
