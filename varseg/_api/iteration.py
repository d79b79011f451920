"""Running dual ascent for a public function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from varseg._api.subject import Subject
from varseg._core import checks
from varseg._core.ellipse import Ellipse
from varseg._core.results import EllipseResult
from varseg._core.scene import clipped
from varseg._core.types import Floats, Status
from varseg._field import dual
from varseg._field import scores as class_scores
from varseg._field.regions import region_result

Callback = Callable[[EllipseResult], bool | None]

_BOX_MARGIN = 0.1  # Even a tight box must show some background.
_GUIDE_REACH = 1.6


@dataclass(frozen=True, kw_only=True)
class Iteration:
    """The keywords of the iterative solvers."""

    eps: float
    smoothing: float
    max_num_iter: int
    tol: float
    iter_callback: Callback | None
    step_size: float | None = None
    moment_floor: float = 0.25

    def __post_init__(self) -> None:
        checks.positive(self.eps, "eps")
        checks.positive(self.smoothing, "smoothing", or_zero=True)
        checks.count(self.max_num_iter, "max_num_iter")
        checks.positive(self.tol, "tol", or_zero=True)
        if self.step_size is not None:
            checks.positive(self.step_size, "step_size")
        checks.fraction(self.moment_floor, "moment_floor")
        if not (self.iter_callback is None or callable(self.iter_callback)):
            raise TypeError("`iter_callback` must be a function of the result so far.")

    def run(
        self,
        subject: Subject,
        shape: Literal["ellipse", "star"] | None,
        guide: Ellipse | None = None,
    ) -> EllipseResult:
        scene, classes = subject.scene, subject.classes
        window = scene.window(_BOX_MARGIN)
        if guide is not None:
            top, left, bottom, right = guide.bbox(_GUIDE_REACH)
            window = clipped((top - 4, left - 4, bottom + 4, right + 4), scene.shape)
        evidence = subject.scores(window, guide)
        if evidence is None:
            return EllipseResult.not_found(scene.shape, like=scene.pixels)
        scores = (
            evidence if guide is None else class_scores.guided(evidence, window, guide, classes)
        )
        class_scores.apply_prompts(scores, scene, window, classes)
        center = scene.point if shape == "star" else None
        eps = max(self.eps, 1e-30)  # Its inverse must fit in float32.
        problem = dual.Problem(
            scores,
            shape,
            classes,
            eps=eps,
            smoothing=self.smoothing,
            step_size=self.step_size or eps,
            moment_floor=self.moment_floor,
            spacing=scene.spacing,
            center=center and (center[0] - window[0], center[1] - window[1]),
        )

        def wrap(u: Floats, num_iter: int, status: Status) -> EllipseResult:
            return region_result(u, evidence, classes, scene, window, status, num_iter)

        def ask_callback(u: Floats, step: int) -> bool:
            return bool(self.iter_callback and self.iter_callback(wrap(u.copy(), step, "stopped")))

        should_stop = ask_callback if self.iter_callback else None
        return wrap(*dual.solve(problem, self.max_num_iter, self.tol, should_stop))
