"""Pixel sizes and their units."""

import math
import re
from typing import NamedTuple

_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "µm": 1e-3, "nm": 1e-6}
_SPELLINGS = {
    "m": "m|met(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "µm": "[u\N{GREEK SMALL LETTER MU}]m|microns?|micromet(er|re)s?",
    "nm": "nm|nanomet(er|re)s?",
}


class Spacing(NamedTuple):
    """A pixel's size down the rows and along the columns."""

    row: float
    col: float
    unit: str | None

    def to(self, unit: str) -> tuple[float, float]:
        factor = _MILLIMETRES[self.unit or "mm"] / _MILLIMETRES[unit]
        return self.row * factor, self.col * factor

    def like(self, learned: tuple[float, float]) -> tuple[float, float]:
        """In the unit of priors that were learned at this pixel size.

        Priors do not name their unit. But m, mm, µm and nm lie a thousandfold apart, and pixel
        sizes that one model can serve do not, so the unit that brings the two closest is theirs.
        """
        row, col = self.to("mm")
        factor = 1000.0 ** round(math.log(learned[0] / row, 1000))
        return row * factor, col * factor


def is_unit(text: str) -> bool:
    return any(re.fullmatch(spelling, text.casefold()) for spelling in _SPELLINGS.values())


def named_unit(text: str) -> str:
    for unit, spelling in _SPELLINGS.items():
        if re.fullmatch(spelling, text.strip().casefold()):
            return unit
    raise ValueError(f"{text!r} is no known unit. Use mm, um, nm, cm or m.")


def checked_spacing(sizes: list[float], unit: str | None) -> Spacing:
    if not (1 <= len(sizes) <= 2 and all(0 < size < math.inf for size in sizes)):
        raise ValueError("A pixel size must be positive and finite.")
    return Spacing(sizes[0], sizes[-1], unit)


def split_unit(text: str) -> tuple[str, str | None]:
    """'0.2 mm' as '0.2' and 'mm'."""
    match = re.fullmatch(r"(.*[\d.])\s*([^\W\d]+)", text.strip())
    return (match[1], named_unit(match[2])) if match else (text, None)
