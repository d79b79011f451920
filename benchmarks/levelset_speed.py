"""Time of the level-set solvers, as ratios to their peers' times in the same run.

With --data, the multi-atlas comparison uses that folder's images/NAME.png and masks/NAME.png.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import Case, labelled_images, timed
from peers import multi_atlas
from skimage import segmentation

import varseg


def bear(side, seed):
    truth = varseg.synthetic.silhouette((side, side), seed)
    return Case(varseg.synthetic.cluttered(truth, rng=seed), truth)


def learn(cases):
    images, masks = zip(*cases, strict=True)
    return varseg.learn_priors(images, masks, methods="strong", channel_axis=cases[0].channel_axis)


def report(name, segment, cases):
    """Print the median time and the mean Dice, and return the time."""
    images, truths = zip(*cases, strict=True)
    results, seconds = timed(segment, images)
    masks, dice = map(np.asarray, results), varseg.metrics.dice
    # chan_vese may call either phase the object.
    scores = [max(dice(m, t), dice(~m, t)) for m, t in zip(masks, truths, strict=True)]
    print(f"  {name:32} {1e3 * seconds:9.1f} ms   Dice {np.mean(scores):.3f}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--count", type=int, default=5, help="test images per comparison")
    args = parser.parse_args()
    seeds = range(10, 10 + args.count)

    examples = [bear(512, seed) for seed in range(5)]
    learn(examples[:1])
    start = time.perf_counter()
    priors = learn(examples)
    print(f"Learning from five 512 x 512 examples: {time.perf_counter() - start:.1f} s")

    print("Cluttered silhouettes")
    small, large = ([bear(side, seed) for seed in seeds] for side in (512, 2048))
    doubles = [Case(image.astype(float), truth) for image, truth in small]
    peer = report("chan_vese, 512, float64", segmentation.chan_vese, doubles)
    single = report("chan_vese, 512, float32", segmentation.chan_vese, small)
    for function in (varseg.weak_shape_levelset, varseg.strong_shape_levelset):
        segment = partial(function, priors=priors)
        own = report(f"{function.__name__}, 512", segment, doubles)
        growth = report(f"{function.__name__}, 2048", segment, large) / own
        print(
            f"  {peer / own:.0f} times as fast as chan_vese ({single / own:.0f} in float32); "
            f"2048 takes {growth:.1f} times 512"
        )

    print(args.data or "Cluttered silhouettes, 256 x 256")
    cases = labelled_images(args.data) if args.data else [bear(256, k) for k in (*range(5), *seeds)]
    train, test = cases[:5], cases[5 : 5 + args.count]
    peer = report("multi-atlas", multi_atlas(train), test)
    segment = partial(
        varseg.strong_shape_levelset, priors=learn(train), channel_axis=train[0].channel_axis
    )
    print(f"  {peer / report('strong_shape_levelset', segment, test):.0f} times as fast")


if __name__ == "__main__":
    main()
