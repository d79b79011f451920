"""The same call gives the same bits, from anywhere."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from solver_table import BOX, LARGE, SOLVERS, bits, priors_for, solvers

import varseg


def solved(name):
    solver = SOLVERS[name]
    steps = {"max_num_iter": 20} if solver.has("iterates") else {}
    return bits(solver(solver.picture(*LARGE), **steps))


def learned(method):
    return pickle.dumps(priors_for.__wrapped__(method, "single", "bright", count=1))


def from_everywhere(call, argument, num_threads):
    answers = [call(argument)]
    with ThreadPoolExecutor(num_threads) as pool:
        answers += pool.map(call, [argument] * num_threads)
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as children:
            answers.append(children.apply_async(call, [argument]).get(300))
    return answers


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", SOLVERS)
def test_threads_and_forks_give_the_same_bits(name):
    first, *others = from_everywhere(solved, name, 8)
    assert all(other == first for other in others)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("method", "num_threads"), [("ellipse", 8), ("weak", 2)])
def test_learning_from_threads_and_forks_gives_the_same_bits(method, num_threads):
    first, *others = from_everywhere(learned, method, num_threads)
    assert all(other == first for other in others)


@solvers(without=["film"])
def test_a_batch_matches_single_calls(solver):
    images = np.dstack([solver.picture(), solver.picture()[::-1]])
    boxes = [BOX, (96 - BOX[2], BOX[1], 96 - BOX[0], BOX[3])]
    results = solver(images[None], batch_axis=-1, channel_axis=0, box=boxes, spacing=(1, 1))
    assert [*map(bits, results)] == [bits(solver(images[..., k], box=boxes[k])) for k in (0, 1)]
    assert "batch_axis" in inspect.signature(solver.function).parameters
    with pytest.raises(ValueError, match="3 entries for a batch of 2"):
        solver(images, batch_axis=-1, box=[BOX] * 3)


@solvers()
def test_results_pickle_and_convert_to_their_mask(solver):
    result = solver(solver.picture())
    copy = pickle.loads(pickle.dumps(result))
    assert bits(copy) == bits(result)
    np.testing.assert_array_equal(np.asarray(copy), result.mask)


@solvers("priors")
def test_priors_can_be_sent_to_other_processes(solver):
    copy = pickle.loads(pickle.dumps(solver.priors()))
    assert isinstance(copy, varseg.Priors)
    assert bits(solver.function(solver.picture(), copy)) == bits(solver(solver.picture()))
