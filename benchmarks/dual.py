"""Algorithm 1 and the direct solver on logits, beside the NumPy transcription in the tests."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
from harness import peak_bytes, timed

import varseg

dual_ascent = runpy.run_path(str(Path(__file__).parents[1] / "tests/naive_dual.py"))["dual_ascent"]
hundred_steps = partial(varseg.ellipse_prior_segment, None, method="dual", max_num_iter=100, tol=0)

for side in 128, 512, 1024:
    images = [
        varseg.synthetic.ellipse_image((side, side), damage="bars", rng=k)[0] for k in range(5)
    ]
    logits = [10 * image - 5 for image in images]
    expected, plain = timed(lambda scores: dual_ascent(scores[None], 100)[0], logits)
    results, fused = timed(hundred_steps, logits * 3)
    _, direct = timed(partial(varseg.ellipse_prior_segment, None), logits * 3)
    gap = max(np.abs(r.probability - u).max() for r, u in zip(results, expected, strict=False))
    copies = peak_bytes(hundred_steps, logits[0]) / logits[0].nbytes
    print(
        f"{side} x {side}: NumPy {1e3 * plain:.0f} ms; dual {plain / fused:.1f} times as fast, "
        f"within {gap:.0e}, in {copies:.1f} copies; direct {plain / direct:.0f} times as fast"
    )
