"""`varseg demo`: both methods, on synthetic and real images, with nothing to download."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage as ndi
from skimage import data, filters

import varseg
from varseg._core.types import Array, Mask

# Coins of scikit-image's photograph, as (row, col) of their centres.
_EXAMPLE_COINS = (197, 44), (266, 46), (265, 114), (264, 245), (193, 212)
_TEST_COIN = 124, 205
_REACH = 34


def run(options: Namespace) -> None:
    if not options.out.parent.is_dir():
        raise ValueError(f"The folder of --out does not exist: {options.out.parent}")
    print("The first run compiles the kernels; later runs reuse them.", flush=True)
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    for ax, (title, image, result) in zip(figure.subplots(1, 4), _cases(), strict=True):
        found = result.measurements
        print(
            f"{title}: {result.status}, confidence {result.confidence:.2f}\n"
            f"  centre ({found.center[0]:.2f}, {found.center[1]:.2f}), "
            f"semi-axes ({found.semi_axes[0]:.2f}, {found.semi_axes[1]:.2f}), "
            f"angle {np.degrees(found.orientation):.1f} degrees, "
            f"area {found.area:.1f}, perimeter {found.perimeter:.1f}",
            flush=True,
        )
        varseg.plot.overlay(image, result, title=title, ax=ax)
    figure.savefig(options.out, dpi=120)
    print(f"Lengths are in pixels. Saved {options.out}")


def _cases() -> Iterator[tuple[str, Array, varseg.Result]]:
    image, _ = varseg.synthetic.ellipse_image(damage="lid", noise=0.15)
    yield "Ellipse prior, synthetic", image, varseg.ellipse_prior_segment(image)

    cell = data.cell()
    yield "Ellipse prior, a real cell", cell, varseg.ellipse_prior_segment(cell)

    masks = [varseg.synthetic.silhouette(rng=seed) for seed in range(6)]
    image, *images = (varseg.synthetic.cluttered(mask, rng=k) for k, mask in enumerate(masks))
    priors = varseg.learn_priors(images, masks[1:], methods="weak")
    yield "Weak shape prior, synthetic", image, varseg.weak_shape_levelset(image, priors)

    images = [_coin(center) for center in _EXAMPLE_COINS]
    priors = varseg.learn_priors(images, map(_thresholded, images), methods="weak")
    image = _coin(_TEST_COIN)
    yield "Weak shape prior, a real coin", image, varseg.weak_shape_levelset(image, priors)


def _coin(center: tuple[int, int]) -> Array:
    row, col = center
    crop: Array = data.coins()[row - _REACH : row + _REACH, col - _REACH : col + _REACH]
    return crop


def _thresholded(coin: Array) -> Mask:
    """The examples lie on dark, even ground, where a threshold can stand in for an outline."""
    parts, _ = ndi.label(ndi.binary_fill_holes(coin > filters.threshold_li(coin)))
    mask: Mask = parts == parts[_REACH, _REACH]
    return mask
