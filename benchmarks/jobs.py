"""What `everything.py` times: for each public function and command, a call of a given size."""

import io
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import matplotlib.pyplot as plt
import numpy as np
import peers
import scenes
import skimage
from scipy import ndimage as ndi
from scipy.spatial import distance

import varseg
from varseg import features, metrics

dual_ascent = runpy.run_path(str(Path(__file__).parents[1] / "tests/naive_dual.py"))["dual_ascent"]

JOBS = {}


class Job(NamedTuple):
    run: Callable
    peer_name: str = ""
    peer: Callable | None = None
    score: Callable | None = None
    """Dice, or F1 for many objects."""
    peak: Callable | None = None
    """Measures memory, where `tracemalloc` cannot."""


def job(name, **keywords):
    def register(function):
        JOBS[name] = partial(function, **keywords)
        return function

    return register


def dice_with(truth):
    return lambda found: metrics.dice(np.asarray(found) > 0, truth)


def learned(cases, **keywords):
    return varseg.learn_priors(*zip(*cases, strict=True), **keywords)


@job("ellipse, box")
def ellipse_in_box(side):
    image, truth = scenes.disc(side)
    box = np.clip(scenes.box_around(truth), 0, side)
    run = partial(varseg.ellipse_prior_segment, image, box=box)
    return Job(run, "snake", partial(peers.snake, image, box), dice_with(truth))


@job("ellipse, no prompt")
def ellipse_unprompted(side):
    image, truth = scenes.disc(side)
    peer = partial(peers.otsu_ransac, image, (0, 0, side, side))
    return Job(partial(varseg.ellipse_prior_segment, image), "Otsu, RANSAC", peer, dice_with(truth))


@job("ellipse, nothing there")
def ellipse_absent(side):
    image = np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)
    peer = partial(peers.otsu_ransac, image, (0, 0, side, side))
    return Job(partial(varseg.ellipse_prior_segment, image), "Otsu, RANSAC", peer)


@job("ellipse, logits")
def ellipse_in_logits(side):
    image, truth = scenes.disc(side)
    logits = (image - np.float32(90)) / 20
    peer = partial(peers.otsu_ransac, logits, (0, 0, side, side))
    run = partial(varseg.ellipse_prior_segment, None, logits)
    return Job(run, "Otsu, RANSAC", peer, dice_with(truth))


@job("star_prior_segment", segment=varseg.star_prior_segment, shape="star")
@job("std_segment", segment=varseg.std_segment, shape=None)
@job("ellipse, dual", segment=partial(varseg.ellipse_prior_segment, method="dual"), shape="ellipse")
def hundred_steps(side, segment, shape):
    image, truth = scenes.disc(side)
    logits = (image - np.float32(90)) / 20
    run = partial(segment, None, logits, max_num_iter=100, tol=0)
    return Job(
        run, "NumPy", lambda: dual_ascent(logits[None], 100, shape)[0] > 0.5, dice_with(truth)
    )


@job("strong_shape_levelset", scene=scenes.figure, method="strong", peer=peers.multi_atlas)
@job("weak_shape_levelset", scene=scenes.figure, method="weak", peer=peers.random_forest)
@job("ellipse, examples", scene=scenes.disc, method="ellipse", peer=peers.random_forest)
def from_examples(side, scene, method, peer):
    segment = getattr(varseg, f"{method}_shape_levelset", varseg.ellipse_prior_segment)
    (image, truth), examples = scene(side), scenes.examples(scene, side)
    theirs = peer(scenes.examples(scene, min(side, 512)))
    run = partial(segment, image, learned(examples, methods=method))
    return Job(run, peer.__name__, partial(theirs, image), dice_with(truth))


@job("nested_ellipses")
def nested(side):
    image, labels = scenes.nested(side)
    priors = learned(scenes.examples(scenes.nested, side), methods="ellipse", structure="nested")
    peer = partial(peers.multi_otsu_ransac, image)
    return Job(
        lambda: varseg.nested_ellipses(image, priors).labels > 1,
        *("multi-Otsu, RANSAC", peer, dice_with(labels > 1)),
    )


@job("ellipse_instances")
def instances(side):
    image, labels = scenes.cells(side)
    score = partial(metrics.instance_f1, truth=labels)
    run = partial(varseg.ellipse_instances, image)
    return Job(run, "watershed", partial(peers.watershed, image), score)


@job("track_ellipse, 100 frames")
def tracking(side):
    from pupil_detectors import Detector2D

    frames = [frame for frame, *_ in varseg.synthetic.eye_film(100, (side, side), rng=77)]
    detector = Detector2D({"pupil_size_max": side // 3})
    return Job(
        lambda: [result.ellipse for result in varseg.track_ellipse(frames)],
        *("Detector2D", lambda: [detector.detect(frame) for frame in frames]),
    )


@job("learn_priors, level sets", scene=scenes.figure, method="strong")
@job("learn_priors, ellipse", scene=scenes.disc, method="ellipse")
def learning(side, scene, method):
    examples = scenes.examples(scene, side)
    run = partial(learned, examples, methods=method)
    return Job(run, "random_forest", partial(peers.random_forest, examples))


@job("Priors.save, load_priors")
def saving(side):
    priors = learned(scenes.examples(scenes.figure, min(side, 512)), methods="strong")
    return Job(lambda: (priors.save("priors.npz"), varseg.load_priors("priors.npz")))


@job("EllipsePrior, there and back")
def layer(side):
    import torch_layer

    from varseg.torch import EllipsePrior

    eager = partial(runpy.run_path(str(torch_layer.EAGER))["eager_prior"], num_iter=100)
    run = partial(torch_layer.seconds_there_and_back, scores=torch_layer.noisy_ellipses(1, side))
    return Job(partial(run, EllipsePrior(100)), "eager", partial(run, eager))


def basic_features(image):
    return skimage.feature.multiscale_basic_features(image, sigma_min=1, sigma_max=8)


def laws_by_scipy(image):
    taps = [(1, 4, 6, 4, 1), (-1, -2, 0, 2, 1), (-1, 0, 2, 0, -1), (1, -4, 6, -4, 1)]
    down = [ndi.correlate1d(image.astype(np.float32), each, 0) for each in taps]
    energy = [[np.abs(ndi.correlate1d(plane, each, 1)) for each in taps] for plane in down]
    pairs = [(j, k) for k in range(1, 4) for j in range(k + 1)]
    return [ndi.gaussian_filter(energy[j][k] + energy[k][j], 4) for j, k in pairs]


def moments_by_scipy(image):
    return [ndi.gaussian_filter(image.astype(np.float32) ** power, 4) for power in (1, 2, 3, 4)]


def total_variation(image):
    return skimage.restoration.denoise_tv_chambolle(image / np.float32(255), eps=0, max_num_iter=50)


def in_colour(function):
    return lambda image: function(np.dstack([image, image.T, image[::-1]]), channel_axis=-1)


@job("features.whiten", function=in_colour(features.whiten))
@job("features.mahalanobis", function=in_colour(features.mahalanobis))
@job("features.squared_distance", function=features.squared_distance)
@job("features.srad", function=features.srad, peer=total_variation)
@job("features.local_moments", function=features.local_moments, peer=moments_by_scipy)
@job("features.laws_texture", function=features.laws_texture, peer=laws_by_scipy)
@job("features.multiscale", function=features.multiscale, peer=basic_features)
def feature(side, function, peer=None):
    image, _ = scenes.disc(side)
    return Job(partial(function, image), peer and peer.__name__, peer and partial(peer, image))


def scipy_dice(found, truth):
    return distance.dice(found.ravel(), truth.ravel())


def hausdorff_distance(found, truth):
    edges = (mask & ~ndi.binary_erosion(mask) for mask in (found, truth))
    return skimage.metrics.hausdorff_distance(*edges)


@job("metrics.summary", function=metrics.summary)
@job("metrics.hausdorff", function=metrics.hausdorff, peer=hausdorff_distance)
@job("metrics.dice", function=metrics.dice, peer=scipy_dice)
def metric(side, function, peer=None):
    masks = scenes.disc(side).truth, scenes.disc(side, 1).truth
    return Job(partial(function, *masks), peer and peer.__name__, peer and partial(peer, *masks))


@job("metrics.panoptic_quality", function=metrics.panoptic_quality)
@job("metrics.instance_f1", function=metrics.instance_f1)
def instance_metric(side, function):
    labels = scenes.cells(side).truth, np.roll(scenes.cells(side).truth, 2, axis=0)
    peer = partial(skimage.metrics.adapted_rand_error, *labels)
    return Job(partial(function, *labels), "adapted_rand_error", peer)


def drawn(figure):
    figure.savefig(io.BytesIO(), format="raw")
    plt.close(figure)


@job("plot.overlay")
def overlay(side):
    image, truth = scenes.disc(side)

    def peer():
        figure, ax = plt.subplots()
        ax.imshow(image, cmap="gray")
        ax.contour(truth, [0.5])
        drawn(figure)

    return Job(lambda: drawn(varseg.plot.overlay(image, truth).figure), "imshow, contour", peer)


@job("plot.evolution")
def evolution(side):
    image, _ = scenes.disc(side)
    steps = [varseg.ellipse_prior_segment(image)] * 5
    return Job(lambda: drawn(varseg.plot.evolution(image, steps)))


@job("plot.densities")
def densities(side):
    priors = learned(scenes.examples(scenes.figure, min(side, 512)), methods="weak")
    return Job(lambda: drawn(varseg.plot.densities(priors)))


@job("synthetic.ellipse_field")
def synthetic(side):
    return Job(partial(varseg.synthetic.ellipse_field, (side, side), side**2 // 1800))


@job("io.read_mask", read=varseg.io.read_mask, part=1)
@job("io.read_image", read=varseg.io.read_image, part=0)
def reading(side, read, part):
    iio.imwrite("picture.png", scenes.disc(side)[part].astype(np.uint8))
    return Job(partial(read, "picture.png"), "imageio", partial(iio.imread, "picture.png"))


@job("io.write_mask")
def writing(side):
    mask = scenes.disc(side).truth
    peer = partial(iio.imwrite, "mask.png", mask * np.uint8(255))
    return Job(partial(varseg.io.write_mask, "mask.png", mask), "imageio", peer)


def python(*arguments):
    """Run a new process, with a new empty folder for each OUT. Returns its peak of memory."""
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, *(word.replace("OUT", folder) for word in arguments)]
        # A child starts with its parent's peak, so a small process stands between.
        code = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        code += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        done = subprocess.run(
            [sys.executable, "-Sc", code, *words], capture_output=True, check=True
        )
    return 1024 * int(done.stdout.split()[-1])


@job("varseg demo", words="demo --out OUT/demo.png")
@job("varseg evaluate", words="evaluate --predicted found --truth masks")
@job("varseg track", words="track film.tif --out OUT/track")
@job("varseg learn", words="learn --images images --masks masks --out OUT/priors.npz")
@job("varseg segment, 5 images", words="segment images --out OUT")
def command(side, words):
    examples = scenes.examples(scenes.disc, side)
    for folder, part in ("images", 0), ("masks", 1), ("found", 1):
        Path(folder).mkdir(exist_ok=True)
        for index, case in enumerate(examples):
            iio.imwrite(f"{folder}/{index}.png", case[part].astype(np.uint8), compress_level=1)
    iio.imwrite("film.tif", np.stack([examples[0].image] * 5))
    return Job(partial(python, "-m", "varseg", *words.split()), peak=lambda run: run())


@job("start-up to a first ellipse")
def start_up(side):
    iio.imwrite("picture.png", scenes.disc(side).image)
    read = "import imageio.v3 as iio; image = iio.imread('picture.png'); "
    ours = read + "import varseg; varseg.ellipse_prior_segment(image)"
    theirs = read + f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import peers; "
    theirs += "peers.snake(image, (0, 0, *image.shape))"
    run, peer = (partial(python, "-c", code) for code in (ours, theirs))
    return Job(run, "snake", peer, peak=lambda run: run())
