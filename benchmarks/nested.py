"""Accuracy of `nested_ellipses` from five examples and no prompt.

FOLDER holds images/NAME.* and masks/NAME.png, with 1 for the outer layer and 2 for the inner.
"""

import argparse
from pathlib import Path

import numpy as np
from harness import evenly_split, label_images

import varseg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, metavar="FOLDER")
train, test = evenly_split(label_images(parser.parse_args().folder))
keywords = {"channel_axis": train[0].channel_axis}
priors = varseg.learn_priors(
    *zip(*train, strict=True), structure="nested", methods="ellipse", **keywords
)

rows = []
for image, labels in test:
    result, outer, inner = varseg.nested_ellipses(image, priors, **keywords), labels > 0, labels > 1
    ratio = inner.any(axis=1).sum() / outer.any(axis=1).sum()
    rows.append(
        {
            "error of the vertical ratio": abs(result.vertical_ratio - ratio),
            "Dice of the inner object": varseg.metrics.dice(result.labels > 1, inner),
            "share of the outer mask covered": result.mask[outer].mean(),
            "area over the outer mask's": result.mask.sum() / outer.sum(),
        }
    )
for name in rows[0]:
    print(f"{name:32} {np.mean([row[name] for row in rows]):.3f}")
