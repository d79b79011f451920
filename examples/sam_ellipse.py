"""
Segment Anything, with an ellipse
=================================

The prior can tidy SAM's logits afterwards, be a term of the loss, or be the last layer. Only the
mask decoder is fine-tuned, on embeddings computed once, so a CPU is enough::

    pip install ".[torch]" transformers
    python examples/sam_ellipse.py FOLDER

FOLDER holds images/NAME.*, and their masks as masks/NAME.png.
"""

import argparse
import copy
import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import torch
from torch.nn import functional
from transformers import SamModel

import varseg
from varseg.torch import EllipsePrior, shape_loss

PIXEL_MEAN, PIXEL_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # As SAM was trained.
BOX_SLACK = 0.25  # Each side of a prompt lies up to this share of the object's size outside it.
CROSS_ENTROPY_SHARE = 0.4  # The paper's lambda_l.
METRICS = {
    "Dice": varseg.metrics.dice,
    "BD": varseg.metrics.boundary_distance,
    "BDSD": varseg.metrics.boundary_distance_sd,
}


@dataclass(frozen=True)
class Case:
    embedding: torch.Tensor
    truth: np.ndarray


def read(path, label):
    """An RGB image in [0, 1], and its mask."""
    image = np.atleast_3d(iio.imread(path)).astype(np.float32)[..., :3]
    labels = iio.imread(path.parent.parent / "masks" / f"{path.stem}.png")
    image = np.broadcast_to(image / image.max(), (*labels.shape, 3))
    return image, labels > 0 if label is None else labels == label


@torch.no_grad()
def embed(sam, image, cache):
    """Run the image encoder, which is most of the work, unless `cache` holds its answer."""
    name = hashlib.sha256(f"{sam.name_or_path}{image.shape}".encode() + image.tobytes())
    if cache and (file := cache / f"{name.hexdigest()}.pt").exists():
        return torch.load(file)
    side = sam.config.vision_config.image_size
    rows, cols = (round(length * side / max(image.shape[:2])) for length in image.shape[:2])
    pixels = torch.tensor((image - PIXEL_MEAN) / PIXEL_SD).float().permute(2, 0, 1)[None]
    pixels = functional.interpolate(pixels, (rows, cols), mode="bilinear", antialias=True)
    embedding = sam.get_image_embeddings(functional.pad(pixels, (0, side - cols, 0, side - rows)))
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        torch.save(embedding, file)
    return embedding


def load_cases(sam, options):
    """The training cases, and the test cases without and with Gaussian noise."""
    rng = np.random.default_rng(0)
    paths = sorted((options.folder / "images").glob("*"))
    if len(paths) < options.train + options.test:
        raise SystemExit(f"{options.folder}/images holds too few images for --train and --test.")
    chosen = rng.permutation(len(paths))[: options.train + options.test]
    clean = [read(paths[index], options.label) for index in chosen]
    train, test = clean[: options.train], clean[options.train :]
    noisy = [(rng.normal(image, options.noise).clip(0, 1), truth) for image, truth in test]
    return [
        [Case(embed(sam, image, options.cache), truth) for image, truth in pairs]
        for pairs in (train, test, noisy)
    ]


def predict(sam, case, rng):
    """Logits of shape (1, 1, M, N), prompted with a loose box around the object."""
    rows, cols = case.truth.shape
    points = np.argwhere(case.truth)[:, ::-1]  # SAM takes (x, y).
    low, high = points.min(axis=0), points.max(axis=0)
    slack = rng.uniform(0, BOX_SLACK, (2, 2)) * (high - low)
    box = np.clip([low - slack[0], high + slack[1]], 0, (cols - 1, rows - 1))
    box *= sam.config.vision_config.image_size / max(rows, cols)
    coarse = sam(
        image_embeddings=case.embedding,
        input_boxes=torch.tensor(box).float().view(1, 1, 4),
        multimask_output=False,
    ).pred_masks[0]
    return functional.interpolate(coarse, max(rows, cols), mode="bilinear")[..., :rows, :cols]


def fine_tune(sam, cases, loss, epochs):
    """A copy of `sam` with its mask decoder trained. Every loss meets the same prompts."""
    rng = np.random.default_rng(1)
    sam = copy.deepcopy(sam).requires_grad_(False)
    optimizer = torch.optim.Adam(sam.mask_decoder.requires_grad_().parameters(), lr=1e-4)
    for _ in range(epochs):
        for index in rng.permutation(len(cases)):
            target = torch.tensor(cases[index].truth).float()[None, None]
            optimizer.zero_grad()
            loss(predict(sam, cases[index], rng), target).backward()
            optimizer.step()
    return sam


@torch.no_grad()
def score(sam, to_mask, cases):
    """The mean of each metric."""
    rng = np.random.default_rng(2)
    pairs = [(to_mask(predict(sam, case, rng)), case.truth) for case in cases]
    return [np.mean([metric(*pair) for pair in pairs]) for metric in METRICS.values()]


def variants(sam, cases, epochs):
    """Yield a name, a model, and the way from its logits to a mask."""
    prior, cross_entropy = EllipsePrior(), functional.binary_cross_entropy_with_logits

    def threshold(logits):
        return logits[0, 0].numpy() > 0

    def tidy(logits, **options):
        return varseg.ellipse_prior_segment(None, logits[0].numpy(), kind="logits", **options).mask

    def with_shape_loss(logits, target):
        shape = shape_loss(logits, target)
        return torch.lerp(shape, cross_entropy(logits, target), CROSS_ENTROPY_SHARE)

    def through(layer):
        return lambda logits, target: cross_entropy(layer(logits), target)

    def after_layer(logits):
        return threshold(prior(logits))

    tune = partial(fine_tune, sam, cases, epochs=epochs)
    for name, model in ("SAM", sam), ("Fine-tuned", tune(cross_entropy)):
        yield name, model, threshold
        yield f"{name}, then dual", model, partial(tidy, method="dual", max_num_iter=100)
        yield f"{name}, then direct", model, tidy
    yield "Fine-tuned with the loss", tune(with_shape_loss), threshold
    yield "Fine-tuned with the layer", tune(through(prior)), after_layer


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--label", type=int, help="the object's value in the masks; default: any")
    parser.add_argument("--model", default="facebook/sam-vit-base", help="a name or a folder")
    parser.add_argument("--train", type=int, default=5, help="number of training images")
    parser.add_argument("--test", type=int, default=5, help="number of test images")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--noise", type=float, default=0.1, help="its SD, for images in [0, 1]")
    parser.add_argument("--cache", type=Path, help="a folder that keeps embeddings between runs")
    return parser.parse_args(arguments)


def main(arguments=None):
    options = parse(arguments)
    sam = SamModel.from_pretrained(options.model)
    train, *tests = load_cases(sam, options)
    print(f"{'':26}{'Clean':>24}{'Noisy':>24}")
    print(f"{'':26}" + "".join(f"{name:>8}" for name in METRICS) * 2)
    for name, model, to_mask in variants(sam, train, options.epochs):
        scores = [value for cases in tests for value in score(model, to_mask, cases)]
        print(f"{name:26}" + "".join(f"{value:8.3f}" for value in scores), flush=True)


if __name__ == "__main__":
    main()
