"""Finding the examples whose masks disagree with their images, or with the other masks."""

import numpy as np

from varseg._core import filters
from varseg._core.types import Array, Mask
from varseg._levelset.appearance.image_features import edge_strength
from varseg._levelset.shape.pose import Target
from varseg._levelset.views import View

_MIN_EXAMPLES = 3
_MAX_COMPARED = 6
_TIMES_USUAL = 3
_DICE_MARGIN, _SHAPE_MARGIN = 0.1, 0.05
_WEAK_EDGES = 0.7  # Of the usual edge strength along an outline.


def misplaced(views: list[View], held_out_dice: Array) -> Mask:
    """Which masks the other examples fail to predict, and the image's edges fail to support.

    The second test spares an example that is merely hard, and so has much to teach.
    """
    support = np.array([_edge_support(view) for view in views])
    unsupported = support < _WEAK_EDGES * np.median(support)
    return np.asarray(_stand_out(1 - held_out_dice, _DICE_MARGIN) & unsupported)


def misshapen(views: list[View]) -> Mask:
    """Which masks no other mask fits, under any affine map."""
    masks, misfits = [view.truth for view in views], []
    for index, mask in enumerate(masks):
        target = Target(mask, np.ones_like(mask), upright_bonus=0, strain_cost=0)
        others = (masks[index + 1 :] + masks[:index])[:_MAX_COMPARED]
        misfits.append(target.best_score - max((target.fit(m)[1] for m in others), default=0))
    return _stand_out(np.maximum(misfits, 0), _SHAPE_MARGIN)


def _edge_support(view: View) -> float:
    edges = edge_strength([filters.blur(plane, 2) for plane in view.canvas.channels])
    outline = edge_strength([view.truth])
    return float((edges * outline).sum() / (edges.mean() * outline.sum() + 1e-12))


def _stand_out(errors: Array, margin: float) -> Mask:
    odd = errors > _TIMES_USUAL * np.median(errors) + margin
    return np.asarray(odd & (len(errors) >= _MIN_EXAMPLES))
