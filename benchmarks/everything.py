"""Time and peak memory of every public function and command, each beside its most accurate peer.

The images are scikit-image's photographs of gravel and grass with objects drawn on them; no default
was chosen on those. Above 512 pixels, a peer that may take over `--patience` seconds is left out.
"""

import argparse
import contextlib
import math
import tempfile
import time

import jobs
import matplotlib
from harness import peak_bytes

_ENOUGH_SECONDS, _MOST_RUNS = 0.3, 15
_USUAL_SIDE = 512


def seconds_and_answer(call):
    """The median time of a few runs, of which the first only warms up unless it is the only one."""
    times = []
    while len(times) < _MOST_RUNS and (sum(times[1:]) < _ENOUGH_SECONDS and sum(times) < 3):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    times = sorted(times[1:] or times)
    return times[len(times) // 2], answer


def measure(name, sides, patience):
    last_side, last_own, last_peer = None, math.nan, 0.0
    for side in sides:
        job = jobs.JOBS[name](side)
        if last_side is None:
            job.run()  # Loads the kernels.
        own, answer = seconds_and_answer(job.run)
        megabytes = (job.peak or peak_bytes)(job.run) / 2**20
        more_pixels = (side / (last_side or side)) ** 2
        line = f"{name:30}{side:5}{1e3 * own:11.2f}{megabytes:9.1f}"
        line += f"{own / last_own / more_pixels:8.2f}" if last_side else " " * 8
        line += f"{job.score(answer):7.3f}" if job.score else " " * 7
        last_peer *= more_pixels
        if job.peer and (last_peer < patience or side <= _USUAL_SIDE):
            last_peer, answer = seconds_and_answer(job.peer)
            line += f"{last_peer / own:9.1f}"
            line += f"{job.score(answer):7.3f}" if job.score else " " * 7
            line += f"  {job.peer_name}"
        print(line, flush=True)
        last_side, last_own = side, own


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the jobs whose names hold one of these")
    parser.add_argument("--sides", type=int, nargs="+", default=[64, 512, 4096])
    parser.add_argument("--patience", type=float, default=30)
    options = parser.parse_args()
    matplotlib.use("agg")
    print("Growth: time per pixel, over that at the size before. Ratio: the peer's time over ours.")
    print(f"{'':30} Side         ms       MB  Growth  Score    Ratio  Score  Peer")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in jobs.JOBS:
            if any(part in name for part in options.names or [""]):
                measure(name, options.sides, options.patience)


if __name__ == "__main__":
    main()
