"""Accuracy, confidence and speed of the direct solver, beside its peers in the same run.

Each SET is a folder that holds images/NAME.* and masks/NAME.png; FOLDER:2 takes the mask value 2 as
the object. With no SET, the cases are synthetic. The random forest needs scikit-learn.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import Case, auc, boxes_around, evenly_split, labelled_images, timed

import varseg


def load(name):
    if name == "synthetic":
        kinds = None, "bars", "lid", "bite", "neighbour"
        draw = partial(varseg.synthetic.ellipse_image, (512, 512), noise=0.15)
        return [Case(*draw(damage=kinds[seed % 5], rng=seed)) for seed in range(30)]
    folder, _, label = name.rpartition(":")
    return (
        labelled_images(Path(folder), int(label))
        if label.isdigit()
        else labelled_images(Path(name))
    )


def segment(image, box=None, priors=None):
    channel_axis = -1 if image.ndim == 3 else None
    return varseg.ellipse_prior_segment(image, priors, box=box, channel_axis=channel_axis)


def empty_crops(cases):
    """The strips of each frame that lie beside its object, if they are wide enough to hold one."""
    for image, truth in cases:
        top, left, bottom, right = varseg.Ellipse.from_mask(truth).bbox(1.1)
        strips = image[: max(top, 0)], image[bottom:], image[:, : max(left, 0)], image[:, right:]
        yield from (s for s in strips if min(s.shape[:2]) >= max(24, 0.4 * (bottom - top)))


def measure(name, rng):
    """Print a table; return (confidence, Dice) for each result, and each empty crop's status."""
    train, test = evenly_split(load(name))
    (images, truths), boxes = zip(*test, strict=True), boxes_around(test, rng)
    learn = partial(varseg.learn_priors, methods="ellipse", channel_axis=train[0].channel_axis)
    learn(*zip(*train[:1], strict=True))
    start = time.perf_counter()
    priors = learn(*zip(*train, strict=True))
    print(f"{name}: learned in {time.perf_counter() - start:.2f} s, expecting {priors.scores}")

    learned, pairs, seconds = partial(segment, priors=priors), [], {}
    for method, function, columns, peer in [
        ("chan_vese, box", peers.chan_vese, (images, boxes), None),
        ("Otsu and RANSAC, box", peers.otsu_ransac, (images, boxes), None),
        ("snake, box", peers.snake, (images, boxes), None),
        ("random forest", peers.random_forest(train), (images,), None),
        ("varseg, box", segment, (images, boxes), "chan_vese, box"),
        ("varseg, examples and box", learned, (images, boxes), "chan_vese, box"),
        ("varseg, examples", learned, (images,), "random forest"),
    ]:
        results, seconds[method] = timed(function, *columns)
        dices = list(map(varseg.metrics.dice, results, truths))
        ratio = f"{seconds[peer] / seconds[method]:6.0f} times as fast as {peer}" if peer else ""
        print(f"  {method:26} Dice {np.mean(dices):.3f} {1e3 * seconds[method]:8.1f} ms{ratio}")
        if peer:
            pairs += [
                (result.confidence, dice) for result, dice in zip(results, dices, strict=True)
            ]
    return pairs, [learned(crop).status for crop in empty_crops(test)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", default=["synthetic"])
    generator = np.random.default_rng(0)
    measured = [measure(name, generator) for name in parser.parse_args().sets]
    confidences, dices = np.concatenate([pairs for pairs, _ in measured]).T
    if (dices < 0.8).any():
        print(
            f"Confidence tells Dice under 0.8 with an AUC of {auc(confidences, dices >= 0.8):.2f}"
        )
    statuses = np.concatenate([statuses for _, statuses in measured])
    print(f"{np.mean(statuses == 'not_found'):.0%} of {len(statuses)} empty crops are not_found")
