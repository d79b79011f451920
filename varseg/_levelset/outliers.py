"""Finding the examples whose masks disagree with the others."""

import numpy as np

from varseg._core.types import Array, Floats
from varseg._levelset.shape.pose import Target

_MIN_EXAMPLES = 4
_MAX_COMPARED = 6
_TIMES_USUAL = 3
_IMAGE_MARGIN, _SHAPE_MARGIN = 0.15, 0.05


def find_outliers(masks: list[Floats], held_out_dice: list[float]) -> tuple[int, ...]:
    """Those that fit their image, or any other example's shape, much worse than is usual."""
    if len(masks) < _MIN_EXAMPLES:
        return ()
    unlike = []
    for index, mask in enumerate(masks):
        target = Target(mask, np.ones_like(mask), upright_bonus=0)
        others = (masks[index + 1 :] + masks[:index])[:_MAX_COMPARED]
        unlike.append(target.best_score - max(target.fit(other)[1] for other in others))
    odd = _stand_out(1 - np.array(held_out_dice), _IMAGE_MARGIN)
    odd |= _stand_out(np.array(unlike), _SHAPE_MARGIN)
    return tuple(np.flatnonzero(odd).tolist()) if 2 * odd.sum() < len(masks) else ()


def _stand_out(errors: Array, margin: float) -> Array:
    return np.asarray(errors > _TIMES_USUAL * np.median(errors) + margin)
