"""The elliptical shape prior for PyTorch networks: as a layer, and as a loss."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "varseg.torch needs PyTorch. Install it with: pip install torch", name=error.name
    ) from error

from varseg.torch._layer import EllipsePrior
from varseg.torch._loss import shape_loss

__all__ = ["EllipsePrior", "shape_loss"]
