"""What the benchmarks share: labelled images, boxes, timing and memory."""

import time
import tracemalloc
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np

SLACKS = (0, 0.05), (0, 0.4), (0.3, 0.5)  # Boxes take turns at tight, ordinary and very loose.


class Case(NamedTuple):
    image: np.ndarray
    truth: np.ndarray

    @property
    def channel_axis(self):
        return -1 if self.image.ndim == 3 else None


def label_images(folder):
    """From images/NAME.* and masks/NAME.png, with the masks' values as they are."""
    paths = sorted((folder / "images").iterdir())
    return [Case(iio.imread(p), iio.imread(folder / "masks" / f"{p.stem}.png")) for p in paths]


def labelled_images(folder, label=None):
    """The object is every non-zero value, or `label`."""
    return [Case(i, m > 0 if label is None else m == label) for i, m in label_images(folder)]


def evenly_split(cases, count=5):
    """Evenly spaced cases to learn from, and the rest to test on."""
    chosen = np.linspace(0, len(cases) - 1, count).round().astype(int)
    return [cases[k] for k in chosen], [case for k, case in enumerate(cases) if k not in chosen]


def boxes_around(cases, rng):
    boxes = []
    for index, (_, truth) in enumerate(cases):
        pixels = np.argwhere(truth)
        first, stop = pixels.min(axis=0), pixels.max(axis=0) + 1
        before, after = rng.uniform(*SLACKS[index % 3], (2, 2)) * (stop - first)
        corners = np.r_[np.maximum(first - before, 0), np.minimum(stop + after, truth.shape)]
        boxes.append(tuple(corners.round().astype(int).tolist()))
    return boxes


def timed(function, *columns):
    """Each call's answer, and the median seconds, after one call to warm up."""
    calls = list(zip(*columns, strict=True))
    function(*calls[0])
    answers, seconds = [], []
    for arguments in calls:
        start = time.perf_counter()
        answers.append(function(*arguments))
        seconds.append(time.perf_counter() - start)
    return answers, float(np.median(seconds))


def peak_bytes(function, *arguments):
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def auc(confidences, good):
    """How often a good result has more confidence than a bad one; 0.5 is chance."""
    confidences, good = np.asarray(confidences), np.asarray(good)
    return np.mean(np.sign(confidences[good, None] - confidences[~good])) / 2 + 0.5
