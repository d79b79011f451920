"""The GPU gives what the CPU gives, whose kernels the other tests hold against plain oracles."""

import numpy as np
import pytest
from scipy import ndimage

import varseg
from varseg._core import contours, filters
from varseg._core.grid import Grid
from varseg._field import dual
from varseg._levelset.flow import convex, distance, smoothing
from varseg._levelset.flow.topology import Topology

SHAPES = [(4, 4), (5, 67), (33, 31), (70, 9)]


@pytest.fixture
def both(cupy):
    """Call a function on NumPy's arrays, and then on their copies on the GPU."""

    def up(value):
        return cupy.asarray(value) if isinstance(value, np.ndarray) else value

    def run(function, *arguments, **keywords):
        expected = function(*arguments, **keywords)
        return function(*map(up, arguments), **{k: up(v) for k, v in keywords.items()}), expected

    return run


def blobs(shape, seed=0):
    """A smooth field whose positive parts touch every border."""
    field = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), 1.5, axes=(-2, -1)
    )
    return ((field - field.mean()) / field.std()).astype(np.float32)


def scene(shape=(67, 93), center=(30, 50), seed=0):
    truth = varseg.Ellipse(center, (24, 15), 0.9).to_mask(shape)
    noise = np.random.default_rng(seed).normal(0, 0.1, shape)
    return (ndimage.gaussian_filter(truth * 1.0, 1) + noise).astype(np.float32), truth


def assert_close(found, expected, tolerance=1e-5):
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found.get(), expected, atol=tolerance, rtol=tolerance)


def assert_same_result(found, expected, pixels=0.02):
    assert found.status == expected.status != "not_found"
    assert found.mask.get().shape == expected.mask.shape
    assert varseg.metrics.dice(np.asarray(found), expected.mask) > 0.995
    assert found.confidence == pytest.approx(expected.confidence, abs=0.02)
    for name in "center", "semi_axes":
        wanted = getattr(expected.measurements, name)
        assert getattr(found.measurements, name) == pytest.approx(wanted, abs=pixels)
    soft = "probability" if hasattr(expected, "probability") else "level_set"
    assert_close(getattr(found, soft), getattr(expected, soft), 4 * pixels)


@pytest.mark.parametrize("shape", SHAPES)
class TestKernels:
    @pytest.mark.parametrize("constraint", ["ellipse", "star", None])
    @pytest.mark.parametrize(("planes", "classes"), [(1, (0,)), (3, (0, 2))])
    def test_dual_ascent(self, both, shape, constraint, planes, classes):
        def solve(scores):
            problem = dual.Problem(scores, constraint, classes, 1.0, 0.7, 0.9, 0.25, (1.0, 1.5))
            *_, last = dual.ascend(problem, [1, 6, 9])
            return last.u, last.q

        for found, expected in zip(*both(solve, blobs((planes, *shape))), strict=True):
            assert_close(found, expected, 2e-3)

    @pytest.mark.parametrize("step", [0.4, 1.0, 2.7])
    def test_resampling(self, both, shape, step):
        block = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
        assert_close(*both(Grid((-1.0, 0.3), (step, 1.3 * step), (7, 37)).resample, block), 1e-4)

    def test_smoothing(self, both, shape):
        assert_close(*both(filters.blur, blobs(shape), 3))

    def test_outlines(self, both, shape):
        noise = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        found, expected = both(contours.find_outlines, noise)
        for outline, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(outline, wanted, atol=1e-5)
        assert both(contours.find_outlines, -np.abs(noise)) == ([], [])

    def test_start_up_solve(self, both, shape):
        assert_close(*both(convex.relax, blobs(shape), 1 + blobs(shape, 1) ** 2, 12), 1e-4)

    def test_redistancing(self, both, shape):
        assert_close(*both(distance.redistance, blobs(shape)), 1e-4)

    def test_operator_splitting(self, both, shape):
        field = blobs(shape)
        assert_close(*both(smoothing.shorten, field, np.abs(field) < 1, blobs(shape, 1) ** 2))

    def test_tangential_diffusion(self, both, shape):
        assert_close(*both(smoothing.diffuse_tangentially, 3 * blobs(shape)), 1e-3)

    @pytest.mark.parametrize("point", [None, (2.0, 3.0)])
    def test_topology(self, both, shape, point):
        field = blobs(shape)
        assert_close(*both(Topology(1, False).impose, field > -0.3, field, point))

    @pytest.mark.parametrize(("planes", "classes"), [(1, [0]), (3, [0, 2])])
    @pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-3), (np.float64, 1e-6)])
    def test_the_layer_and_its_gradient(self, both, shape, planes, classes, dtype, tolerance):
        pytest.importorskip("torch")
        from varseg.torch._unrolled import Unrolled, checkpoint_steps

        def run(scores, grad_logits):
            solver = Unrolled(scores, classes, 5, 1.0, 0.7, 0.9, 0.25, False)
            logits, gradient = np.empty_like(scores), np.empty_like(scores)
            checkpoints = solver._new_states(len(checkpoint_steps(5)))
            solver.forward(logits, checkpoints)
            solver.backward(grad_logits, checkpoints, gradient)
            return logits, gradient

        arrays = (blobs((planes, *shape), seed).astype(dtype) for seed in (0, 1))
        for found, expected in zip(*both(run, *arrays), strict=True):
            assert_close(found, expected, tolerance * np.abs(expected).max())


def dual_segment(*arguments, **keywords):
    return varseg.ellipse_prior_segment(*arguments, method="dual", max_num_iter=20, **keywords)


def star_segment(*arguments, **keywords):
    return varseg.star_prior_segment(*arguments, max_num_iter=20, **keywords)


@pytest.fixture(scope="module")
def priors():
    examples = [scene(center=(30 + k, 48 + k), seed=k) for k in range(3)]
    return varseg.learn_priors(*zip(*examples, strict=True))


@pytest.mark.parametrize(
    "segment", [varseg.ellipse_prior_segment, dual_segment, star_segment, varseg.std_segment]
)
class TestFields:
    @pytest.mark.parametrize(
        "prompts", [{}, {"box": (5, 20, 55, 80), "spacing": (1, 1.2)}, {"point": (30, 50)}]
    )
    def test_images(self, both, segment, prompts):
        assert_same_result(*both(segment, scene()[0], **prompts))

    def test_colour_and_unknown_pixels(self, both, segment):
        image = np.dstack([scene(seed=k)[0] * gain for k, gain in enumerate([1, 0.5, -0.3])])
        image[28:31, 26:34], known = np.nan, np.arange(93) < np.full((67, 1), 85)
        assert_same_result(*both(segment, image, channel_axis=-1, mask=known))

    def test_an_object_across_the_border(self, both, segment):
        image = (100 + 100 * scene(center=(9, 60))[0]).astype(np.uint8)
        assert_same_result(*both(segment, image))

    @pytest.mark.parametrize("kind", ["logits", "mask", "classes"])
    def test_features(self, both, segment, kind):
        image, truth = scene()
        maps = {"logits": 4 * image - 2, "mask": truth, "classes": 2 * np.stack([1 - image, image])}
        assert_same_result(*both(segment, None, maps[kind], box=(2, 10, 60, 85)))

    def test_nothing_there(self, both, segment):
        found, _ = both(segment, np.ones((20, 31)))
        assert found.status == "not_found"
        assert not found.mask.get().any()
        assert not found.probability.get().any()

    def test_batches(self, both, segment):
        images = np.stack([scene(center=(30, 40 + 5 * k), seed=k)[0] for k in range(3)])
        boxes = np.array([(5, 10 + 5 * k, 55, 70 + 5 * k) for k in range(3)])
        for pair in zip(*both(segment, images, box=boxes, batch_axis=0), strict=True):
            assert_same_result(*pair)


@pytest.mark.parametrize("segment", [varseg.ellipse_prior_segment, dual_segment])
def test_learned_ellipses(both, priors, segment):
    assert_same_result(*both(segment, scene(seed=9)[0], priors))


def test_tracking(both):
    frames = np.stack([scene(center=(30, 48 + k), seed=k)[0] for k in range(3)])
    for pair in zip(*both(lambda film: list(varseg.track_ellipse(film)), frames), strict=True):
        assert_same_result(*pair)


@pytest.mark.parametrize("segment", [varseg.weak_shape_levelset, varseg.strong_shape_levelset])
class TestLevelSets:
    @pytest.mark.parametrize("prompts", [{}, {"box": (5, 20, 55, 80), "point": (30, 50)}])
    def test_images(self, both, priors, segment, prompts):
        assert_same_result(*both(segment, scene(seed=9)[0], priors, **prompts), pixels=0.05)

    def test_a_given_start(self, both, priors, segment):
        image, truth = scene(seed=9)
        start = ndimage.binary_erosion(truth, iterations=2)
        assert_same_result(*both(segment, image, priors, init_level_set=start), pixels=0.05)

    def test_nothing_there(self, both, priors, segment):
        found, _ = both(segment, np.ones((67, 93)), priors)
        assert found.status == "not_found"
        assert not found.mask.get().any()


def test_density_matching(both, priors):
    pair = both(varseg.weak_shape_levelset, scene(seed=9)[0], priors, data_term="bhattacharyya")
    assert_same_result(*pair, pixels=0.05)


@pytest.mark.parametrize("segment", [varseg.ellipse_prior_segment, dual_segment])
def test_pixels_stay_on_the_gpu(cupy, segment):
    if not hasattr(cupy.ndarray, "downloaded"):
        pytest.skip("Only the emulator counts what is downloaded.")
    logits = np.kron(4 * scene()[0] - 2, np.ones((6, 6), np.float32))
    before = cupy.ndarray.downloaded
    assert segment(None, cupy.asarray(logits)).ellipse is not None
    assert cupy.ndarray.downloaded - before < logits.nbytes / 8


@pytest.mark.parametrize(
    "call",
    [
        lambda image: varseg.ellipse_instances(image),
        lambda image: varseg.nested_ellipses(None, np.stack([-image, image, image - 1])),
        lambda image: varseg.learn_priors([image], [image > 0.5]),
        lambda image: varseg.metrics.dice(image > 0.5, image > 0.4),
        lambda image: varseg.std_segment(image.get(), mask=image > -1),
    ],
)
def test_functions_for_the_cpu_alone_say_so(cupy, call):
    with pytest.raises(TypeError, match="lies on the GPU"):
        call(cupy.asarray(scene()[0]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_layer_on_cuda_tensors(dtype):
    torch = pytest.importorskip("torch")
    pytest.importorskip("cupy")
    if not torch.cuda.is_available():
        pytest.skip("There is no GPU.")
    from varseg.torch import EllipsePrior

    outcomes = []
    for device in "cpu", "cuda":
        logits = torch.tensor(blobs((2, 2, 33, 31)).astype(dtype), device=device).requires_grad_()
        result = EllipsePrior(10)(logits)
        result.square().sum().backward()
        outcomes.append([result.detach().cpu(), logits.grad.cpu()])
    torch.testing.assert_close(*outcomes, atol=1e-2, rtol=1e-2)
