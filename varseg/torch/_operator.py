"""The unrolled solver as a PyTorch operator, whose kernels work in the tensors' own memory."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from varseg._backend.threads import thread_map
from varseg._core.types import Array
from varseg.torch._unrolled import State, Unrolled, checkpoint_steps, state_shapes

DEVICES = "cpu", "cuda"


@torch.library.custom_op("varseg::ellipse_prior", mutates_args=(), device_types=DEVICES)
def ellipse_prior(
    scores: Tensor,
    classes: Sequence[int],
    num_iter: int,
    eps: float,
    smoothing: float,
    step_size: float,
    moment_floor: float,
    detach_moments: bool | None,
    keep_checkpoints: bool,
) -> list[Tensor]:
    """The logits, followed by the four parts of the checkpoints that the backward pass needs."""
    settings = classes, num_iter, eps, smoothing, step_size, moment_floor, detach_moments
    logits, *checkpoints = outputs = _allocate_outputs(scores, *settings, keep_checkpoints)

    def run(item: int) -> None:
        solver = Unrolled(_array(scores, item), *settings)
        solver.forward(_array(logits, item), _states(checkpoints, item))

    _for_each_item(run, scores)
    return outputs


@torch.library.custom_op("varseg::ellipse_prior_backward", mutates_args=(), device_types=DEVICES)
def ellipse_prior_backward(
    grad_logits: Tensor,
    scores: Tensor,
    checkpoints: Sequence[Tensor],
    classes: Sequence[int],
    num_iter: int,
    eps: float,
    smoothing: float,
    step_size: float,
    moment_floor: float,
    detach_moments: bool | None,
) -> Tensor:
    """The derivative by the scores."""
    settings = classes, num_iter, eps, smoothing, step_size, moment_floor, detach_moments
    grad_scores = _allocate_gradient(grad_logits)

    def run(item: int) -> None:
        solver = Unrolled(_array(scores, item), *settings)
        states = _states(checkpoints, item)
        solver.backward(_array(grad_logits, item), states, _array(grad_scores, item))

    _for_each_item(run, scores)
    return grad_scores


def _for_each_item(run: Callable[[int], None], batch: Tensor) -> None:
    """On the CPU across threads, and on CUDA in turn on PyTorch's current stream."""
    if not batch.is_cuda:
        thread_map(run, range(len(batch)))
        return
    if find_spec("cupy") is None:
        raise ImportError('EllipsePrior needs CuPy for CUDA tensors: pip install "varseg[gpu]".')
    import cupy

    # PyTorch's streams speak this protocol themselves only since version 2.10.
    address = torch.cuda.current_stream(batch.device).cuda_stream
    stream = SimpleNamespace(__cuda_stream__=lambda: (0, address))
    with cupy.cuda.Device(batch.device.index), cupy.cuda.Stream.from_external(stream):
        for item in range(len(batch)):
            run(item)


def _array(batch: Tensor, item: int) -> Array:
    """A view of one item. Only an input with another layout, such as channels last, is copied."""
    tensor = batch.detach()[item].contiguous()
    if not tensor.is_cuda:
        return tensor.numpy()
    import cupy

    view: Array = cupy.asarray(tensor)
    return view


def _states(checkpoints: Sequence[Tensor], item: int) -> list[State]:
    stacks = (_array(part, item) for part in checkpoints)
    return [State(*parts) for parts in zip(*stacks, strict=True)]


def _allocate_outputs(
    scores: Tensor, classes: Sequence[int], num_iter: int, *options: Any
) -> list[Tensor]:
    *_, keep_checkpoints = options
    count = len(checkpoint_steps(int(num_iter))) if keep_checkpoints else 0
    batch, *shape = scores.shape
    parts = [scores.new_empty((batch, count, *part)) for part in state_shapes(shape, len(classes))]
    return [scores.new_empty(scores.shape), *parts]


def _allocate_gradient(grad_logits: Tensor, *_: Any) -> Tensor:
    return grad_logits.new_empty(grad_logits.shape)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    scores, *ctx.settings, _ = inputs
    _, *checkpoints = output
    ctx.save_for_backward(scores, *checkpoints)
    ctx.mark_non_differentiable(*checkpoints)
    ctx.set_materialize_grads(False)  # Or autograd would make zeros as large as the checkpoints.


def _backward(ctx: Any, grads: list[Tensor | None]) -> tuple[Tensor | None, ...]:
    scores, *checkpoints = ctx.saved_tensors
    grad = grads[0]
    if grad is not None:
        grad = ellipse_prior_backward(grad, scores, checkpoints, *ctx.settings)
    return grad, *(None for _ in ctx.needs_input_grad[1:])


ellipse_prior.register_fake(_allocate_outputs)
ellipse_prior_backward.register_fake(_allocate_gradient)
ellipse_prior.register_autograd(_backward, setup_context=_remember)
