"""A fixed number of steps of dual ascent on one image, and the way back through them.

Going forward, one state in about sqrt(N) is kept as a checkpoint. Going back, the states between
two checkpoints are computed again, so about 2 sqrt(N) of them are held at once, not N.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from varseg._backend.device import beside, portable
from varseg._backend.threads import in_bands
from varseg._core.types import Array
from varseg._field import dual_adjoint, dual_kernels
from varseg._field.dual import follow_moments, num_bands, smoothing_taps, start

_MAX_GAIN = 10  # The gradient's norm usually comes back within twice its size.

_dual_step = portable(dual_kernels.dual_step)
_pull_back_step = portable(dual_adjoint.pull_back_step)
_pull_back_fields = portable(dual_adjoint.pull_back_fields)
_pull_back_moments = portable(dual_adjoint.pull_back_moments)
_pull_back_softmax = portable(dual_adjoint.pull_back_softmax)


class State(NamedTuple):
    """All that the next step needs. `row_sums` and `fields` are those of this `u`."""

    u: Array
    q: Array
    row_sums: Array
    fields: Array


def state_shapes(shape: Sequence[int], num_constrained: int) -> list[tuple[int, ...]]:
    """The shapes of a `State` for scores of shape (classes, M, N)."""
    _, rows, cols = shape
    per_class = (rows, cols), (rows, 3), (6,)
    return [tuple(shape), *((num_constrained, *part) for part in per_class)]


def checkpoint_steps(num_iter: int) -> range:
    return range(0, num_iter, max(math.isqrt(num_iter), 1))


class Unrolled:
    """Algorithm 1 on (classes, M, N) scores, in their own float type."""

    def __init__(
        self,
        scores: Array,
        classes: Sequence[int],
        num_iter: int,
        eps: float,
        smoothing: float,
        step_size: float,
        moment_floor: float,
        detach_moments: bool | None,
    ) -> None:
        self.scores, self.num_iter = scores, num_iter
        self.classes = beside(np.array(classes, np.int64), scores)
        self.taps = beside(smoothing_taps((1.0, 1.0)), scores)
        self.settings = tuple(
            np.array([eps, smoothing, step_size, -np.inf, moment_floor], scores.dtype)
        )
        self.eps, self.smoothing, self.step_size, _, self.floor = self.settings
        self.detach_moments = detach_moments

    def forward(self, logits: Array, checkpoints: Sequence[State]) -> None:
        """Fill `logits`, whose softmax is the last u, and the `checkpoints` if there are any."""
        if self.num_iter == 0:
            logits[:] = self.scores / self.eps
            return
        kept = dict(zip(checkpoint_steps(self.num_iter), checkpoints, strict=False))
        spares = self._new_states(2)
        states = [kept.get(step, spares[step % 2]) for step in range(self.num_iter)]
        self._start(states[0])
        for state, following in pairwise(states):
            self._advance(state, following)
        self._step(states[-1], spares[self.num_iter % 2]._replace(u=logits), as_logits=True)
        logits /= self.eps

    def backward(
        self, grad_logits: Array, checkpoints: Sequence[State], grad_scores: Array
    ) -> None:
        """Fill `grad_scores` with a loss's derivative, given that by the logits of `forward`."""
        self._pull_back(_Adjoint(self, grad_logits, grad_scores, self.detach_moments), checkpoints)
        if self.detach_moments is not None or _is_tame(grad_scores, grad_logits / self.eps):
            return
        detached = np.empty_like(grad_scores)
        self._pull_back(_Adjoint(self, grad_logits, detached, detach=True), checkpoints)
        if not _is_tame(grad_scores, detached):
            grad_scores[:] = detached

    def _pull_back(self, adjoint: "_Adjoint", checkpoints: Sequence[State]) -> None:
        steps = checkpoint_steps(self.num_iter)
        spares = self._new_states(steps.step)
        for first, checkpoint in reversed(list(zip(steps, checkpoints, strict=True))):
            stretch = list(pairwise([checkpoint, *spares[: self.num_iter - first]]))
            for state, following in stretch:
                self._advance(state, following)
            for state, following in reversed(stretch):
                adjoint.retreat(state, following)

    def over_rows(self, kernel: Callable[..., None], *arguments: object) -> None:
        in_bands(partial(kernel, *arguments), self.scores.shape[1], num_bands(self.scores))

    def _new_states(self, count: int) -> list[State]:
        shapes = state_shapes(self.scores.shape, len(self.classes))
        stacks = [np.empty_like(self.scores, shape=(count, *shape)) for shape in shapes]
        return [State(*parts) for parts in zip(*stacks, strict=True)]

    def _start(self, state: State) -> None:
        _, rows, cols = self.scores.shape
        state.u[:], state.q[:] = self.scores, 0
        circles = (rows - 1) / 2, (cols - 1) / 2, 0, 1, -1, 0
        state.fields[:] = beside(circles, self.scores)
        start(state.u, self.eps, self.classes, state.fields, self.floor, state.row_sums)
        follow_moments(state.row_sums, True, state.fields)

    def _advance(self, state: State, new: State) -> None:
        self._step(state, new, as_logits=False)
        new.fields[:] = state.fields
        follow_moments(new.row_sums, True, new.fields)

    def _step(self, state: State, new: State, as_logits: bool) -> None:
        arrays = self.scores, state.u, state.q, new.u, new.q, new.row_sums
        model = self.classes, state.fields, self.taps, self.settings
        self.over_rows(_dual_step, *arrays, *model, as_logits)


def _is_tame(gradient: Array, usual: Array) -> bool:
    """False for NaN too."""
    own, other = (float(np.einsum("cij,cij->", x, x, dtype=np.float64)) for x in (gradient, usual))
    return own <= _MAX_GAIN**2 * other


class _Adjoint:
    """The derivatives of a loss on their way back, named as in `dual_adjoint`."""

    def __init__(
        self, run: Unrolled, grad_logits: Array, grad_scores: Array, detach: bool | None
    ) -> None:
        count, (_, rows, cols) = len(run.classes), run.scores.shape
        self.run, self.grad_scores, self.detach = run, grad_scores, detach
        self.grad_z, self.grad_u = grad_logits / run.eps, np.empty_like(run.scores)
        self.p, self.new_p = np.zeros_like(run.scores, shape=(2, count, rows, cols))
        self.row_pulls = np.empty_like(run.scores, shape=(count, rows, 4))
        self.grad_fields = np.zeros((count, 6), like=run.scores)
        self.quadrics = np.zeros_like(run.scores, shape=(count, 6))
        grad_scores[:] = self.grad_z

    def retreat(self, state: State, following: State) -> None:
        """From the derivatives by the logits of `following` to those by the logits of `state`."""
        run, fields = self.run, state.fields
        self.p, self.new_p = self.new_p, self.p
        run.over_rows(
            _pull_back_step,
            *(state.u, following.q, self.grad_z, self.new_p, self.grad_u, self.p, self.row_pulls),
            *(run.classes, fields, run.taps, run.smoothing, run.step_size),
        )
        if not self.detach:
            _pull_back_fields(self.row_pulls, fields, self.grad_fields)
            _pull_back_moments(state.row_sums, fields, self.grad_fields, self.quadrics)
        run.over_rows(
            _pull_back_softmax,
            *(state.u, self.grad_u, self.grad_z, self.grad_scores),
            *(run.classes, fields, self.quadrics, run.eps, run.floor),
        )
