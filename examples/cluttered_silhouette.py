"""
A silhouette in clutter
=======================

Bars and noise defeat a threshold. From five examples, the weak prior's flow grows a small disc into
the bear, whether it matches densities, as the paper does, or uses the learned evidence.
"""

import matplotlib.pyplot as plt
import numpy as np

import varseg

masks = [varseg.synthetic.silhouette(rng=seed) for seed in range(6)]
images = [varseg.synthetic.cluttered(mask, rng=seed) for seed, mask in enumerate(masks)]
image, truth = images.pop(), masks.pop()
priors = varseg.learn_priors(images, masks, methods="weak")

figure, axes = plt.subplots(1, 4, figsize=(13, 3.6), layout="constrained")
axes[0].imshow(image > 0.5, cmap="gray")
axes[0].set_title(f"threshold: {varseg.metrics.area_overlap(image > 0.5, truth):.3f}")

disc = np.hypot(*(np.indices(image.shape) - 64)) < 12
for ax, data_term in zip(axes[1:], ("bhattacharyya", "likelihood_ratio", "learned"), strict=True):
    steps = []
    result = varseg.weak_shape_levelset(
        image, priors, data_term=data_term, init_level_set=disc, iter_callback=steps.append
    )
    ax.imshow(image, cmap="gray")
    for step in steps[::10]:
        ax.contour(step.level_set, [0], colors="deepskyblue", linewidths=0.6)
    ax.contour(result.level_set, [0], colors="orange")
    ax.set_title(f"{data_term}: {varseg.metrics.area_overlap(result.mask, truth):.3f}")

for ax in axes:
    ax.set_axis_off()
    print(ax.get_title())
figure.suptitle("Area overlap, and every tenth step of the flow")
figure.savefig("cluttered_silhouette.png", dpi=110)
