"""Any solver's result as rows of the table, outlines to draw, and a mask to save."""

import math
from typing import NamedTuple

from varseg._cli.overlay import Outlines
from varseg._cli.spreadsheet import Row
from varseg._core.ellipse import Ellipse
from varseg._core.results import EllipseResult, LevelSetResult, Measurements, Result
from varseg._core.types import Array, Pair
from varseg._field.instances.result import InstancesResult
from varseg._field.nested_result import NestedResult

COLUMNS = (
    *("file", "frame", "seconds", "object", "status", "confidence", "center_row", "center_col"),
    *("semi_major", "semi_minor", "angle_degrees", "area", "perimeter", "unit"),
    *("vertical_ratio", "horizontal_ratio", "area_ratio", "visible_area", "touches_border"),
    *("method", "mask", "folder", "error"),
)
OPTIONAL_COLUMNS = {
    *("frame", "object", "vertical_ratio", "horizontal_ratio", "area_ratio", "visible_area"),
    *("touches_border", "seconds", "mask", "folder", "error"),
}
"""Left out of a table in which no row has them."""


class Objects(NamedTuple):
    rows: list[Row]
    outlines: Outlines
    mask: Array


def objects_of(result: Result, spacing: Pair) -> Objects:
    """Measured anew from the geometry in pixels, since the solver worked in the priors' unit."""
    if isinstance(result, NestedResult):
        rows = [
            _row(level, _measured(level.ellipse, spacing))
            | {"object": depth}
            | {f"{name}_ratio": value for name, value in ratios.items()}
            for depth, (level, ratios) in enumerate(
                zip(result.levels, [{}, *result.ratios], strict=True), 1
            )
        ]
        return Objects(rows, _outlines(*result.ellipses), result.labels)
    if isinstance(result, InstancesResult):
        table, rows = result.measurements, []
        for k, ellipse in enumerate(result.ellipses):
            measured = _measured(ellipse, spacing)
            own: Row = {
                "object": k + 1,
                "confidence": float(ellipse.confidence),
                "visible_area": float(table["visible_area"][k] / table["area"][k] * measured.area),
                "touches_border": int(table["touches_border"][k]),
            }
            rows.append(_row(result, measured) | own)
        rows = rows or [_row(result, Measurements())]
        return Objects(rows, _outlines(*result.ellipses), result.labels)
    if isinstance(result, LevelSetResult):
        row = _row(result, Measurements.of_contours(result.contours, spacing))
        return Objects([row], [result.contours], result.mask)
    assert isinstance(result, EllipseResult)
    row = _row(result, _measured(result.ellipse, spacing))
    return Objects([row], _outlines(result.ellipse), result.mask)


def _measured(ellipse: Ellipse | None, spacing: Pair) -> Measurements:
    return Measurements() if ellipse is None else Measurements.of_ellipse(ellipse, spacing)


def _outlines(*ellipses: Ellipse | None) -> Outlines:
    return [[] if ellipse is None else [ellipse.outline(49)] for ellipse in ellipses]


def _row(result: Result, measured: Measurements) -> Row:
    sizes = measured.as_row()
    sizes["angle_degrees"] = math.degrees(sizes.pop("orientation"))
    return {"status": result.status, "confidence": float(result.confidence), **sizes}
