"""Names for the types that recur."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

Pair = tuple[float, float]
"""(row, col)"""

Box = tuple[int, int, int, int]
"""(min_row, min_col, max_row, max_col), the maxima exclusive."""

Status = Literal["converged", "max_num_iter", "stopped", "not_found"]
