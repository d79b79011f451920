"""Checks of the arguments that the layer and the loss share."""

from collections.abc import Sequence
from numbers import Integral

import torch
from torch import Tensor

from varseg._core.feature_maps import Classes


def working_logits(logits: Tensor) -> Tensor:
    """`logits` in float32 or float64. Half precision cannot resolve the differences of u."""
    if not (isinstance(logits, Tensor) and logits.is_floating_point()):
        given = logits.dtype if isinstance(logits, Tensor) else type(logits).__name__
        raise TypeError(f"`logits` must be a tensor of floats, not {given}.")
    if logits.ndim != 4 or logits.shape[1] < 1 or logits.shape[2] < 2 or logits.shape[3] < 2:
        raise ValueError(
            "`logits` must have shape (B, C, H, W), with a class or more and at least 2 x 2 "
            f"pixels, not {tuple(logits.shape)}."
        )
    return logits if logits.dtype == torch.float64 else logits.float()


def named_classes(ellipse_class: Classes) -> tuple[int, ...] | None:
    if ellipse_class is None:
        return None
    labels = ellipse_class if isinstance(ellipse_class, Sequence) else (ellipse_class,)
    if not (labels and all(isinstance(label, Integral) for label in labels)):
        raise TypeError(f"`ellipse_class` must be one or more integers, not {ellipse_class!r}.")
    return tuple(int(label) for label in labels)
