"""
Counting nuclei
===============

Touching objects under uneven light are parted and measured.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.color import label2rgb

import varseg

image, truth = varseg.synthetic.ellipse_field((256, 256), 90, rng=2)

# No size, threshold or polarity is needed. With `spacing`, measurements are in micrometres.
nuclei = varseg.ellipse_instances(image, spacing=0.5)
whole = nuclei.table[~nuclei.table["touches_border"]]
print(f"Found {len(nuclei.ellipses)} of {truth.max()} nuclei.")
print(f"Away from the border, the median area is {np.median(whole['area']):.0f} square microns.")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4.5), layout="constrained")
left.imshow(label2rgb(nuclei.labels, image.clip(0, 1)))
left.set(title="Labels follow the visible boundaries", xticks=[], yticks=[])

middle.imshow(image, cmap="gray")
middle.set(title="Whole ellipses, coloured by confidence", xticks=[], yticks=[])
colors = plt.cm.ScalarMappable(plt.Normalize(0, 1), "plasma")
for ellipse in nuclei.ellipses:
    middle.add_patch(ellipse.to_matplotlib(color=colors.to_rgba(ellipse.confidence)))
figure.colorbar(colors, ax=middle)

right.scatter(whole["area"], whole["semi_major"] / whole["semi_minor"])
right.set(title="One row for each nucleus", xlabel="area (µm²)", ylabel="elongation")
figure.savefig("nuclei.png", dpi=120)
