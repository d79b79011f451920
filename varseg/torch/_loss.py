"""The elliptical prior as a term of the loss."""

from typing import Literal

import torch
from torch import Tensor

from varseg._core import checks
from varseg._core.feature_maps import Classes, checked_classes
from varseg.torch._checks import named_classes, working_logits


def shape_loss(
    logits: Tensor,
    target: Tensor,
    *,
    ellipse_class: Classes = None,
    min_slope: float = 1e-3,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """How far the contours of a prediction stray from the ellipses of the truth.

    This is equation (25) of the paper behind `EllipsePrior`: ``|grad u . T| / |grad u|`` at each
    pixel, where u is the predicted probability and T the unit tangent to the ellipses that share
    the centre and shape of the target's moments. It ignores size, so add it to a loss such as
    cross-entropy.

    Parameters
    ----------
    logits : (B, C, H, W) tensor
        For a sigmoid if C is 1, and otherwise for a softmax.
    target : (B, H, W) or (B, 1, H, W) tensor
        The object's mask if C is 1, and otherwise class indices. An image that lacks the object
        costs nothing.
    ellipse_class : int or sequence of int, optional
        The elliptical classes, whose losses are added. Needed with over two classes; otherwise
        the default is the last.
    min_slope : float
        Where u changes by less than this per pixel it has no clear contour, and the loss fades:
        the denominator is ``sqrt(|grad u|^2 + min_slope^2)``.
    reduction : {"mean", "sum", "none"}
        Over the images and pixels. The paper writes the sum; the mean is on the scale of
        PyTorch's cross-entropy.

    Returns
    -------
    Tensor
        A scalar, or (B, H, W) for "none".

    Examples
    --------
    >>> import torch
    >>> from varseg.torch import shape_loss
    >>> offsets = (torch.arange(64.0) - 31.5).abs()
    >>> disc = 20 - torch.hypot(offsets[:, None], offsets)[None, None]
    >>> square = 20 - torch.maximum(offsets[:, None], offsets)[None, None]
    >>> bool(shape_loss(disc, disc > 0) < shape_loss(square, disc > 0) / 3)
    True
    """
    logits = working_logits(logits)
    classes = list(checked_classes(named_classes(ellipse_class), logits.shape[1], "logits"))
    target = _checked_target(target, logits)
    min_slope = checks.positive(min_slope, "min_slope")
    checks.choice(reduction, "reduction", ("mean", "sum", "none"))
    if logits.shape[1] == 1:
        u, masks = logits.sigmoid(), target
    else:
        u = logits.softmax(dim=1)[:, classes]
        masks = torch.cat([target == label for label in classes], dim=1)

    t_down, t_across = _tangents(masks.detach().to(u.dtype))
    down, across = u.diff(dim=2, append=u[:, :, -1:]), u.diff(dim=3, append=u[..., -1:])
    slope = (down.square() + across.square() + min_slope**2).sqrt()
    loss = ((down * t_down + across * t_across).abs() / slope).sum(dim=1)
    return loss if reduction == "none" else loss.mean() if reduction == "mean" else loss.sum()


def _checked_target(target: Tensor, logits: Tensor) -> Tensor:
    if not isinstance(target, Tensor):
        raise TypeError(f"`target` must be a tensor, not {type(target).__name__}.")
    batch, _, rows, cols = logits.shape
    planes = target.unsqueeze(1) if target.ndim == 3 else target
    if planes.shape != (batch, 1, rows, cols):
        raise ValueError(
            f"`target` must have shape {(batch, rows, cols)} or {(batch, 1, rows, cols)}, "
            f"not {tuple(target.shape)}."
        )
    if target.device != logits.device:
        raise ValueError(f"`target` is on {target.device}, but `logits` is on {logits.device}.")
    return planes


def _tangents(masks: Tensor) -> tuple[Tensor, Tensor]:
    """(Srr dc - Src dr, Src dc - Scc dr) at unit length, or zero for an empty mask."""
    weights = masks / masks.sum(dim=(2, 3), keepdim=True).clamp(min=1e-6)

    def mean(values: Tensor) -> Tensor:
        return (weights * values).sum(dim=(2, 3), keepdim=True)

    rows, cols = (torch.arange(side, device=masks.device) for side in masks.shape[2:])
    dr, dc = rows[:, None] - mean(rows[:, None]), cols - mean(cols)
    srr, src, scc = mean(dr * dr), mean(dr * dc), mean(dc * dc)
    down, across = srr * dc - src * dr, src * dc - scc * dr
    length = torch.hypot(down, across).clamp(min=1e-6)
    return down / length, across / length
