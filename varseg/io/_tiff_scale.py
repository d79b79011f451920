"""The scale of a TIFF, as OME, ImageJ and the plain resolution tags record it."""

import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import RESUNIT

from varseg._core.types import Array
from varseg.io._picture import Geometry
from varseg.io._source import SOFTWARE, as_stored, calibration, length

TAG_UNITS = {RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "µm"}
SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "µs": 1e-6, "min": 60.0, "h": 3600.0}
PRINT_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 400, 600, 1200, 2400, 4800)
DEFAULT_DPI = (72, 96, 150, 300, 600)
ORIENTATION_TAG = 274


def read_scale(file: Any, page: Any) -> dict[str, Any]:
    """The fields of a `Geometry` that give sizes and times."""
    if file.is_ome:
        pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        tags: dict[str, Any] = {} if pixels is None else pixels.attrib
        sizes = [float(tags.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ"]
        units = [tags.get(f"PhysicalSize{axis}Unit", "µm") for axis in "XYZ"]
        interval, time_unit = tags.get("TimeIncrement", 0), tags.get("TimeIncrementUnit", "s")
    else:
        tags = file.imagej_metadata or {}
        named = tags.get("unit", TAG_UNITS.get(page.resolutionunit))
        sizes = [_pixel_size(page, "X"), _pixel_size(page, "Y"), tags.get("spacing", 0)]
        units = [named, tags.get("yunit", named), tags.get("zunit", named)]
        interval, time_unit = tags.get("finterval", 0), tags.get("tunit", "s")
    if _is_for_print(sizes[0], units[0]):
        sizes[0] = 0
    spacing, unit = calibration(sizes[1], sizes[0], units[0], row_unit=units[1])
    return {
        "spacing": spacing,
        "unit": unit,
        "slice_spacing": length(sizes[2], units[2], unit),
        "frame_interval": float(interval) * SECONDS.get(time_unit, 0) or None,
    }


def _pixel_size(page: Any, axis: str) -> float:
    pixels, units = page.tags.valueof(f"{axis}Resolution", (0, 0))
    return float(units / pixels) if pixels else 0.0


def _is_for_print(size: float, unit: str | None) -> bool:
    """Whether a pixel size is a placeholder, or dots per inch in metric dress."""
    dpi = 25.4 / (length(size, unit, "mm") or math.inf)
    if unit != "cm":  # Converters carry a default resolution over, to the last digit.
        return any(math.isclose(dpi, usual, rel_tol=1e-5) for usual in DEFAULT_DPI)
    per_cm = round(dpi / 2.54, 4)
    # Multiples of 127 dpi are round metric sizes too, such as 0.1 mm.
    is_whole_dpi = dpi < 1000 and abs(dpi - round(dpi)) < 0.015 and round(dpi) % 127 != 0
    is_rounded_dpi = any(
        abs(per_cm - usual / 2.54) < 0.06 or per_cm in (usual // 2.54, round(usual / 2.54))
        for usual in PRINT_DPI
    )
    return is_whole_dpi or is_rounded_dpi or per_cm in (1, 72, 96)


def write_tiff(path: Path, labels: Array, like: Geometry) -> None:
    """As ImageJ saves it, or as OME where the source is, or where ImageJ has no such type."""
    # Viewers disagree on the orientation tag, so a TIFF's mask is stored the way that it is.
    orientation = like.orientation if like.format in ("tiff", "ome-tiff") else 1
    planes = labels.reshape(-1, *labels.shape[-2:])
    if orientation != 1:
        planes = np.stack([as_stored(plane, orientation) for plane in planes])
    axes = "".join(like.stack_axes) + "YX"
    is_ome = like.format == "ome-tiff" or ".ome." in path.name.lower() or labels.itemsize > 2
    metadata = {"TimeIncrement" if is_ome else "finterval": like.frame_interval, "axes": axes}
    resolution = None
    if like.spacing and like.unit:
        row, col = like.spacing[::-1] if orientation > 4 else like.spacing
        if is_ome:
            for axis, size in zip("XYZ", (col, row, like.slice_spacing), strict=True):
                if size:
                    metadata[f"PhysicalSize{axis}"] = size
                    metadata[f"PhysicalSize{axis}Unit"] = like.unit
        else:
            resolution = (1 / col, 1 / row)
            metadata |= {"unit": like.unit.replace("µm", "micron"), "spacing": like.slice_spacing}
    tifffile.imwrite(
        path,
        planes.reshape(*like.stack_axes.values(), *planes.shape[1:]),
        ome=is_ome,
        imagej=not is_ome,
        metadata={key: value for key, value in metadata.items() if value},
        resolution=resolution,
        photometric="minisblack",
        compression="zlib",
        software=SOFTWARE,
        extratags=[(ORIENTATION_TAG, "H", 1, orientation, False)],
    )
