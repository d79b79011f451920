"""
A fruit behind its leaves
=========================

Ever stronger priors restore it: the ellipse paper's Figure 3.
"""

import matplotlib.pyplot as plt

import varseg

image, truth = varseg.synthetic.occluded_fruit()
scores = varseg.features.mahalanobis(image, channel_axis=-1)

results = {
    "k-means": varseg.features.squared_distance(image, channel_axis=-1).argmax(axis=0),
    "STD": varseg.std_segment(None, scores),
    "star prior": varseg.star_prior_segment(None, scores),
    "ellipse, dual": varseg.ellipse_prior_segment(None, scores, method="dual"),
    "ellipse, direct": varseg.ellipse_prior_segment(None, scores),
}

figure, axes = plt.subplots(1, len(results), figsize=(14, 3.2), layout="constrained")
for ax, (name, result) in zip(axes, results.items(), strict=True):
    title = f"{name}: Dice {varseg.metrics.dice(result, truth):.3f}"
    print(title)
    varseg.plot.overlay(image, result, title=title, channel_axis=-1, ax=ax)
figure.savefig("occluded_fruit.png")
