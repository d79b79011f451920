"""What `varseg segment` and `varseg track` measure, and how they refuse bad input."""

import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile

import varseg
from varseg._cli import overlay
from varseg.metrics import dice


def test_a_folder_gives_masks_overlays_and_a_table(command, scan, table):
    truths = [scan(f"in/{k}.png", k) for k in range(3)]
    assert command("segment in --out out").status == 0
    for k, (row, truth) in enumerate(zip(table(), truths, strict=True)):
        assert (row["file"], row["status"], row["unit"]) == (f"{k}.png", "converged", "px")
        assert dice(iio.imread(f"out/{row['mask']}"), truth) > 0.98
        expected = varseg.ellipse_prior_segment(iio.imread(f"in/{k}.png")).measurements
        assert float(row["perimeter"]) == pytest.approx(expected.perimeter)
        assert float(row["angle_degrees"]) == pytest.approx(np.degrees(expected.orientation))
        assert iio.imread(f"out/{k}_overlay.jpg").shape == (192, 256, 3)


@pytest.mark.parametrize(
    ("spacing", "pixel_area", "unit"),
    [
        ("0.5", 0.25, "mm"),
        ("0.5um", 0.25, "µm"),
        ("0.5 0.4 µm", 0.2, "µm"),
        ("2nm 3nm", 6, "nm"),
        ("1e-1 microns", 0.01, "µm"),
    ],
)
def test_spacing_takes_a_unit(command, scan, table, spacing, pixel_area, unit):
    truth = scan("a.png")
    command(f"segment a.png --spacing {spacing} --out out")
    (row,) = table()
    assert row["unit"] == unit
    assert float(row["area"]) == pytest.approx(truth.sum() * pixel_area, rel=0.03)


def test_box_point_polarity_and_channel_choose_the_object(command, save, table):
    left, right = (varseg.Ellipse((40, col), (18, 14)).to_mask((80, 160)) for col in (40, 120))
    noise = np.random.default_rng(0).normal(0, 0.02, left.shape)
    save("two.png", 0.5 + 0.3 * left - 0.3 * right + noise)
    save("rgb.png", np.dstack([left, right, noise > 1]) * 0.5 + noise[..., None] + 0.2)
    for options, col in {
        "two.png --box 10 90 70 150": 120,
        "two.png --point 40 40": 40,
        "two.png --polarity dark": 120,
        "two.png --polarity bright": 40,
        "rgb.png --channel 0": 40,
        "rgb.png --channel 1": 120,
        "rgb.png --channel 1 --method instances --point 40 120": 120,
    }.items():
        command(f"segment {options} --out out")
        (row,) = (row for row in table() if options.startswith(row["file"]))
        assert float(row["center_col"]) == pytest.approx(col, abs=1), options


def test_instances_get_a_row_each(command, save, table):
    image, truth = varseg.synthetic.ellipse_field((128, 128), 8)
    save("cells.png", image)
    command("segment cells.png --method instances --spacing 2um --out out")
    labels = iio.imread("out/cells_mask.png")
    assert varseg.metrics.instance_f1(labels, truth) > 0.8
    areas = {int(row["object"]): float(row["visible_area"]) for row in table()}
    assert areas == pytest.approx(dict(enumerate(4 * np.bincount(labels.ravel())[1:], 1)))


def test_a_stack_goes_slice_by_slice_in_its_own_unit(command, table):
    images, truths = zip(*(varseg.synthetic.ellipse_image(rng=k) for k in range(5)), strict=True)
    tags = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um", "axes": "ZYX"}}
    tifffile.imwrite("stack.tif", np.stack(images), **tags)
    command("segment stack.tif --out out")
    assert [(row["frame"], row["unit"]) for row in table()] == [(f"{k}", "µm") for k in range(5)]
    areas = [float(row["area"]) for row in table()]
    assert areas == pytest.approx([truth.sum() / 4 for truth in truths], rel=0.02)
    assert min(map(dice, varseg.io.read_mask("out/stack_mask.tif"), truths)) > 0.98


@pytest.mark.parametrize("masks", ["", "--masks"])
def test_track_writes_a_row_per_frame(command, table, masks):
    frames, pupils, _ = zip(*varseg.synthetic.eye_film(40, (120, 160)), strict=True)
    tifffile.imwrite("eye.tif", np.stack(frames))
    assert command(f"track eye.tif --out out {masks}").status == 0
    rows = table()
    assert [int(row["frame"]) for row in rows] == list(range(40))
    assert (rows[30]["status"], rows[30]["area"]) == ("not_found", "")
    assert float(rows[39]["center_col"]) == pytest.approx(pupils[39].center[1], abs=1)
    assert Path("out/eye_mask.tif").exists() == bool(masks)


def test_bad_files_are_reported_and_the_rest_carry_on(command, scan, table):
    scan("in/good.png")
    Path("in/cut.png").write_bytes(Path("in/good.png").read_bytes()[:500])
    run = command("segment in missing.png --out out")
    assert run.status == 1
    assert [("cut.png" in line, "missing.png" in line) for line in run.err.splitlines()] == [
        (True, False),
        (False, True),
    ]
    statuses = {row["file"]: row["status"] for row in table()}
    assert statuses == {"cut.png": "failed", "good.png": "converged", "missing.png": "failed"}
    Path("in/cut.png").unlink()
    assert command("segment in --out out").status == 0
    assert [row["file"] for row in table()] == ["good.png"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("segment a.png --out a.png", "must be a folder"),
        ("segment empty --out out", "no images"),
        ("segment a.png --out out --method weak", "needs --priors"),
        ("segment a.png --out out --priors a.png", "no priors file"),
        ("segment a.png --out out --method instances --polarity ring", "bright or dark"),
        ("segment a.png --out out --box 9 9 1 1", "inverted"),
        ("segment a.png --out out --point 900 9", "--point"),
        ("segment a.png --out out --channel 2", "--channel is 2"),
        ("segment a.png --out out --spacing 2 furlongs", "--spacing takes"),
        ("segment a.png --out out --spacing 1mm 1um", "--spacing takes"),
        ("segment a.png --out out --spacing 0", "--spacing takes"),
        ("segment a.png --out out --jobs 0", "1 or more"),
        ("track a.png --out out", "no video or stack"),
    ],
)
def test_errors_take_one_line(command, scan, line, cause):
    scan("a.png")
    Path("empty").mkdir()
    run = command(line)
    (message,) = run.err.splitlines()
    assert run.status
    assert cause in message


@pytest.mark.parametrize("name", ["segment", "learn", "track", "evaluate", "demo"])
def test_help_has_examples_and_loads_nothing_heavy(name):
    arguments = [sys.executable, "-X", "importtime", "-m", "varseg", name, "--help"]
    run = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert f"examples:\n  varseg {name}" in run.stdout
    assert "numpy" not in run.stderr


@pytest.mark.parametrize(
    ("shape", "spacing"), [((60, 80), (1, 1)), ((1001, 1503), (1, 1)), ((200, 400), (2, 1))]
)
def test_the_overlay_lies_on_the_object(shape, spacing):
    ellipse = varseg.Ellipse((0.6 * shape[0], 0.7 * shape[1]), (shape[0] / 4, shape[0] / 5), 1)
    pixels = 1000 + 500 * varseg.synthetic.render(ellipse, shape)
    plain, drawn = (
        np.asarray(overlay.draw(pixels, outlines, spacing, 512))
        for outlines in ([], [[ellipse.outline()]])
    )
    line = np.argwhere((drawn == (255, 230, 0)).all(axis=-1))
    shown = np.argwhere(plain[..., 0] > 127)
    assert line.mean(axis=0) == pytest.approx(shown.mean(axis=0), abs=0.6)
    assert np.ptp(line, axis=0) == pytest.approx(np.ptp(shown, axis=0), abs=2)
    height, width = np.multiply(shape, spacing)
    assert plain.shape[0] / plain.shape[1] == pytest.approx(height / width, rel=0.01)
