"""The --per-image table, as people and spreadsheets save it."""

from pathlib import Path

import pytest

from varseg._cli.prompts import Prompts, prompts_for
from varseg._cli.units import Spacing

IMAGES = [Path("/study/005.png"), Path("/study/Köln.nii.gz")]
CLEAN = "file,pixel_size_mm\n005.png,0.25\nKöln.nii.gz,1.125\n"


def read(text, encoding="utf-8", images=IMAGES, **defaults):
    Path("table.csv").write_bytes(text.encode(encoding))
    return prompts_for(images, Path("table.csv"), Prompts(**defaults))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("sep=;\nID;Pixel Size (mm)\n5;0,25\n;\nKÖLN;1,125\n", "utf-8"),
        ('Study 7\n\n Image Name , mm/px ,age\n005, "0,25" ,1\nKöln,"1,125"\n', "utf-8"),
        ("id,filename,spacing,unit\n1,C:\\study\\005.PNG,.25,mm\n2,study/Köln,1.125,mm\n", "utf-8"),
        ("name,PixelSpacing\n005,0.25 mm\nKo\u0308ln,1.125mm\n", "utf-8"),
    ],
)
def test_every_dialect_gives_the_same(text, encoding, capsys):
    spacings = [prompts.spacing for prompts in read(text, encoding)]
    assert spacings == [Spacing(0.25, 0.25, "mm"), Spacing(1.125, 1.125, "mm")]
    assert "row" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "header",
    ["min_row,min_col,max_row,max_col", "R0,C0,R1,C1", "ymin,xmin,ymax,xmax", "bbox-0,bbox-1,"
     "bbox-2,bbox-3", "Top (px),Left (px),Bottom (px),Right (px)"],
)  # fmt: skip
def test_boxes_override_the_default_where_they_are_given(header):
    first, second = read(f"file,{header}\n005,1,2,30,40.5\nKöln,,,,\n", box=[0, 0, 9, 9])
    assert (first.box, second.box) == ([1, 2, 30, 40.5], [0, 0, 9, 9])


def test_odd_spaces_and_digits():
    text = "file;r0;c0;r1;c1\nleft\xa0eye;1;\uff12;1\xa0400;1'200,5\n"
    assert read(text, images=[Path("/left eye.png")])[0].box == [1, 2, 1400, 1200.5]


def test_points_and_oblong_pixels():
    first, _ = read("file,spacing_x_µm,spacing_y_µm,point_x,point_y\n005,2,3,40,50\n")
    assert (first.spacing, first.point) == (Spacing(3, 2, "µm"), [50, 40])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "No line names"),
        ("file,pixel_size_mm\n7,1\n", "No row matches"),
        ("file,pixel_size_mm\n005,0,25\n", "Line 2: It has more cells"),
        ("file,pixel_size_mm\n005,big\n", "Line 2: 'big' is not a number"),
        ("file,pixel_size_mm\n005,-1\n", "must be positive"),
        ("file,pixel_size_mm\n005,1 um\n", "two units"),
        ("file,pixel_size_mm\n005,1\n005.png,2\n", "Line 3: An earlier line"),
        ("file,pixel_size_inch\n005,1\n", "unit of column"),
        ("file,pixel size (in)\n005,1\n", "unit of column"),
        ("file,spacing,pixel_size\n005,1,1\n", "say the same thing"),
        ("file,r0,c0,r1\n005,1,2,3\n", "max_col is missing"),
        ("file,r0,c0,r1,c1\n005,1,2,3,\n", "all of"),
        ("file;r0;c0;r1;c1\n005;1;2;3;1.200\n", "thousands or a fraction"),
        ("file,r0_mm,c0_mm,r1_mm,c1_mm\n005,1,2,3,4\n", "in pixels"),
    ],
)
def test_what_is_unclear_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_legacy_encoding_matters_only_in_the_cells_that_are_used():
    assert read("file,pixel_size_mm,note\n005,2,fötal\n", "cp1252")[0].spacing.row == 2
    for text in CLEAN, "file,pixel size (µm)\n005,2\n":
        with pytest.raises(ValueError, match="CSV UTF-8"):
            read(text, "cp1252")


def test_folders_tell_equal_names_apart():
    images = [Path("/a/x.png"), Path("/b/x.png")]
    found = read("file,spacing\nb/x.png,2\na/x,1\n", images=images)
    assert [prompts.spacing.row for prompts in found] == [1, 2]
    assert read("file,spacing\nb/x.png,2\nc/x,1\n", images=images)[0].spacing is None
    with pytest.raises(ValueError, match="could be any of"):
        read("file,spacing\nx.png,2\n", images=images)


def test_unmatched_rows_and_images_are_reported(command, scan, table):
    scan("in/a.png")
    scan("in/b.png")
    Path("sizes.csv").write_text("file,pixel_size_mm\na,0.5\ntypo,0.5\n")
    run = command("segment in --per-image sizes.csv --out out")
    assert run.status == 1
    assert "none of these images: typo" in run.err
    assert "have no row: b.png" in run.err
    assert [(row["status"], row["unit"]) for row in table()] == [
        ("converged", "mm"),
        ("failed", ""),
    ]
    assert command("segment in --per-image sizes.csv --spacing 2 --out out").status == 0
