"""Figures of results and priors. Each returns a Matplotlib object, to show or to save."""

from collections.abc import Iterable, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from varseg._api.priors import Priors, checked_priors, required
from varseg._backend.threads import interruptible
from varseg._core import checks
from varseg._core.contours import find_outlines
from varseg._core.matching import checked_mask
from varseg._core.results import EllipseResult, LevelSetResult, Result
from varseg._core.types import Array, Doubles
from varseg._field.instances.result import InstancesResult
from varseg._field.nested_result import NestedResult

__all__ = ["densities", "evolution", "overlay"]

_FOUND, _TRUTH = "#ff2d95", "#00e5ff"  # Distinct on grey and red, also to the colour-blind.
_ROWS_AT_ONCE = 64  # Keeps the float64 copies small.


def overlay(
    image: ArrayLike,
    result: Result | ArrayLike | None = None,
    *,
    truth: ArrayLike | None = None,
    title: str | None = None,
    channel_axis: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a result's outlines on its image.

    Parameters
    ----------
    image : (M, N[, C]) array
    result : Result or (M, N) mask, optional
    truth : (M, N) mask, optional
        Drawn dashed.
    title : str, optional
        Shown as plain text.
    channel_axis : int, optional
    ax : matplotlib.axes.Axes, optional
        By default, a new figure's.

    Examples
    --------
    >>> import varseg
    >>> image, truth = varseg.synthetic.ellipse_image()
    >>> ax = varseg.plot.overlay(image, varseg.ellipse_prior_segment(image), truth=truth)
    >>> len(ax.collections)
    2
    >>> plt.close(ax.figure)
    """
    pixels = checks.image(image, channel_axis)
    layers = [(truth, "truth", _TRUTH, "dashed"), (result, "result", _FOUND, "solid")]
    lines = [
        LineCollection(
            [outline[:, ::-1] for outline in _outlines(shown, pixels.shape[:2], name)],
            colors=colour,
            linestyles=style,
            linewidths=1.2,
        )
        for shown, name, colour, style in layers
        if shown is not None
    ]
    ax = ax or plt.figure(layout="constrained").add_subplot()
    ax.imshow(_displayed(pixels), cmap="gray", vmin=0, vmax=1, interpolation_stage="data")
    for collection in lines:
        ax.add_collection(collection, autolim=False)
    ax.set_axis_off()
    if title is not None:
        ax.set_title(title, parse_math=False)
    return ax


def evolution(
    image: ArrayLike,
    results: Iterable[Result],
    *,
    num_panels: int = 4,
    channel_axis: int | None = None,
) -> Figure:
    """Show a run's first and last steps and some between, spaced more closely at the start.

    Collect the `results` with ``iter_callback=results.append``.
    """
    steps = list(results)
    if not steps or checks.count(num_panels, "num_panels") == 0:
        raise ValueError("`results` and `num_panels` must give at least one step to show.")
    chosen = np.unique(np.geomspace(len(steps), 1, num_panels).round().astype(int)) - 1
    figure, axes = _row(len(chosen))
    for ax, index in zip(axes, chosen, strict=True):
        title = f"step {steps[index].num_iter}"
        overlay(image, steps[index], title=title, channel_axis=channel_axis, ax=ax)
    return figure


def densities(priors: Priors) -> Figure:
    """Show the photometric and curvature densities that the level sets match."""
    panels = required(checked_priors(priors).levelset, 'methods=("weak",)').densities()
    figure, axes = _row(len(panels))
    for ax, (quantity, (values, curves)) in zip(axes, panels.items(), strict=True):
        for name, density in curves.items():
            ax.plot(values, density, label=name)
        ax.set(xlabel=quantity, yticks=[])
        ax.legend(frameon=False)
    axes[0].set_ylabel("density")
    return figure


def _row(count: int) -> tuple[Figure, Sequence[Axes]]:
    figure = plt.figure(figsize=(3 * count, 3.2), layout="constrained")
    return figure, [figure.add_subplot(1, count, index + 1) for index in range(count)]


def _displayed(pixels: Array) -> Array:
    """In [0, 1], stretched so that a few hot pixels do not darken the rest."""
    with np.errstate(over="ignore", invalid="ignore"):
        shown = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        shown = pixels.mean(axis=2, dtype=float) if pixels.shape[2] == 2 else shown
        sample = shown[:: 1 + len(shown) // 128].astype(float)
        sample = sample[np.isfinite(sample)] if np.isfinite(sample).any() else np.zeros(1)
        low, high = np.percentile(sample, [0.1, 99.9], method="nearest")
        if low == high:  # The object is as rare as a hot pixel.
            low, high = sample.min(), sample.max()
        stretched = np.empty(shown.shape, np.float32)
        for top in range(0, len(shown), _ROWS_AT_ONCE):
            rows = slice(top, top + _ROWS_AT_ONCE)
            stretched[rows] = np.fmin(np.fmax((shown[rows] - low) / (high - low or 1), 0), 1)
    return stretched


@interruptible()
def _outlines(shown: Result | ArrayLike, shape: tuple[int, ...], name: str) -> list[Doubles]:
    mask = checks.mask(checked_mask(shown, name), shape, name)
    match shown:
        case LevelSetResult():
            return shown.contours
        case InstancesResult():
            return [ellipse.outline(48) for ellipse in shown.ellipses]
        case NestedResult():
            return [line for level in shown.levels for line in _outlines(level, shape, name)]
        case EllipseResult(ellipse=ellipse) if ellipse and (ellipse.to_mask(shape) == mask).all():
            return [ellipse.outline()]
        case EllipseResult(class_probabilities=None):
            return find_outlines(shown.probability - np.float32(0.5))
    return find_outlines(mask - np.float32(0.5))
