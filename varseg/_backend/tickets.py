"""Sharing a run of short steps among threads, without a wake-up between the steps.

Each step has a ticket for each of its parts. Any thread may take any free ticket of the open step,
and whoever finishes a step's last ticket opens the next. No thread waits for one that has not
started, so a busy pool only costs time.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from varseg._backend.jit import helper

ALL_TAKEN, STALLED = -1, -2

_FINISHED, _OPEN_STEP, _FIRST_PART = range(3)  # Places in `counters`; each part has its next step.
_PATIENCE = 30_000  # Spins, some 0.3 ms. A thread that is later than that has lost its core.


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def _fetch_add(typing_context: Any, counters: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "seq_cst")

    return types.int64(counters, types.intp, types.int64), generate


@intrinsic
def _advance(typing_context: Any, counters: Any, index: Any, old: Any, new: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "seq_cst"), 1)

    return types.boolean(counters, types.intp, types.int64, types.int64), generate


fetch_add: Any = _fetch_add
advance: Any = _advance


def new_counters(per_step: int) -> NDArray[np.int64]:
    return np.zeros(_FIRST_PART + per_step, np.int64)


@helper
def take(counters: NDArray[np.int64], per_step: int, num_steps: int, own: int) -> int:
    """A ticket, `ALL_TAKEN`, or `STALLED` if the caller should yield and try again.

    The caller's `own` part comes first, since its data are in that core's cache.
    """
    for _ in range(_PATIENCE):
        step: int = fetch_add(counters, _OPEN_STEP, 0)
        if step >= num_steps:
            return ALL_TAKEN
        for offset in range(per_step):
            part = (own + offset) % per_step
            if advance(counters, _FIRST_PART + part, step, step + 1):
                return step * per_step + part
    return STALLED


@helper
def finish(counters: NDArray[np.int64], per_step: int) -> bool:
    """Hand a ticket in. If it was its step's last, the caller must `open_next_step`."""
    return bool((fetch_add(counters, _FINISHED, 1) + 1) % per_step == 0)


@helper
def open_next_step(counters: NDArray[np.int64]) -> None:
    fetch_add(counters, _OPEN_STEP, 1)
