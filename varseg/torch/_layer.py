"""Algorithm 1 as a layer."""

import inspect

import torch
from torch import Tensor

from varseg._core import checks
from varseg._core.feature_maps import Classes, checked_classes
from varseg.torch._checks import named_classes, working_logits
from varseg.torch._operator import DEVICES, ellipse_prior


class EllipsePrior(torch.nn.Module):
    """Draw the object in a network's logits towards an ellipse, differentiably.

    This is the ESP module of [1]_: `num_iter` steps of `ellipse_prior_segment`'s "dual" method.
    It maps logits of shape (B, C, H, W) to logits, for a sigmoid if C is 1 and otherwise for a
    softmax. It has no weights, and runs on the CPU or, with CuPy, on CUDA.

    Parameters
    ----------
    num_iter : int
        The number of steps. Large objects and confident logits need more.
    ellipse_class : int or sequence of int, optional
        The elliptical classes, each with an ellipse of its own. Needed with over two classes;
        otherwise the default is the last.
    eps : float
        Weight of the entropy. Smaller values give harder probabilities.
    smoothing : float
        Weight of the outline's length, the paper's lambda.
    step_size : float, optional
        Of the dual variable, the paper's tau. The default is `eps`; more than that oscillates.
    moment_floor : float
        Only probability above this shapes the ellipse. The paper has 0.
    detach_moments : bool, optional
        Whether the backward pass treats each step's ellipse as a constant. By default it does so
        only for an image whose exact gradient explodes, to over ten times the detached one. That
        happens while the predicted object covers only a few dozen pixels.

    References
    ----------
    .. [1] Zhao, Liu, Wang, Cui and Duan, "Contour Field based Elliptical Shape Prior for the
           Segment Anything Model", arXiv:2504.12556.

    Examples
    --------
    >>> import torch
    >>> from varseg.torch import EllipsePrior
    >>> network = torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1), EllipsePrior(num_iter=20))
    >>> logits = network(torch.rand(2, 3, 32, 48))
    >>> logits.sigmoid().mean().backward()
    >>> logits.shape, network[0].weight.grad.shape
    (torch.Size([2, 1, 32, 48]), torch.Size([1, 3, 1, 1]))
    """

    def __init__(
        self,
        num_iter: int = 100,
        *,
        ellipse_class: Classes = None,
        eps: float = 1.0,
        smoothing: float = 1.0,
        step_size: float | None = None,
        moment_floor: float = 0.25,
        detach_moments: bool | None = None,
    ) -> None:
        super().__init__()
        self.num_iter = checks.count(num_iter, "num_iter")
        self.ellipse_class = named_classes(ellipse_class)
        self.eps = checks.positive(eps, "eps")
        self.smoothing = checks.positive(smoothing, "smoothing", or_zero=True)
        self.step_size = None if step_size is None else checks.positive(step_size, "step_size")
        self.moment_floor = checks.fraction(moment_floor, "moment_floor")
        self.detach_moments = None if detach_moments is None else bool(detach_moments)

    def forward(self, logits: Tensor) -> Tensor:
        scores = working_logits(logits)
        device = scores.device.type
        if device not in (*DEVICES, "meta"):
            raise ValueError(
                f"`logits` is on {scores.device}, but EllipsePrior runs on the CPU and on CUDA. "
                "Pass `logits.cpu()`; gradients flow back through the copy."
            )
        classes = list(checked_classes(self.ellipse_class, scores.shape[1], "logits"))
        settings = self.eps, self.smoothing, self.step_size or self.eps, self.moment_floor
        keep_checkpoints = scores.requires_grad and torch.is_grad_enabled()
        result: Tensor = ellipse_prior(
            scores, classes, self.num_iter, *settings, self.detach_moments, keep_checkpoints
        )[0]
        autocast = device in DEVICES and torch.is_autocast_enabled(device)
        return result if autocast else result.to(logits.dtype)

    def extra_repr(self) -> str:
        names = inspect.signature(EllipsePrior).parameters
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)
