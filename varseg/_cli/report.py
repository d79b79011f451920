"""The table and the web page that sum up an output folder. Both stream from its ledger."""

import base64
import os
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib import resources
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from varseg._cli.folder import Entry, OutputFolder
from varseg._cli.measuring import COLUMNS, OPTIONAL_COLUMNS
from varseg._cli.spreadsheet import Row, write_csv

MAX_PICTURE_BYTES = 40 * 2**20  # Browsers labour over more. Later cards link to their pictures.


def write(out: OutputFolder) -> tuple[str, str]:
    """Save both, and return their names."""
    folders_by_name: dict[str, list[Path]] = defaultdict(list)
    folders: dict[Path, Path] = {}
    filled, num_measured = set(), 0
    for entry in out.entries():
        folder = folders.setdefault(entry.source.parent, entry.source.parent)
        folders_by_name[entry.source.name].append(folder)
        filled |= {name for row in entry.rows for name, value in row.items() if value is not None}
        filled |= entry.files.keys()
        num_measured += entry.confidence is not None
    filled |= {"folder"} if len(folders) > 1 else set()
    columns = [name for name in COLUMNS if name in filled or name not in OPTIONAL_COLUMNS]

    def label(source: Path) -> str:
        return _label(source, folders_by_name[source.name])

    def rows() -> Iterator[Row]:
        for source, _, files, measured in out.entries():
            own = {"file": label(source), "folder": str(source.parent), "mask": files.get("mask")}
            yield from (row | own for row in measured)

    table = out.place("measurements", ".csv", lambda path: write_csv(path, columns, rows()))
    source = resources.files("varseg._cli").joinpath("report.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).stream(
        table=table,
        num_measured=num_measured,
        failures=[(label(each.source), each.rows[0]["error"]) for each in out.entries(failed=True)],
        cards=_cards(out, label),
    )
    return table, out.place(
        "report", ".html", lambda path: page.dump(str(path), "utf-8", "backslashreplace")
    )


def _label(source: Path, folders: list[Path]) -> str:
    """Its name, after as much of its path as tells apart the `folders` that have that name."""
    levels = zip(*(folder.parts for folder in folders), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return Path(*source.parts[depth:]).as_posix()


def _cards(out: OutputFolder, label: Callable[[Path], str]) -> Iterator[dict[str, Any]]:
    room = MAX_PICTURE_BYTES
    for entry in out.entries(failed=False, worst_first=True):
        overlay = out.path / entry.files["overlay"]
        picture = overlay.read_bytes() if room > 0 and overlay.is_file() else b""
        room -= len(picture)
        yield {
            "name": label(entry.source),
            "confidence": entry.confidence,
            "summary": _summary(entry),
            "picture": base64.b64encode(picture).decode(),
            "link": quote(os.fsencode(overlay.name)),
        }


def _summary(entry: Entry) -> str:
    rows: list[Any] = entry.rows
    found = [row for row in rows if row["status"] != "not_found"]
    if not found:
        return "nothing found"
    first, unit = found[0], found[0]["unit"]
    if first["frame"] is not None:
        return f"found in {len({row['frame'] for row in found})} of {rows[-1]['frame'] + 1} frames"
    if first["method"] == "instances":
        area = statistics.median(row["area"] for row in found)
        return f"{len(found)} objects, median area {_rounded(area)} {unit}²"
    ratios = "".join(f", vertical ratio {row['vertical_ratio']:.2f}" for row in found[1:])
    return (
        f"perimeter {_rounded(first['perimeter'])} {unit}, "
        f"area {_rounded(first['area'])} {unit}²{ratios}"
    )


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"
