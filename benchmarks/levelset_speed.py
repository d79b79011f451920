"""Time of the level-set solvers, as ratios to their peers' times in the same run.

With --data, the multi-atlas comparison uses that folder's images/NAME.png and masks/NAME.png.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from levelset_accuracy import Case, labelled_images
from skimage import color, exposure, registration, segmentation, transform

import varseg

ATLAS_SHAPE = 128, 128


def bear(side, seed):
    truth = varseg.synthetic.silhouette((side, side), seed)
    return Case(varseg.synthetic.cluttered(truth, rng=seed), truth)


def learn(cases):
    images, masks = zip(*cases, strict=True)
    return varseg.learn_priors(images, masks, methods="strong", channel_axis=cases[0].channel_axis)


def multi_atlas(examples):
    """Warp each example onto the image by TV-L1 optical flow, and take the majority."""

    def reduced(image):
        grey = color.rgb2gray(image) if image.ndim == 3 else image.astype(float)
        grey = grey.clip(*np.percentile(grey, [0.5, 99.5]))
        return transform.resize(exposure.equalize_hist(grey), ATLAS_SHAPE)

    atlases = [(reduced(i), transform.resize(m.astype(float), ATLAS_SHAPE)) for i, m in examples]

    def segment(image):
        target, votes = reduced(image), []
        for atlas, mask in atlases:
            flow = registration.optical_flow_tvl1(target, atlas, attachment=5)
            votes.append(transform.warp(mask, np.indices(ATLAS_SHAPE) + flow))
        return transform.resize(np.mean(votes, axis=0), image.shape[:2]) > 0.5

    return segment


def timed(name, segment, cases):
    """Print the median time and the mean Dice, after one call to warm up. Return the time."""
    segment(cases[0].image)
    seconds, scores = [], []
    for image, truth in cases:
        start = time.perf_counter()
        found = np.asarray(segment(image))
        seconds.append(time.perf_counter() - start)
        dice = partial(varseg.metrics.dice, truth=truth)
        scores.append(max(dice(found), dice(~found)))  # chan_vese may call either phase the object.
    print(f"  {name:32} {1e3 * np.median(seconds):9.1f} ms   Dice {np.mean(scores):.3f}")
    return np.median(seconds)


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
    peer = timed("chan_vese, 512", segmentation.chan_vese, small)
    for function in (varseg.weak_shape_levelset, varseg.strong_shape_levelset):
        segment = partial(function, priors=priors)
        own = timed(f"{function.__name__}, 512", segment, small)
        growth = timed(f"{function.__name__}, 2048", segment, large) / own
        print(f"  {peer / own:.0f} times as fast as chan_vese; 2048 takes {growth:.1f} times 512")

    print(args.data or "Cluttered silhouettes, 256 x 256")
    cases = labelled_images(args.data) if args.data else [bear(256, k) for k in (*range(5), *seeds)]
    train, test = cases[:5], cases[5 : 5 + args.count]
    peer = timed("multi-atlas", multi_atlas(train), test)
    segment = partial(
        varseg.strong_shape_levelset, priors=learn(train), channel_axis=train[0].channel_axis
    )
    print(f"  {peer / timed('strong_shape_levelset', segment, test):.0f} times as fast")


if __name__ == "__main__":
    main()
