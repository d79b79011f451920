"""The demo, the plots and the examples, run as a user would."""

import doctest
import runpy
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import matplotlib.pyplot as plt
import numpy as np
import pytest

import varseg
from varseg._cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
NEEDS_A_DOWNLOAD = {"sam_ellipse"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def test_the_demo(capsys):
    main(["demo"])
    assert capsys.readouterr().out.count("converged") == 4
    assert iio.imread("varseg-demo.png").std() > 10
    with pytest.raises(SystemExit):
        main(["demo", "--out", "missing/demo.png"])
    assert "does not exist" in capsys.readouterr().err


@pytest.mark.parametrize("name", sorted({p.stem for p in EXAMPLES.glob("*.py")} - NEEDS_A_DOWNLOAD))
def test_each_example_saves_a_figure(name, tmp_path):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert list(tmp_path.glob("*.png"))


def test_the_overlay_draws_in_image_coordinates():
    image, truth = varseg.synthetic.ellipse_image((80, 120))
    result = varseg.ellipse_prior_segment(image)
    ax = varseg.plot.overlay(image, result, truth=truth, title="$cost^$")
    ax.figure.savefig("overlay.png")
    for collection in ax.collections:
        (xy,) = collection.get_segments()
        assert result.ellipse.to_skimage().residuals(xy[::9, ::-1]).max() < 1
    with pytest.raises(ValueError, match="`result` has shape"):
        varseg.plot.overlay(image.T, result)


def test_densities():
    masks = [varseg.synthetic.silhouette(rng=seed) for seed in range(2)]
    priors = varseg.learn_priors(map(varseg.synthetic.cluttered, masks), masks, methods="weak")
    inside, outside = varseg.plot.densities(priors).axes[0].lines
    assert np.argmax(inside.get_ydata()) > np.argmax(outside.get_ydata())


def test_importing_loads_nothing_heavy():
    code = "import sys, varseg; print({'numba', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_five_minute_start():
    outcome = doctest.testfile(str(EXAMPLES.parent / "docs/start.md"), module_relative=False)
    assert outcome.attempted > 10
    assert outcome.failed == 0
