"""The CuPy back end, beside plain PyTorch on the same GPU and beside varseg on the CPU.

Needs a GPU, the `gpu` extra and a CUDA build of PyTorch. Set NUMBA_NUM_THREADS to the number of
cores that the batches should be compared with.
"""

import runpy
from functools import partial

import cupy
import numpy as np
import torch
from harness import timed
from torch_layer import EAGER, noisy_ellipses

import varseg
from varseg.torch import EllipsePrior

eager_prior = partial(runpy.run_path(str(EAGER))["eager_prior"], num_iter=100)
hundred_steps = partial(varseg.ellipse_prior_segment, None, method="dual", max_num_iter=100, tol=0)


def milliseconds(function, argument, repeats=10):
    def until_done(value):
        function(value)
        cupy.cuda.Device().synchronize()

    return 1e3 * timed(until_done, [argument] * repeats)[1]


def there_and_back(layer, scores):
    layer(scores.detach().requires_grad_()).sigmoid().mean().backward()


def peak_megabytes(function, argument):
    """Of both libraries' pools. CuPy's keeps what it frees, so its size is its peak."""
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    torch.cuda.reset_peak_memory_stats()
    function(argument)
    return (torch.cuda.max_memory_allocated() + pool.total_bytes()) / 2**20


def report(name, own, peer, peer_name):
    print(f"{name:36}{own:9.2f} ms, {peer / own:6.1f} times as fast as {peer_name} ({peer:.1f} ms)")


print(torch.cuda.get_device_name())
for side in 512, 1024:
    scores = noisy_ellipses(1, side).cuda()
    own = milliseconds(hundred_steps, cupy.asarray(scores[0, 0]))
    report(f"100 steps, {side} x {side}", own, milliseconds(eager_prior, scores), "eager")

passes = [partial(there_and_back, layer) for layer in (EllipsePrior(100), eager_prior)]
report("Forward and backward, 1024 x 1024", *(milliseconds(run, scores) for run in passes), "eager")
print(
    "  Peak memory: {:.0f} MB, and {:.0f} MB".format(*(peak_megabytes(r, scores) for r in passes))
)

masks = [varseg.synthetic.silhouette((512, 512), seed) for seed in range(69)]
bears = np.stack([varseg.synthetic.cluttered(mask, rng=seed) for seed, mask in enumerate(masks)])
priors = varseg.learn_priors(bears[:5], masks[:5], methods="weak")
ellipses = np.stack([varseg.synthetic.ellipse_image((512, 512), rng=k)[0] for k in range(256)])
for name, segment, images in [
    ("64 level sets", partial(varseg.weak_shape_levelset, priors=priors), bears[5:]),
    ("256 direct searches", varseg.ellipse_prior_segment, ellipses),
]:
    run = partial(segment, batch_axis=0)
    report(
        name, milliseconds(run, cupy.asarray(images), 3), milliseconds(run, images, 3), "the CPU"
    )
