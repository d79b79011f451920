"""
Strong priors in heavy clutter
==============================

The five examples stand upright, and the new bears are turned. Wide bars look like limbs to the
weak prior, which knows only how outlines bend. The strong ones know where limbs belong.
"""

import matplotlib.pyplot as plt
from skimage.transform import rotate

import varseg


def bear(seed, angle=0):
    mask = rotate(varseg.synthetic.silhouette(rng=seed).astype(float), angle) > 0.5
    return varseg.synthetic.cluttered(mask, num_bars=2, bar_width=0.05, noise=0.5, rng=seed), mask


images, masks = zip(*map(bear, range(5)), strict=True)
priors = varseg.learn_priors(images, masks, methods="strong")

figure, rows = plt.subplots(2, 3, figsize=(10, 7), layout="constrained")
for axes, (image, truth) in zip(rows, (bear(10, 50), bear(11, 200)), strict=True):
    results = {
        "weak": varseg.weak_shape_levelset(image, priors),
        "pca": varseg.strong_shape_levelset(image, priors, model="pca"),
        "exemplar": varseg.strong_shape_levelset(image, priors),
    }
    for ax, (name, result) in zip(axes, results.items(), strict=True):
        ax.imshow(image, cmap="gray")
        ax.contour(truth, [0.5], colors="deepskyblue", linewidths=0.8)
        ax.contour(result.level_set, [0], colors="orange")
        ax.set_title(f"{name}: {varseg.metrics.area_overlap(result.mask, truth):.3f}")
        ax.set_axis_off()
        print(ax.get_title())
figure.suptitle("Area overlap of the result (orange) with the truth (blue)")
figure.savefig("strong_prior.png", dpi=110)
