"""Accuracy of the level-set solvers against the number of examples, with and without a bad one.

The default cases are synthetic bears. With --data, the folder holds images/NAME.png and
masks/NAME.png. With --shapes, the files are silhouettes, to which clutter and noise are added.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from harness import Case, auc, boxes_around, evenly_split, labelled_images
from scipy import ndimage as ndi
from skimage import transform

import varseg

SIDE = 128
CLUTTER = {"light": {}, "heavy": {"num_bars": 2, "bar_width": 0.05, "noise": 0.5}}
METHODS = {
    "weak": varseg.weak_shape_levelset,
    "pca": partial(varseg.strong_shape_levelset, model="pca"),
    "exemplar": varseg.strong_shape_levelset,
}
VARIANTS = {
    f"{term}, curvature {weight}": partial(
        varseg.weak_shape_levelset, data_term=term, curvature_weight=weight
    )
    for term in ("learned", "likelihood_ratio", "bhattacharyya")
    for weight in (0, 4)
}


def framed(path):
    """The largest part of a silhouette, filled, at 80% of the frame."""
    parts, _ = ndi.label(iio.imread(path))
    shape = ndi.binary_fill_holes(parts == np.bincount(parts.ravel())[1:].argmax() + 1)
    shape = shape[ndi.find_objects(shape.astype(int))[0]]
    shape = transform.rescale(shape.astype(float), 0.8 * SIDE / max(shape.shape)) > 0.5
    spare = SIDE - np.array(shape.shape)
    return np.pad(shape, np.c_[spare // 2, spare - spare // 2])


def in_clutter(truth, level, rng):
    return Case(varseg.synthetic.cluttered(truth, rng=rng, **CLUTTER[level]), truth)


def turned(truth, rng):
    return transform.rotate(truth.astype(float), rng.uniform(0, 360)) > 0.5


def bad_example(case, args, rng):
    """For real images, a misplaced mask; for silhouettes, a disc of the same area."""
    if args.data:
        shift = round(np.sqrt(case.truth.sum()) * 0.7)
        return Case(case.image, np.roll(case.truth, (shift, shift), (0, 1)))
    radius = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE / 2))
    return in_clutter(radius < np.sqrt(case.truth.sum() / np.pi), args.clutter, rng)


def split(args, rng):
    if args.data:
        cases = labelled_images(args.data)
    else:
        bears = (varseg.synthetic.silhouette(rng=seed) for seed in range(30))
        truths = map(framed, args.shapes) if args.shapes else bears
        cases = [in_clutter(truth, args.clutter, rng) for truth in truths]
    train, test = evenly_split(cases, max(args.examples))
    if args.turn:
        test = [in_clutter(turned(case.truth, rng), args.clutter, rng) for case in test]
    return train, test


def report(label, train, test, boxes, methods):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The outliers are printed.
        priors = varseg.learn_priors(
            *zip(*train, strict=True), methods="strong", channel_axis=train[0].channel_axis
        )
    print(f"{label}; {len(test)} tests; outliers {priors.outliers}")
    for name, segment in methods.items():
        results = [
            segment(case.image, priors, box=box, channel_axis=case.channel_axis)
            for case, box in zip(test, boxes, strict=True)
        ]
        dice, overlap = (
            np.array([metric(r.mask, case.truth) for r, case in zip(results, test, strict=True)])
            for metric in (varseg.metrics.dice, varseg.metrics.area_overlap)
        )
        rank = auc([result.confidence for result in results], dice > np.quantile(dice, 0.2))
        print(f"  {name:30} Dice {dice.mean():.4f}  overlap {overlap.mean():.4f}  AUC {rank:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", type=Path)
    source.add_argument("--shapes", type=Path, nargs="+")
    parser.add_argument("--clutter", choices=CLUTTER, default="light")
    parser.add_argument("--turn", action="store_true", help="test silhouettes at any angle")
    parser.add_argument("--box", action="store_true", help="give a box around each object")
    parser.add_argument("--examples", type=int, nargs="+", default=[1, 3, 5])
    parser.add_argument("--outlier", action="store_true", help="also spoil one of the examples")
    parser.add_argument("--variants", action="store_true", help="compare the weak solver's terms")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.data and args.turn:
        parser.error("--turn is for silhouettes, not for --data")

    rng = np.random.default_rng(args.seed)
    train, test = split(args, rng)
    boxes = boxes_around(test, rng) if args.box else [None] * len(test)
    methods = VARIANTS if args.variants else METHODS
    for count in args.examples:
        report(f"{count} examples", train[:count], test, boxes, methods)
    if args.outlier:
        spoiled = [*train[:-1], bad_example(train[-1], args, rng)]
        report(f"{len(train) - 1} examples and a bad one", spoiled, test, boxes, methods)


if __name__ == "__main__":
    main()
