"""What the command says on standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped]

COMPILING = "the first run ever compiles for a while"
# The library's errors name its keywords; the command's user knows them as options.
_KEYWORDS = re.compile(r"`(box|point|spacing|polarity|labels|structure|methods)`")


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        text = f"{error.strerror}: {error.filename2 or error.filename}"
    elif isinstance(error, OSError | ValueError):
        text = _KEYWORDS.sub(r"--\1", str(error)).replace("`image`", "the image")
    else:
        text = f"{type(error).__name__}: {error}"
    return " ".join(text.splitlines())


def about(file: Path, reason: str) -> str:
    return reason if file.name in reason else f"{file}: {reason}"


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Make sure that errors name the file."""
    try:
        yield
    except ValueError as error:
        raise ValueError(about(file, str(error))) from None


def say(text: str) -> None:
    """Print a line without tearing a progress bar."""
    tqdm.write(f"varseg: {' '.join(text.splitlines())}", file=sys.stderr)


def progress(unit: str, items: Iterable[Any] | None = None, **settings: Any) -> Any:
    """A progress bar, which shows only on a terminal."""
    tqdm.monitor_interval = 0  # No thread of its own, since workers are forked while it runs.
    return tqdm(items, unit=f" {unit}", miniters=1, disable=None, **settings)


def some(names: Sequence[object], most: int = 3) -> str:
    """The first few of a list that may be long."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
