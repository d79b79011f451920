"""Objects on photographed textures, at any size. The same seed gives the same scene."""

from functools import lru_cache

import numpy as np
from harness import Case
from skimage import data, transform

import varseg


def on_texture(levels, seed):
    """A byte image with these mean levels in [0, 1], over gravel or grass, with noise."""
    photograph = np.rot90((data.gravel, data.grass)[seed % 2](), seed // 2)
    texture = transform.resize(photograph.astype(np.float32) / 255, levels.shape, order=1)
    noise = np.random.default_rng(seed).standard_normal(levels.shape, np.float32)
    return (255 * np.clip(0.45 * (levels + texture) + 0.04 * noise, 0, 1)).astype(np.uint8)


def ellipse(side, seed, scale=1.0):
    rng = np.random.default_rng(seed)
    center, axes = rng.uniform(0.42, 0.58, 2), rng.uniform((0.24, 0.16), (0.3, 0.22))
    return varseg.Ellipse(side * center, side * scale * axes, rng.uniform(-1.5, 1.5))


@lru_cache(12)
def disc(side, seed=9):
    truth = ellipse(side, seed).to_mask((side, side))
    return Case(on_texture(0.6 * truth, seed), truth)


@lru_cache(6)
def nested(side, seed=9):
    labels = sum(ellipse(side, seed, s).to_mask((side, side)).astype(np.uint8) for s in (1, 0.5))
    return Case(on_texture(0.55 * labels, seed), labels)


@lru_cache(12)
def figure(side, seed=9):
    truth = varseg.synthetic.silhouette((side, side), seed)
    return Case(on_texture(0.4 * truth, seed), truth)


@lru_cache(2)
def cells(side):
    image, labels = varseg.synthetic.ellipse_field((side, side), max(side**2 // 1800, 3), rng=77)
    return Case(on_texture(1.3 * image, 9), labels)


def examples(scene, side):
    return [scene(side, seed) for seed in range(5)]


def box_around(truth):
    return varseg.Ellipse.from_mask(truth).bbox(1.4)
