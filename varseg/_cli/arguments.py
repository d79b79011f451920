"""The options of every subcommand, with their help."""

import argparse
import textwrap
from pathlib import Path
from typing import Any, NoReturn

import varseg
from varseg._cli.units import checked_spacing, split_unit

_LEARN = "varseg learn --images scans --masks outlines --per-image sizes.csv --out head.npz"
_SEGMENT = "varseg segment scans --priors head.npz --per-image sizes.csv --out results"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class _ReadSpacing(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, words: Any, option: Any = None) -> None:
        try:
            numbers, units = zip(*map(split_unit, _with_units_joined(words)), strict=True)
            if len(named := set(units) - {None}) > 1:
                raise ValueError("Give both sizes in one unit.")
            spacing = checked_spacing(list(map(float, numbers)), next(iter(named), None))
        except ValueError:
            parser.error(
                f"--spacing takes one or two positive sizes in mm, um, nm, cm or m, such as 0.2mm "
                f"or 0.5 0.4 um, not {' '.join(words)!r}"
            )
        namespace.spacing = spacing


def _with_units_joined(words: list[str]) -> list[str]:
    return [*words[:-2], "".join(words[-2:])] if words[-1].isalpha() else words


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser("varseg", **_described(str(varseg.__doc__), _LEARN, _SEGMENT))
    parser.add_argument("--version", action="version", version=varseg.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, *examples: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, **_described(summary, *examples))

    segment = command(
        "segment",
        "Outline and measure the objects in files or folders.",
        "varseg segment eye.png --box 40 60 200 260 --spacing 0.02mm --out results",
        "varseg segment plate --method instances --channel 0 --out nuclei",
        _SEGMENT,
    )
    _add_batch(segment)
    segment.add_argument(
        "--method",
        choices=("ellipse", "instances", "nested", "weak", "strong"),
        help="default: the one that suits the priors, or else ellipse",
    )
    _add_learn(
        command(
            "learn",
            "Learn priors from about five outlined images.",
            _LEARN,
            "varseg learn --images fundus --masks outlines --structure nested --out cup.npz",
        )
    )
    track = command(
        "track",
        "Follow one ellipse through each video or stack.",
        "varseg track eye.mp4 --polarity dark --out pupil",
        "varseg track heart.nii.gz --point 110 130 --masks --out ventricle",
    )
    _add_batch(track)
    track.add_argument("--masks", action="store_true", help="also save every frame's mask")
    _add_evaluate(
        command(
            "evaluate",
            "Score masks against true ones.",
            "varseg evaluate --predicted results --truth outlines --out scores.csv",
        )
    )
    demo = command("demo", "Run both methods on built-in images.", "varseg demo")
    demo.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        default=Path("varseg-demo.png"),
        help="where to save the figure (default: %(default)s)",
    )
    return parser


def _described(summary: str, *examples: str) -> dict[str, Any]:
    return {
        "description": summary,
        "epilog": "examples:\n" + textwrap.indent("\n".join(examples), "  "),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }


def _add_batch(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="files or folders")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
    add("--priors", type=Path, metavar="FILE", help="from varseg learn")
    corners = "R0", "C0", "R1", "C1"
    add("--box", nargs=4, type=float, metavar=corners, help="top, left, bottom, right, in pixels")
    add("--point", nargs=2, type=float, metavar=("ROW", "COL"), help="a pixel in the object")
    add(
        "--polarity",
        choices=("auto", "bright", "dark", "ring"),
        default="auto",
        help="how the object differs from its surround (default: auto)",
    )
    _add_channel(command)
    _add_spacing(command)
    where = command.add_mutually_exclusive_group().add_argument
    where("--jobs", type=_count, metavar="N", help="how many cores to use (default: all)")
    where("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same files")


def _add_learn(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--images", required=True, nargs="+", type=Path, metavar="DIR", help="folders or files")
    add("--masks", required=True, nargs="+", type=Path, metavar="DIR", help="named as the images")
    add("--out", required=True, type=Path, metavar="FILE", help="where to save the priors")
    add("--overwrite", action="store_true", help="replace older priors at --out")
    add("--labels", nargs="+", type=int, metavar="N", help="the mask values that form the object")
    add(
        "--structure",
        choices=("single", "nested", "instances"),
        help="what several values in one mask mean",
    )
    methods = "ellipse", "weak", "strong"
    add(
        "--methods",
        nargs="+",
        choices=methods,
        default=methods,
        help="default: all; strong keeps reduced copies of the images in the priors",
    )
    _add_channel(command)
    _add_spacing(command)


def _add_evaluate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--predicted", required=True, type=Path, metavar="DIR", help="the masks to score")
    add("--truth", required=True, type=Path, metavar="DIR", help="true masks of the same names")
    add("--labels", nargs="+", type=int, metavar="N", help="the true values that form the object")
    add(
        "--predicted-labels",
        nargs="+",
        type=int,
        metavar="N",
        help="the predicted ones (default: --labels, where a prediction holds several values)",
    )
    add("--out", type=Path, metavar="FILE", help="also save the scores, as a new CSV file")
    _add_spacing(command)


def _add_channel(command: argparse.ArgumentParser) -> None:
    command.add_argument("--channel", type=int, metavar="N", help="use only this one; 0 is first")


def _add_spacing(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--spacing",
        nargs="+",
        action=_ReadSpacing,
        metavar="SIZE",
        help="pixel size, or height and width, such as 0.2mm or 0.5 0.4 um (default: each "
        "file's own); a bare number is in the file's unit, or else in mm",
    )
    command.add_argument(
        "--per-image",
        type=Path,
        metavar="CSV",
        help="a table with a 'file' column and any of: pixel_size_mm; min_row, min_col, max_row, "
        "max_col; point_row, point_col",
    )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text!r}")
    return int(text)
