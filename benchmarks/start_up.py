"""Seconds to import, and to a first result in a new process, with and without compiled kernels."""

import os
import subprocess
import sys
import tempfile
import time

ELLIPSE = "image, mask = varseg.synthetic.ellipse_image()"
LOAD = f"{ELLIPSE}; priors = varseg.load_priors('priors.npz')"
CALLS = {
    "import varseg": "",
    "direct": f"{ELLIPSE}; varseg.ellipse_prior_segment(image)",
    "dual": f"{ELLIPSE}; varseg.ellipse_prior_segment(image, method='dual')",
    "ellipse_instances": f"{ELLIPSE}; varseg.ellipse_instances(image)",
    "learn_priors, ellipse": f"{ELLIPSE}; varseg.learn_priors([image], [mask], methods='ellipse')",
    "learn_priors, all": f"{ELLIPSE}; varseg.learn_priors([image], [mask]).save('priors.npz')",
    "weak_shape_levelset": f"{LOAD}; varseg.weak_shape_levelset(image, priors)",
    "strong_shape_levelset": f"{LOAD}; varseg.strong_shape_levelset(image, priors)",
}


def seconds(code, folder, cache):
    start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, "-c", f"import varseg; {code}"]
    subprocess.run(command, check=True, cwd=folder, env=environment)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as work:
    for name, code in CALLS.items():
        with tempfile.TemporaryDirectory() as empty:
            first, later = (seconds(code, work, empty) for _ in range(2))
        print(f"{name:24} first ever {first:5.1f} s, later {later:.2f} s", flush=True)
