"""
Ellipses with no examples
=========================

In photographs and in damaged images, from a box, a click or nothing.
"""

import matplotlib.pyplot as plt
from skimage import data

import varseg

retina = data.retina()[430:870, 20:460]
cases = [
    ("optic disc, from a box", retina, {"box": (90, 70, 350, 330), "channel_axis": -1}),
    ("cell, no prompt", data.cell()[240:510, 280:550], {}),
    (
        "cat's eye, from a click",
        data.chelsea()[50:180, 105:235],
        {"point": (65, 66), "channel_axis": -1},
    ),
    ("hidden by a lid", varseg.synthetic.ellipse_image(damage="lid", noise=0.15)[0], {}),
    ("a neighbour", varseg.synthetic.ellipse_image(damage="neighbour", noise=0.15, rng=3)[0], {}),
]

figure, axes = plt.subplots(1, len(cases), figsize=(12, 2.7), layout="constrained")
for ax, (title, image, prompts) in zip(axes, cases, strict=True):
    result = varseg.ellipse_prior_segment(image, **prompts)
    print(f"{title}: {result.ellipse}, confidence {result.confidence:.2f}")
    varseg.plot.overlay(image, result, title=title, channel_axis=prompts.get("channel_axis"), ax=ax)
figure.savefig("gallery.png", dpi=90)
