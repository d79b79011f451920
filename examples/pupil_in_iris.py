"""
A pupil in its iris
===================

Nested ellipses, learned from five outlined examples.
"""

import numpy as np

import varseg
from varseg.synthetic import render

SHAPE = 160, 200
rng = np.random.default_rng(0)


def random_eye():
    """An iris under an eyelid, with an off-centre pupil; and labels 1 and 2 for the two."""
    center, radius = SHAPE * rng.uniform(0.42, 0.58, 2), rng.uniform(45, 55)
    iris = varseg.Ellipse(center, (radius, 0.95 * radius), rng.uniform(0, 3))
    pupil = varseg.Ellipse(center + rng.normal(0, 3, 2), rng.uniform(15, 24) * np.array([1, 0.9]))
    image = 0.8 - 0.35 * render(iris, SHAPE) - 0.3 * render(pupil, SHAPE)
    image[: round(center[0] - 0.75 * radius)] = 0.6
    labels = iris.to_mask(SHAPE).astype(int) + pupil.to_mask(SHAPE)
    return image + rng.normal(0, 0.05, SHAPE), labels, pupil.extent[0] / iris.extent[0]


images, labels, _ = zip(*(random_eye() for _ in range(5)), strict=True)
priors = varseg.learn_priors(images, labels, structure="nested", methods="ellipse")

image, _, true_ratio = random_eye()
result = varseg.nested_ellipses(image, priors)
title = f"vertical ratio {result.vertical_ratio:.3f} (truly {true_ratio:.3f})"
print(title)
varseg.plot.overlay(image, result, title=title).figure.savefig("pupil_in_iris.png")
