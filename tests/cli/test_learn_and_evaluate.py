"""From examples to priors, from priors to measurements, and from masks to scores."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import varseg

LEARN = "learn --images in --masks truth --out priors.npz --methods ellipse"


@pytest.fixture
def truths(scan, save):
    """Six scans, the first four outlined."""
    masks = [scan(f"in/{k}.png", k) for k in range(6)]
    for k in range(4):
        save(f"truth/{k}_MASK.tif", masks[k])
    return masks


def test_two_commands_give_millimetres(command, truths, table):
    sizes = [0.1 + k / 100 for k in range(6)]
    Path("sizes.csv").write_text(
        "\n".join(["id,pixel_size_mm", *map("{},{}".format, "012345", sizes)])
    )
    assert command(f"{LEARN} --per-image sizes.csv").status == 0
    assert command("segment in --priors priors.npz --per-image sizes.csv --out out").status == 0
    for row, truth, size in zip(table(), truths, sizes, strict=True):
        expected = varseg.Ellipse.from_mask(truth).perimeter * size
        assert (float(row["perimeter"]), row["unit"]) == (pytest.approx(expected, rel=0.02), "mm")


def test_millimetres_and_microns_mix(command, truths, table):
    Path("sizes.csv").write_text("file,spacing\n0,20um\n1,0.02mm\n2,20um\n3,0.002cm\n")
    command(f"{LEARN} --per-image sizes.csv")
    assert varseg.load_priors("priors.npz").spacing == pytest.approx((20, 20))
    confidences = []
    for spacing, size in ("--spacing 20um", 20), ("--spacing 0.02mm", 0.02), ("", 1):
        command(f"segment in/5.png --priors priors.npz {spacing} --out out")
        assert float(table()[0]["area"]) == pytest.approx(truths[5].sum() * size**2, rel=0.03)
        confidences.append(float(table()[0]["confidence"]))
    assert np.ptp(confidences) < 1e-3


def test_priors_are_replaced_only_on_request_and_then_outdate_results(command, truths):
    command(LEARN)
    command("segment in --priors priors.npz --out out")
    Path("truth/0_MASK.tif").unlink()
    assert "--overwrite" in command(LEARN).err
    assert varseg.load_priors("priors.npz").num_examples == 4
    assert "holds no priors" in command(f"{LEARN} --overwrite --out in/0.png").err
    assert command(f"{LEARN} --overwrite").status == 0
    assert "0 unchanged" in command("segment in --priors priors.npz --out out").out


def test_errors_name_the_file_and_the_option(command, truths, save):
    command(LEARN)
    for options, cause in (
        ("--method weak", "learned for ellipse"),
        ("--polarity dark", "Leave out"),
    ):
        assert cause in command(f"segment in --priors priors.npz --out out {options}").err
    save("colour.png", np.dstack([truths[0], truths[1], truths[2]]))
    assert "--channel" in command("segment colour.png --priors priors.npz --out out").err
    save("truth/2_MASK.tif", np.add(truths[2], truths[3], dtype=np.uint8))
    error = command(f"{LEARN} --overwrite").err.splitlines()[-1]
    assert error.startswith("varseg: 2.png: The mask holds several values")
    assert "--labels" in error


def test_nested_priors_give_ratios(command, save, table):
    rng = np.random.default_rng(0)
    for k in range(3):
        outer, inner = (varseg.Ellipse((48, 60 + k), (r, r)).to_mask((96, 128)) for r in (30, 15))
        save(f"in/{k}.png", 0.2 + 0.3 * outer + 0.3 * inner + rng.normal(0, 0.03, outer.shape))
        save(f"truth/{k}.png", np.add(outer, inner, dtype=np.uint8))
    command(f"{LEARN} --structure nested")
    command("segment in/0.png --priors priors.npz --out out")
    outer, inner = table()
    assert (outer["method"], outer["object"], outer["vertical_ratio"]) == ("nested", "1", "")
    assert float(inner["vertical_ratio"]) == pytest.approx(0.5, abs=0.03)


def test_instance_priors_without_a_spacing_measure_in_pixels(command, save, table):
    image, labels = varseg.synthetic.ellipse_field((128, 128), 8)
    save("in/a.png", image)
    save("truth/a.png", labels.astype(np.uint8))
    command(f"{LEARN} --structure instances --spacing 0.1um")
    command("segment in --priors priors.npz --out out")
    assert {(row["method"], row["unit"]) for row in table()} == {("instances", "px")}
    area = sum(float(row["visible_area"]) for row in table())
    assert area == pytest.approx(np.count_nonzero(labels), rel=0.1)


def test_shapes_that_are_no_ellipses_get_a_level_set(command, save, table):
    shapes = [np.roll(varseg.synthetic.cross(96), 3 * k, axis=1) for k in range(3)]
    shapes = [shape & np.roll(shape, (8, 8), (0, 1)) for shape in shapes]
    for k, shape in enumerate(shapes):
        save(f"in/{k}.png", 0.3 + 0.4 * varseg.synthetic.cluttered(shape, num_bars=0, rng=k))
        save(f"truth/{k}.png", shape)
    command(f"{LEARN} weak")
    command("segment in/0.png --priors priors.npz --spacing 2 --out out")
    assert table()[0]["method"] == "weak"
    assert float(table()[0]["area"]) == pytest.approx(4 * shapes[0].sum(), rel=0.05)


def test_a_stack_teaches_by_its_outlined_slices(command):
    images, masks = zip(*(varseg.synthetic.ellipse_image(rng=k) for k in range(5)), strict=True)
    tifffile.imwrite("a.tif", np.stack(images))
    tifffile.imwrite("a_mask.tif", np.stack(masks) * np.uint8([0, 1, 0, 1, 0])[:, None, None])
    assert "from 2 example" in command(f"{LEARN} --images . --masks .").out


def test_evaluate_scores_a_folder_of_results(command, truths, table):
    command("segment in --out out")
    run = command("evaluate --predicted out --truth truth --out scores.csv")
    assert "2 left out, with no true mask" in run.err
    scores = [float(row["dice"]) for row in table("scores.csv")]
    assert min(scores) > 0.98
    assert run.out.splitlines()[-1].split()[:4] == ["mean", "of", "4", f"{np.mean(scores):.3f}"]
    assert "new file" in command("evaluate --predicted out --truth truth --out scores.csv").err


def test_evaluate_knows_labels_distances_and_bad_files(command, save, table):
    truth = np.zeros((40, 40), np.uint8)
    truth[5:15, 5:15], truth[25:35, 25:35] = 1, 2
    found = truth.copy()
    found[25:35, 25:32] = 0
    for name, mask in ("a", found), ("b", found[:30]):
        save(f"found/{name}.png", mask)
        save(f"truth/{name}.png", truth)
    run = command("evaluate --predicted found --truth truth --spacing 2um --out scores.csv")
    assert run.status == 1
    assert "b.png" in run.err
    (row,) = table("scores.csv")
    assert float(row["dice"]) == pytest.approx(260 / 330)
    assert (row["instance_f1"], row["hausdorff"], row["unit"]) == ("0.5", "14.0", "µm")
    command("evaluate --predicted found --truth truth --labels 1 --out one.csv")
    assert float(table("one.csv")[0]["dice"]) == 1
    command("evaluate --predicted found --truth truth --labels 1 --predicted-labels 1 2 --out 2")
    assert float(table("2")[0]["dice"]) == pytest.approx(200 / 230)
