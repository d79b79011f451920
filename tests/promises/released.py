"""Priors as format version 1 wrote them, and scenes like those they were learned from.

Each was learned from two images of `scene` (seeds 1 and 2). Never write them anew: they stand for
the files that users hold.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
from solver_table import core_of, second_frame

import varseg
from varseg import synthetic

FOLDER = Path(__file__).with_name("saved_v1")
HEADER = "varseg_priors"

_WEAK = [
    partial(varseg.weak_shape_levelset, data_term=term) for term in ("learned", "bhattacharyya")
]
USERS = {
    "ellipse": [partial(f, channel_axis=-1) for f in (varseg.ellipse_prior_segment, second_frame)],
    "nested": [varseg.nested_ellipses],
    "instances": [varseg.ellipse_instances],
    "weak": _WEAK,
    "strong": [partial(varseg.strong_shape_levelset, model=m) for m in ("exemplar", "pca")] + _WEAK,
}


def scene(kind, seed):
    """An image and its labels."""
    if kind == "instances":
        return synthetic.ellipse_field((96, 96), 8, rng=seed)
    if kind == "nested":
        image, outer = synthetic.ellipse_image((96, 96), noise=0.03, rng=seed)
        inner = core_of(varseg.Ellipse.from_mask(outer))
        return image + 0.3 * synthetic.render(inner, (96, 96)), outer * 1 + inner.to_mask((96, 96))
    image, mask = synthetic.ellipse_image((48, 48), noise=0.05, rng=seed)
    return np.dstack([image, 1 - image, image / 2]) if kind == "ellipse" else image, mask


def unpacked(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop(HEADER).tobytes()), arrays


def pack(path, header, arrays):
    np.savez(path, **arrays, **{HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)})
