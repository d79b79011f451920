"""Time and peak memory of `EllipsePrior`, forward and backward, beside plain PyTorch.

Each is measured in a new process, so that it has a peak of its own. Memory needs Linux.
"""

import argparse
import multiprocessing
import os
import re
import runpy
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

from varseg.torch import EllipsePrior

EAGER = Path(__file__).parents[1] / "tests" / "torch_layer" / "eager_prior.py"


def noisy_ellipses(batch, size):
    axis = torch.linspace(-1, 1, size)
    inside = torch.hypot(axis[:, None] / 0.4, (axis + 0.3 * axis[:, None]) / 0.6) < 1
    noise = torch.randn(batch, 1, size, size, generator=torch.Generator().manual_seed(0))
    return 4 * inside - 2 + noise


def seconds_there_and_back(layer, scores):
    scores = scores.detach().requires_grad_()
    began = time.perf_counter()
    layer(scores).sigmoid().mean().backward()
    return time.perf_counter() - began


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(fused, size, options):
    """The best time in seconds, and how far the first run raised the resident memory."""
    if fused:
        layer = EllipsePrior(options.steps)
    else:
        layer = partial(runpy.run_path(str(EAGER))["eager_prior"], num_iter=options.steps)
    seconds_there_and_back(layer, noisy_ellipses(options.batch, 16))  # Loads the kernels.
    scores = noisy_ellipses(options.batch, size)
    before = megabytes("VmRSS")
    times = [seconds_there_and_back(layer, scores)]
    peak = megabytes("VmHWM") - before
    times += [seconds_there_and_back(layer, scores) for _ in range(options.repeats - 1)]
    return min(times), peak


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 512, 1024])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # Compiling would leave a peak of its own, so fill the kernel cache first.
    seconds_there_and_back(EllipsePrior(2), noisy_ellipses(1, 16))
    threads = os.environ.get("NUMBA_NUM_THREADS", "all")
    print(f"Batch {options.batch}; threads: PyTorch {torch.get_num_threads()}, varseg {threads}")
    print(" size  eager ms  fused ms  ratio  eager MB  fused MB  ratio")
    for size in options.sizes:
        eager_time, eager_peak = in_new_process(measure, False, size, options)
        time_taken, peak = in_new_process(measure, True, size, options)
        print(
            f"{size:5}{1000 * eager_time:10.0f}{1000 * time_taken:10.1f}"
            f"{eager_time / time_taken:7.1f}{eager_peak:10.0f}{peak:10.1f}"
            f"{eager_peak / max(peak, 0.1):7.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
