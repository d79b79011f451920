"""`varseg segment` on synthetic files, beside a plain loop that reads, solves and writes them.

Each run is a new process, so its start-up counts, and the best of three is kept.
Usage: python benchmarks/command.py [NUM_IMAGES]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import imageio.v3 as iio
import numpy as np

import varseg

SHAPES = (256, 256), (540, 800)
NUM_DISTINCT = 50
PLAIN_LOOP = """
import pathlib, sys
import imageio.v3 as iio, numpy as np, varseg

images, out = map(pathlib.Path, sys.argv[1:])
out.mkdir()
for path in sorted(images.iterdir()):
    result = varseg.ellipse_prior_segment(iio.imread(path))
    iio.imwrite(out / f"{path.stem}_mask.png", result.mask * np.uint8(255))
"""
# A child's peak memory starts at its parent's, so a small process stands between.
MEASURER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_images(folder, shape, count):
    folder.mkdir()
    for k in range(count):
        if k < NUM_DISTINCT:
            image, _ = varseg.synthetic.ellipse_image(shape, rng=k)
            iio.imwrite(folder / f"{k}.png", (image.clip(0, 1) * 255).astype(np.uint8))
        else:
            shutil.copy(folder / f"{k % NUM_DISTINCT}.png", folder / f"{k}.png")
    return folder


def run(*arguments):
    """Seconds, and the MiB of the largest process. The last argument is an output folder."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", MEASURER, sys.executable, *arguments, Path(out, "out")]
        start = time.perf_counter()
        peak = int(subprocess.check_output(command))
        return time.perf_counter() - start, peak / 2 ** (20 if sys.platform == "darwin" else 10)


def segment(images, jobs):
    return run("-m", "varseg", "segment", images, "--jobs", str(jobs), "--out")


count = int(sys.argv[1]) if sys.argv[1:] else 1000
for shape in SHAPES:
    with tempfile.TemporaryDirectory() as work:
        many = write_images(Path(work, "many"), shape, count)
        few = write_images(Path(work, "few"), shape, max(count // 10, 1))
        segment(few, 1)  # Compiles the kernels, if need be.
        _, few_peak = segment(few, 1)
        turns = [
            (run("-c", PLAIN_LOOP, many), segment(many, 1), segment(many, 2)) for _ in range(3)
        ]
        (plain, _), (one, peak), (two, _) = np.min(turns, axis=0)
    print(
        f"{count} images of {shape[1]} x {shape[0]}, {os.cpu_count()} cores\n"
        f"  plain loop {plain:5.1f} s\n"
        f"  one job    {one:5.1f} s, {one / plain:.2f} times the plain loop's time\n"
        f"  two jobs   {two:5.1f} s, {one / two:.2f} times as fast as one\n"
        f"  memory     {peak:5.0f} MiB, against {few_peak:.0f} MiB for a tenth of the images",
        flush=True,
    )
