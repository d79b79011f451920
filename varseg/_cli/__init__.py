"""The `varseg` command. Each subcommand is the `run` of the module that bears its name."""

import atexit
import gc
import importlib
import os
from collections.abc import Sequence

from varseg._cli.arguments import build_parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = build_parser()
    options = parser.parse_args(arguments)
    if arguments is None:
        _tune_process()
    # The rest is imported late, so that --help answers at once.
    from varseg._cli.messages import one_line

    try:
        importlib.import_module(f"varseg._cli.{options.command}").run(options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"varseg: {one_line(error)}\n")
    except KeyboardInterrupt:
        parser.exit(130, "varseg: Interrupted. Run the same command again to carry on.\n")


def _tune_process() -> None:
    """For when the command has the process to itself."""
    # The solvers' matrices are tiny, and idle BLAS threads would spin on other jobs' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba makes many lasting objects. Searching them for garbage slows the start and the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once it has freed a large block, glibc reuses image-sized ones instead of mapping them anew.
    bytes(2**24)
