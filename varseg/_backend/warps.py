"""Loops that a GPU shares out, and that are plain loops on the CPU.

A warp is 32 threads, its lanes, which run the same code. Each iteration of a loop over `warps` goes
to one warp, and each of a loop over `lanes` inside it to one of that warp's lanes. Iteration i
always goes to lane i % 32, so a lane may read what it wrote in an earlier loop. `threads` shares a
loop among all lanes of all warps.
"""

from typing import TypeVar

from varseg._backend.jit import helper

Number = TypeVar("Number")

WARP = 32

warps = lanes = threads = range


@helper
def across_lanes(total: Number) -> Number:
    """The sum of what each lane has added up, known to all of them."""
    return total


@helper
def has_turn(iteration: int) -> bool:
    """Whether this lane takes that iteration. It guards updates that must happen only once."""
    return True
