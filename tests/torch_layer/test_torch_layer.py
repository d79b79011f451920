"""The layer: its values, its derivatives, and its place in PyTorch."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from eager_prior import eager_prior  # noqa: E402
from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.nn.functional import binary_cross_entropy_with_logits  # noqa: E402

import varseg  # noqa: E402
from varseg.torch import EllipsePrior, _operator  # noqa: E402

CASES = {
    "sigmoid": ((2, 1, 13, 37), {}),
    "paper": ((1, 1, 21, 18), {"moment_floor": 0}),
    "settings": ((1, 1, 12, 19), {"eps": 2, "smoothing": 0.6, "step_size": 0.7}),
    "two classes": ((2, 2, 11, 18), {}),
    "two ellipses": ((1, 4, 14, 17), {"ellipse_class": (0, -2), "moment_floor": 0.2}),
    "two rows": ((1, 1, 2, 9), {"moment_floor": 0}),
    "two columns": ((1, 1, 9, 2), {"moment_floor": 0}),
}
every_case = pytest.mark.parametrize(("shape", "options"), CASES.values(), ids=CASES)


def noise(shape, dtype=torch.float32, seed=0):
    return 2 * torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def cross(strength):
    offsets = (torch.arange(48) - 23.3).abs()
    rows, cols = offsets[:, None], offsets
    mask = (rows < 6) & (cols < 19) | (rows < 13) & (cols < 7)
    return strength * (2 * mask.float() - 1)[None, None]


def there_and_back(function, scores):
    scores = scores.detach().requires_grad_()
    logits = function(scores)
    (grad,) = torch.autograd.grad(logits, scores, noise(scores.shape, logits.dtype, seed=1))
    return logits.detach(), grad


def assert_near(found, expected, tolerance=0.0):
    for one, other in zip(found, expected, strict=True):
        assert (one - other).abs().max() <= tolerance * other.abs().max()


@every_case
@pytest.mark.parametrize("num_iter", [0, 1, 4, 11])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.float64, 1e-5)])
def test_agrees_with_autograd(shape, options, num_iter, dtype, tolerance):
    scores = noise(shape, dtype)
    expected = there_and_back(lambda x: eager_prior(x, num_iter, **options), scores.double())
    assert_near(there_and_back(EllipsePrior(num_iter, **options), scores), expected, tolerance)


def test_agrees_with_autograd_at_full_depth():
    scores = cross(2) + 0.3 * noise((1, 1, 48, 48))
    expected = there_and_back(lambda x: eager_prior(x, 100), scores.double())
    assert_near(there_and_back(EllipsePrior(), scores), expected, 5e-3)


@every_case
def test_gradcheck(shape, options):
    scores = noise((1, shape[1], min(shape[2], 6), min(shape[3], 7)), torch.float64)
    assert torch.autograd.gradcheck(EllipsePrior(5, **options), scores.requires_grad_())


@pytest.mark.parametrize("peak", [-1.5, -0.8])
def test_an_object_that_is_absent_or_vanishes(peak):
    scores = (0.1 * noise((1, 1, 9, 10), torch.float64) - 2).clamp(max=-1.5)
    scores[..., 2:4, 3:6] = peak + 0.02 * noise((2, 3))
    found = there_and_back(EllipsePrior(6), scores)
    assert found[0].sigmoid().max() < 0.25
    assert_near(found, there_and_back(lambda x: eager_prior(x, 6), scores), 1e-5)


def test_detached_moments_agree_with_autograd():
    scores, options = noise((1, 2, 9, 14), torch.float64), {"detach_moments": True}
    expected = there_and_back(lambda x: eager_prior(x, 7, **options), scores)
    assert_near(there_and_back(EllipsePrior(7, **options), scores), expected, 1e-5)


def test_by_default_only_an_exploding_gradient_is_detached():
    speck_and_blob = 0.05 * noise((2, 1, 40, 40)) - 2
    speck_and_blob[0, :, 10:12, 20:23] += 4
    speck_and_blob[1, :, 10:30, 8:32] += 4
    default, exact, detached = (
        there_and_back(EllipsePrior(detach_moments=choice), speck_and_blob)[1]
        for choice in (None, False, True)
    )
    assert not exact[0].abs().max() < 100 * detached[0].abs().max()
    assert default[0].equal(detached[0])
    assert default[1].equal(exact[1])
    assert not default[1].equal(detached[1])


def test_agrees_with_the_solver():
    scores = cross(2)
    result = varseg.ellipse_prior_segment(
        None, scores[0].numpy(), method="dual", max_num_iter=100, tol=0
    )
    np.testing.assert_allclose(
        EllipsePrior()(scores)[0, 0].sigmoid(), result.probability, atol=1e-4
    )


def test_a_cross_becomes_an_ellipse():
    def likeness(logits):
        mask = logits[0, 0].numpy() > 0
        return varseg.metrics.dice(mask, varseg.Ellipse.from_mask(mask).to_mask(mask.shape))

    assert likeness(cross(1)) < 0.9
    assert likeness(EllipsePrior(300)(cross(1))) > 0.97


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("classes", [1, 2])
def test_huge_logits_stay_finite_and_nan_stays_visible(dtype, classes):
    scores = 1e4 * noise((2, classes, 9, 20), dtype)
    scores[1, 0, 3, 4] = torch.nan
    for result in there_and_back(EllipsePrior(5), scores):
        assert result[0].isfinite().all()
    assert EllipsePrior(5)(scores)[1, 0, 3, 4].isnan()


def test_an_overflowing_gradient_stays_visible_to_loss_scaling():
    scores = noise((1, 1, 8, 8)).requires_grad_()
    (EllipsePrior(4)(scores) * torch.inf).sum().backward()
    assert not scores.grad.isfinite().any()


@pytest.mark.parametrize("batch", [1, 3])
def test_threads_do_not_change_the_result(monkeypatch, batch):
    scores, prior = noise((batch, 3, 17, 40)), EllipsePrior(7, ellipse_class=(1, 2))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    expected = there_and_back(prior, scores)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr("varseg._field.dual._MIN_BAND_PIXELS", 1)
    with ThreadPoolExecutor(2) as callers:
        for found in callers.map(there_and_back, [prior] * 2, [scores] * 2):
            assert_near(found, expected)


def test_any_layout_serves_and_no_input_changes():
    scores, prior = noise((2, 2, 10, 12)), EllipsePrior(5)
    expected = there_and_back(prior, scores)
    assert torch.equal(scores, noise(scores.shape))
    for other in scores.to(memory_format=torch.channels_last), scores.mT.contiguous().mT:
        assert_near(there_and_back(prior, other), expected)
    assert np.shares_memory(_operator._array(scores, 1), scores.numpy())


def test_backward_can_be_repeated():
    scores = noise((1, 1, 10, 12)).requires_grad_()
    loss = EllipsePrior(9)(scores).sum()
    first, second = (torch.autograd.grad(loss, scores, retain_graph=True) for _ in range(2))
    assert_near(first, second)


def test_keeps_under_a_tenth_of_what_autograd_keeps():
    def kept(function):
        storages = {}

        def pack(tensor):
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            function(cross(2).requires_grad_())
        return sum(storages.values())

    # The backward pass needs as much again for the states between checkpoints.
    assert 0 < 2 * kept(EllipsePrior()) < kept(lambda x: eager_prior(x, 100)) / 10


def test_empty_batches_meta_tensors_and_pickles():
    prior = pickle.loads(pickle.dumps(EllipsePrior(3, ellipse_class=1)))
    assert "num_iter=3, ellipse_class=(1,)" in repr(prior)
    assert there_and_back(prior, torch.empty(0, 2, 4, 5))[1].shape == (0, 2, 4, 5)
    assert prior(torch.empty(1, 2, 4, 5, device="meta")).shape == (1, 2, 4, 5)


@pytest.mark.parametrize(("count", "classes", "training"), [(1, [0], True), (3, [0, 2], False)])
def test_opcheck(count, classes, training):
    scores = noise((2, count, 8, 9)).requires_grad_(training)
    arguments = scores, classes, 5, 1.0, 1.0, 1.0, 0.5, False, training
    torch.library.opcheck(_operator.ellipse_prior, arguments)


def test_opcheck_of_the_backward_pass():
    scores, settings = noise((2, 1, 8, 9)), ([0], 5, 1.0, 1.0, 1.0, 0.5, False)
    logits, *checkpoints = _operator.ellipse_prior(scores, *settings, True)
    arguments = logits, scores, checkpoints, *settings
    torch.library.opcheck(_operator.ellipse_prior_backward, arguments)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_computed_in_float32(dtype):
    scores, prior = noise((1, 1, 10, 12)).to(dtype), EllipsePrior(5)
    expected = there_and_back(prior, scores.float())
    with torch.autocast("cpu", dtype):
        logits, grad = there_and_back(prior, scores)
    assert (logits.dtype, grad.dtype) == (torch.float32, dtype)
    assert_near((logits, grad), (expected[0], expected[1].to(dtype)))
    assert torch.equal(prior(scores), expected[0].to(dtype))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")
def test_compiles_to_one_graph_for_any_size():
    prior = EllipsePrior(5, ellipse_class=-1)
    compiled = torch.compile(prior, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape in (2, 3, 8, 9), (4, 3, 11, 7):
        assert_near(there_and_back(compiled, noise(shape)), there_and_back(prior, noise(shape)))


def tidy_batch(items):
    return EllipsePrior(5)(torch.stack(items))


@pytest.mark.filterwarnings("ignore:.*(multi-threaded|worker processes)")
def test_runs_in_data_loader_workers(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    scores = noise((4, 1, 10, 12))
    expected = tidy_batch(list(scores))  # Starts the pool, whose threads a fork leaves behind.
    loader = torch.utils.data.DataLoader(
        scores, batch_size=2, num_workers=2, collate_fn=tidy_batch, timeout=120
    )
    assert torch.equal(torch.cat(list(loader)), expected)


def test_a_tiny_network_learns_through_the_layer():
    torch.manual_seed(0)
    axis = torch.arange(32.0)
    center, radii = 13 + 6 * torch.rand(2, 16, 1, 1, 1), 6 + 5 * torch.rand(2, 16, 1, 1, 1)
    radius = torch.hypot((axis[:, None] - center[0]) / radii[0], (axis - center[1]) / radii[1])
    masks = (radius < 1).float()
    images = masks * (axis % 8 > 1) + 0.3 * torch.randn(masks.shape)  # Bars hide a quarter.
    # Seeing one pixel at a time, the network cannot fill the bars in; the layer must.
    pointwise = torch.nn.Conv2d(1, 1, 1)
    torch.nn.init.constant_(pointwise.weight, -0.5)
    network = torch.nn.Sequential(pointwise, EllipsePrior(30))

    def held_out_dice(model):
        found = model(images[8:]).detach() > 0
        return varseg.metrics.dice(found.view(-1, 32), masks[8:].view(-1, 32))

    assert held_out_dice(network) < 0.5
    optimizer = torch.optim.Adam(network.parameters(), lr=0.2)
    for _ in range(60):
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(network(images[:8]), masks[:8]).backward()
        optimizer.step()
    assert held_out_dice(network) > max(0.9, held_out_dice(pointwise) + 0.1)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("num_iter", -1, ValueError),
        ("num_iter", 2.5, TypeError),
        ("eps", 0, ValueError),
        ("smoothing", -1, ValueError),
        ("step_size", float("nan"), ValueError),
        ("moment_floor", 1, ValueError),
        ("ellipse_class", "disc", TypeError),
        ("ellipse_class", (), TypeError),
        ("ellipse_class", None, ValueError),
        ("ellipse_class", 3, ValueError),
        ("ellipse_class", (0, 1, -1), ValueError),
    ],
)
def test_bad_settings_are_named(name, value, error):
    with pytest.raises(error, match=f"`{name}`"):
        EllipsePrior(**{name: value})(torch.zeros(1, 3, 4, 4))


@pytest.mark.parametrize(
    ("logits", "error"),
    [
        (np.zeros((1, 1, 4, 4)), TypeError),
        (torch.zeros(1, 1, 4, 4, dtype=torch.int64), TypeError),
        (torch.zeros(1, 4, 4), ValueError),
        (torch.zeros(1, 0, 4, 4), ValueError),
        (torch.zeros(1, 1, 1, 4), ValueError),
    ],
)
def test_bad_logits_are_named(logits, error):
    with pytest.raises(error, match="`logits`"):
        EllipsePrior()(logits)


def test_cuda_tensors_are_traced_and_other_devices_refused():
    with FakeTensorMode():
        assert EllipsePrior()(torch.empty(1, 1, 4, 4, device="cuda")).is_cuda
        with pytest.raises(ValueError, match=r"`logits` is on mps.*CPU and on CUDA"):
            EllipsePrior()(torch.empty(1, 1, 4, 4, device="mps"))
