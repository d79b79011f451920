"""Nothing in the output folder is lost, and a run carries on from the last."""

import os
import shutil
import sys
from pathlib import Path

import imageio.v3 as iio
import pytest

from varseg._cli import folder
from varseg.metrics import dice


def contents(name):
    return {path: path.read_bytes() for path in Path(name).iterdir() if path.is_file()}


def test_equal_stems_keep_their_own_results_in_any_later_order(command, scan, table):
    names = "a/x.png", "a/x.tif", "b/x.png", "c/X.png"
    truths = [scan(name, seed) for seed, name in enumerate(names)]
    command("segment a b c --out out")
    rows = table()
    assert [row["file"] for row in rows] == ["a/x.png", "x.tif", "b/x.png", "X.png"]
    assert len({row["mask"].lower() for row in rows}) == 4
    command("segment c b a --polarity bright --out out")
    assert [row["mask"] for row in table()] == [row["mask"] for row in rows]
    for row, truth in zip(rows, truths, strict=True):
        assert dice(iio.imread(f"out/{row['mask']}"), truth) > 0.98


def test_the_users_files_stay(command, scan, table):
    scan("x.png")
    Path("out").mkdir()
    for name in "x_mask.png", "x_overlay.jpg", "measurements.csv", "report.html":
        Path("out", name).write_text("mine")
    before = contents("out")
    for options in "", "--polarity bright":
        assert "measurements-2.csv" in command(f"segment x.png --out out {options}").out
    assert before.items() <= contents("out").items()
    assert len(contents("out")) == 8
    assert table("out/measurements-2.csv")[0]["mask"] == "x_mask-2.png"


def test_a_corrected_mask_stays(command, scan, save, table):
    truth = scan("x.png")
    command("segment x.png --out out")
    save("out/x_mask.png", truth[::-1])
    assert "1 unchanged" in command("segment x.png --out out").out
    run = command("segment x.png --polarity bright --out out")
    assert dice(iio.imread("out/x_mask.png"), truth[::-1]) == 1
    assert table()[0]["mask"] == "x_mask-2.png"
    assert "x_mask-2.png" in run.err


def test_results_among_the_inputs_are_not_fed_back(command, scan, table):
    scan("in/x.png")
    scan("in/x_mask.png", 1)
    before = contents("in")
    for _ in range(2):
        command("segment in --out in")
        assert [row["file"] for row in table("in/measurements.csv")] == ["x.png", "x_mask.png"]
    assert before.items() <= contents("in").items()
    scan("other/y.png")
    command("segment other --out other/first")
    command("segment other other/first --out out")
    assert [row["file"] for row in table()] == ["y.png"]


def test_only_what_changed_is_redone(command, scan, table):
    for k in range(3):
        scan(f"in/{k}.bmp", k)
    command("segment in --out out")
    assert "3 unchanged" in command("segment in --out out").out
    before = Path("in/0.bmp").stat()
    truth = scan("in/0.bmp", 7)  # Of the same size, and now of the same age.
    os.utime("in/0.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("out/1_mask.png").unlink()
    assert "1 unchanged" in command("segment in --out out").out
    assert float(table()[0]["area"]) == pytest.approx(truth.sum(), rel=0.02)
    assert Path("out/1_mask.png").exists()
    for option in "--spacing 2", "--spacing 2um", "--channel 0", "--box 0 0 96 128":
        assert "0 unchanged" in command(f"segment in --out out {option}").out


def test_later_runs_add_to_the_table_even_after_a_move(command, scan, table):
    scan("study/a.png")
    scan("study/b.png")
    command("segment study/a.png --out study/out")
    shutil.move("study", "moved")
    command("segment moved/b.png --out moved/out")
    assert [row["file"] for row in table("moved/out/measurements.csv")] == ["a.png", "b.png"]
    Path("moved/b.png").unlink()
    command("segment moved/a.png moved/b.png --out moved/out")
    assert [row["status"] for row in table("moved/out/measurements.csv")] == ["converged"] * 2


@pytest.mark.parametrize("step", range(4))
def test_an_interruption_at_any_rename_leaves_no_wrong_result(command, scan, monkeypatch, step):
    scan("x.png")
    command("segment x.png --out out")
    expected, replace, steps = contents("out"), Path.replace, iter(range(9))

    def interrupted(source, target):
        replace(source, target)
        if next(steps) == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted)
        assert command("segment x.png --box 0 0 30 30 --out out").status == 130
    command("segment x.png --out out")
    assert contents("out") == expected


def test_a_second_run_at_once_is_refused(command, scan):
    scan("x.png")
    with folder.opened(Path("out")):
        assert "Another varseg" in command("segment x.png --out out").err
    assert command("segment x.png --out out").status == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
def test_awkward_names(command, scan, table):
    names = "=1+1.png", "@a;=b.png", 'é "胎",\n.png', "é" * 125 + ".png", os.fsdecode(b"\xe9.png")
    for name in names:
        scan(f"in/{name}")
    assert command("segment in --out out").status == 0
    files = {row["file"] for row in table()}
    assert files == {"'=1+1.png", "'@a;=b.png", *names[2:4], "\\udce9.png"}
    assert {row["mask"][0] for row in table()}.isdisjoint("=@")
    assert Path("out/measurements.csv").read_bytes().startswith(b"\xef\xbb\xbf")
