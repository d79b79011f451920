"""The `varseg` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import varseg


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("varseg", description=varseg.__doc__)
    parser.add_argument("--version", action="version", version=varseg.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="run both methods on built-in images")
    demo.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        default=Path("varseg-demo.png"),
        help="where to save the figure (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    if not options.out.parent.is_dir():
        parser.error(f"the folder of --out does not exist: {options.out.parent}")

    from varseg import _demo  # Imported late, so that --help answers at once.

    print("The first run compiles the kernels; later runs reuse them.", flush=True)
    try:
        _demo.run(options.out)
    except (OSError, ValueError) as error:
        parser.exit(1, f"varseg: {error}\n")
