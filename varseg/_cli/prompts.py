"""What the user says about each image, on the command line or in a --per-image table."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from varseg import io
from varseg._cli import columns
from varseg._cli.columns import Column
from varseg._cli.messages import say, some
from varseg._cli.spreadsheet import Sheet
from varseg._cli.units import Spacing, checked_spacing, named_unit, split_unit

_BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}


class Prompts(NamedTuple):
    box: Sequence[float] | None = None
    point: Sequence[float] | None = None
    spacing: Spacing | None = None
    needs_spacing: bool = False
    """A table gives other images their pixel size, so pixels would pass for millimetres."""

    def spacing_of(self, picture: io.Picture) -> Spacing | None:
        own_unit = named_unit(picture.unit) if picture.unit else "mm"
        if self.spacing:
            return self.spacing._replace(unit=self.spacing.unit or own_unit)
        if picture.spacing:
            return Spacing(*picture.spacing, own_unit)
        if self.needs_spacing:
            raise ValueError("Neither the --per-image table nor the file gives its pixel size.")
        return None


def prompts_for(images: Sequence[Path], table: Path | None, default: Prompts) -> list[Prompts]:
    """One for each image. A row of the table overrides the default, cell by cell."""
    if table is None:
        return [default] * len(images)
    try:
        sheet = Sheet(
            table,
            columns.is_header,
            "a 'file' column and either pixel_size_mm, or min_row, min_col, max_row and max_col",
        )
        found = columns.read_header(sheet.header)
        rows, strays = _matched_rows(sheet, found, images)
    except ValueError as error:
        raise ValueError(f"{table}: {error}") from None
    say(f"{table}: using the columns {', '.join(column.title for column in found.values())}.")
    if strays:
        say(f"{table}: {len(strays)} row(s) match none of these images: {some(strays)}.")
    if bare := [image.name for image in images if image not in rows]:
        say(f"{table}: {len(bare)} image(s) have no row: {some(bare)}.")
    default = default._replace(needs_spacing=any("spacing" in row for row in rows.values()))
    return [default._replace(**rows.get(image, {})) for image in images]


def _matched_rows(
    sheet: Sheet, found: dict[str, Column], images: Sequence[Path]
) -> tuple[dict[Path, dict[str, Any]], list[str]]:
    """Each image's values, and the names that match no image."""
    index = _ImageIndex(images)
    rows: dict[Path, dict[str, Any]] = {}
    strays = []
    for number, cells in sheet.lines:
        try:
            if any(cells[len(sheet.header) :]):
                raise ValueError("It has more cells than the header. Is a decimal comma unquoted?")
            padded = cells + [""] * len(sheet.header)
            named = {meaning: padded[column.place] for meaning, column in found.items()}
            image = index.find(named["file"])
            if image is None:
                strays.append(named["file"] or f"(blank, on line {number})")
                continue
            values = _values(sheet, found, named)
            if rows.setdefault(image, values) != values:
                raise ValueError(f"An earlier line gives other values for {image.name}.")
        except ValueError as error:
            raise ValueError(f"Line {number}: {error}") from None
    if not rows:
        listed = f"It names {some(strays)}; " if strays else "It has none; "
        raise ValueError(f"No row matches an image. {listed}the first image is {images[0].name}.")
    return rows, strays


def _values(sheet: Sheet, found: dict[str, Column], cells: dict[str, str]) -> dict[str, Any]:
    def filled(group: Sequence[str]) -> list[str]:
        given = [name for name in group if cells.get(name, "").casefold() not in _BLANK]
        if 0 < len(given) < len(group):
            raise ValueError(f"Fill in all of {', '.join(group)}, or none.")
        return given

    values: dict[str, Any] = {}
    for name, group in ("box", columns.BOX), ("point", columns.POINT):
        if given := filled(group):
            values[name] = [sheet.number(cells[column]) for column in given]
            if not all(map(math.isfinite, values[name])):
                raise ValueError(f"The {name} is not finite.")
    if given := filled(["pixel_size"]) or filled(columns.SIZES):
        numbers, in_cells = zip(*(split_unit(cells[column]) for column in given), strict=True)
        units = set(filter(None, [*in_cells, *(found[column].unit for column in given)]))
        if filled(["unit"]):
            units.add(named_unit(cells["unit"]))
        if len(units) > 1:
            raise ValueError(f"The pixel size has two units, {' and '.join(sorted(units))}.")
        sizes = list(map(sheet.number, numbers))
        values["spacing"] = checked_spacing(sizes, next(iter(units), None))
    return values


class _ImageIndex:
    """Finds an image by its name or the end of its path, with or without the extension."""

    def __init__(self, images: Sequence[Path]) -> None:
        self._by_key: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            for key in {_loose(image.name), _loose(io.stem(image))}:
                self._by_key[key].append(image)

    def find(self, text: str) -> Path | None:
        if "\N{REPLACEMENT CHARACTER}" in text:
            raise ValueError(f"{text!r} is not Unicode. Save the table as CSV UTF-8.")
        *folders, name = text.replace("\\", "/").split("/")
        found = self._by_key.get(_loose(name)) or self._by_key.get(_loose(name.removeprefix("'")))
        if not found:
            return None

        def likeness(image: Path) -> tuple[int, bool]:
            pairs = zip(folders[::-1], image.parent.parts[::-1], strict=False)
            return sum(a == b for a, b in pairs), name in (image.name, io.stem(image))

        best = max(map(likeness, found))
        if folders and not best[0] and len(found) > 1:  # A namesake in some other folder.
            return None
        if len(found := [image for image in found if likeness(image) == best]) > 1:
            raise ValueError(f"{text!r} could be any of {some(found)}. Give more of its path.")
        return found[0]


def _loose(name: str) -> str:
    """Without what gets lost on the way: case, kinds of space, and a number's leading zeros."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return name.lstrip("0") or "0" if name.isdecimal() else name
