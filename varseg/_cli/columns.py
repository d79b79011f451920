"""What the columns of a --per-image table mean, under the names that people give them."""

import re
from typing import NamedTuple

from varseg._cli.units import is_unit, named_unit

BOX = "min_row", "min_col", "max_row", "max_col"
POINT = "point_row", "point_col"
SIZES = "pixel_height", "pixel_width"
NAMES = "path", "file", "image", "name", "id"
"""Any of these can name the image. If there are several, the first does."""

_SIZE = "((pixel|px|voxel)(size|spacing)|spacing|perp(ixel|x)$)"
_PATTERNS = {
    "path": "(file|image)?path",
    "file": "(image)?file(name)?",
    "image": "(image|img|scan)(name|id)?",
    "name": "name",
    "id": "id",
    "pixel_size": f"{_SIZE}(perpixel|pixel|px)?",
    "pixel_height": f"pixelheight|{_SIZE}(row|y)|(row|y){_SIZE}",
    "pixel_width": f"pixelwidth|{_SIZE}(col|column|x)|(col|column|x){_SIZE}",
    "unit": "(spacing|pixel)?units?",
    "min_row": "(b?box)?(minrow|rowmin|r0|top|ymin|miny|y0)|bbox0",
    "min_col": "(b?box)?(mincol|colmin|c0|left|xmin|minx|x0)|bbox1",
    "max_row": "(b?box)?(maxrow|rowmax|r1|bottom|ymax|maxy|y1)|bbox2",
    "max_col": "(b?box)?(maxcol|colmax|c1|right|xmax|maxx|x1)|bbox3",
    "point_row": "point(row|y)",
    "point_col": "point(col|x)",
}


class Column(NamedTuple):
    place: int
    title: str
    unit: str | None


def is_header(cells: list[str]) -> bool:
    meanings = {_meaning(cell) for cell in cells}
    has_values = meanings - {*NAMES, "unit", None} or any(map(_starts_like_a_size, cells))
    return bool(meanings & set(NAMES) and has_values)


def read_header(cells: list[str]) -> dict[str, Column]:
    """The columns by meaning. The one that names the image is "file"."""
    found: dict[str, Column] = {}
    for place, title in enumerate(cells):
        meaning = _meaning(title)
        if meaning is None:
            if _starts_like_a_size(title):
                raise ValueError(
                    f"The unit of column {title!r} is unclear. Call it pixel_size_mm or "
                    "pixel_size_um, and save the table as CSV UTF-8."
                )
            continue
        if meaning in found:
            raise ValueError(f"Columns {found[meaning].title!r} and {title!r} say the same thing.")
        unit = next((named_unit(word) for word in _words(title) if is_unit(word)), None)
        if unit and meaning in BOX + POINT:
            raise ValueError(f"Column {title!r} must be in pixels.")
        found[meaning] = Column(place, title, unit)
    for group in BOX, POINT, SIZES:
        if 0 < len(missing := [name for name in group if name not in found]) < len(group):
            raise ValueError(
                f"Columns {', '.join(group)} go together, but {missing[0]} is missing."
            )
    if "pixel_size" in found and SIZES[0] in found:
        raise ValueError("Give either one pixel size, or a height and a width.")
    names = [found.pop(name) for name in NAMES if name in found]
    return {"file": names[0]} | found


def _starts_like_a_size(title: str) -> bool:
    return bool(re.match(_SIZE, "".join(_words(title))))


def _meaning(title: str) -> str | None:
    words = _words(title.replace("/", " per "))
    if words[-2:-1] == ["in"]:  # As in "size in mm"; a last "in" would be inches.
        del words[-2]
    words = [word for word in words if not is_unit(word)]
    if words[1:] and words[-1] in ("px", "pixels") and words[-2] != "per":
        words.pop()
    key = "".join(words)
    return next((name for name, form in _PATTERNS.items() if re.fullmatch(form, key)), None)


def _words(title: str) -> list[str]:
    """An undecodable byte stays in its word, so that a lost µ does not turn µm into metres."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", title)
    return re.findall(r"(?:[^\W_]|[?\ufffd])+", spaced.casefold())
