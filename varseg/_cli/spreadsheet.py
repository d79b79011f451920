"""CSV files as spreadsheets save and open them."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

Row = dict[str, str | float | None]
Line = tuple[int, list[str]]

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be a thousand, or about one.
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '](?=\d{3}\b)")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")


class Sheet:
    """The first line that `is_header` accepts, and the numbered lines below it that hold text."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        data = path.read_bytes()
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise ValueError("This is a workbook. Save it as CSV UTF-8.")
        text = data.decode(json.detect_encoding(data), "replace")
        for delimiter in ",;\t|":
            lines = _lines(text, delimiter)
            first = next((k for k, (_, cells) in enumerate(lines) if is_header(cells)), None)
            if first is not None:
                break
        else:
            raise ValueError(f"No line names {wanted}.")
        self.header = lines[first][1]
        self.lines = [line for line in lines[first + 1 :] if line[1] != self.header]
        cells = (cell for _, cells in self.lines for cell in cells if not _GROUPED.fullmatch(cell))
        marks = {match[1] for match in map(_DECIMAL.fullmatch, cells) if match}
        self._decimal_marks = marks or ({"."} if delimiter == "," else set())

    def number(self, cell: str) -> float:
        if _GROUPED.fullmatch(cell) and self._decimal_marks != {cell[-4]}:
            raise ValueError(
                f"{cell} could be thousands or a fraction. Write {cell[:-4]}{cell[-3:]} for the "
                f"one, or {cell}0 for the other."
            )
        try:
            return float(_GROUPING_SPACE.sub("", cell).replace(",", "."))
        except ValueError:
            raise ValueError(f"{cell!r} is not a number.") from None


def _lines(text: str, delimiter: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [_plain(cell) for cell in cells]) for cells in reader]
    except csv.Error:  # With the wrong delimiter, one quote can swallow the file.
        return []
    return [line for line in lines if any(line[1])]


def _plain(cell: str) -> str:
    """Without full-width digits, no-break spaces and the like."""
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Excel needs the BOM to read UTF-8, and where it splits at semicolons, the quotes."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        file.write(",".join(columns) + "\r\n")
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # Or a spreadsheet would run it as a formula.
    return value
