"""Accuracy, time and memory of `ellipse_instances`, beside a threshold and a watershed.

With --data, the folder holds images/NAME.png, and their labels as masks/NAME.png.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from harness import evenly_split, label_images, peak_bytes, timed
from peers import watershed
from scipy import ndimage as ndi

import varseg
from varseg.metrics import instance_f1, panoptic_quality

PIXELS_PER_OBJECT = 8192**2 / 50_000


def ellipses(image, priors=None):
    channel_axis = -1 if image.ndim == 3 else None
    return varseg.ellipse_instances(image, priors, channel_axis=channel_axis).labels


def load(folder):
    if folder is None:
        kinds = [{}, {"count": 120}, {"noise": 0.2}, {"radius": 5, "count": 200}, {"radius": 22}]
        return [varseg.synthetic.ellipse_field(**kinds[seed % 5], rng=seed) for seed in range(20)]
    return label_images(folder)


def among_debris(seed):
    """A field whose objects are dimmer than the specks around them."""
    image, labels = varseg.synthetic.ellipse_field(count=25, rng=seed)
    _, specks = varseg.synthetic.ellipse_field(count=120, radius=4, rng=100 + seed)
    return image + (specks > 0) * ~ndi.binary_dilation(labels, iterations=3), labels


def measure(segment, cases):
    """Mean F1 and panoptic quality, median seconds, and median peak bytes per pixel."""
    images, truths = zip(*cases, strict=True)
    labels, seconds = timed(segment, images)
    scores = (
        np.mean(list(map(score, labels, truths))) for score in (instance_f1, panoptic_quality)
    )
    return *scores, seconds, np.median([peak_bytes(segment, i) / t.size for i, t in cases])


def report(name, f1, quality, seconds, peak):
    print(f"{name:28} F1 {f1:.3f}  PQ {quality:.3f} {1e3 * seconds:10.1f} ms {peak:5.0f} B/pixel")


def compare(cases):
    ours, theirs = measure(ellipses, cases), measure(watershed, cases)
    report("ellipse_instances", *ours)
    report("watershed", *theirs)
    print(f"{theirs[2] / ours[2]:.1f} times as fast, in {ours[3] / theirs[3]:.2f} of the memory")


def compare_priors(cases, shots=5):
    """Learn from evenly spaced images, grey and colour apart, and test on the others."""
    for ndim, name in ((2, "grey"), (3, "colour")):
        group = [case for case in cases if case[0].ndim == ndim]
        if len(group) <= shots:
            continue
        examples, others = evenly_split(group, shots)
        images, masks = zip(*examples, strict=True)
        priors = varseg.learn_priors(
            images, masks, structure="instances", channel_axis=-1 if ndim == 3 else None
        )
        report(f"{len(others)} {name}, no examples", *measure(ellipses, others))
        learned = partial(ellipses, priors=priors)
        report(f"{len(others)} {name}, {shots} examples", *measure(learned, others))


def grow(sides):
    for side in sides:
        case = varseg.synthetic.ellipse_field((side, side), round(side**2 / PIXELS_PER_OBJECT))
        report(f"{side} px, {case[1].max()} objects", *measure(ellipses, [case]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="labelled images, instead of synthetic ones")
    parser.add_argument("--sides", type=int, nargs="+", help="measure growth, at these sizes")
    arguments = parser.parse_args()
    if arguments.sides:
        grow(arguments.sides)
    else:
        labelled = load(arguments.data)
        compare(labelled)
        compare_priors(labelled if arguments.data else list(map(among_debris, range(20))))
