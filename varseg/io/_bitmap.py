"""PNG, JPEG, GIF, BMP, WebP and Netpbm, which imageio reads with Pillow."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import imageio.v3 as iio
from PIL import Image, PngImagePlugin

from varseg._core.types import Array
from varseg.io._picture import Format, Geometry
from varseg.io._source import SOFTWARE, FileFault, Frame, Source, check_size

PNG_DEPTH = slice(24, 26)  # The header's bit depth and colour type.
DEEP_RGB, DEEP_GREY_ALPHA, DEEP_RGBA = b"\x10\x02", b"\x10\x04", b"\x10\x06"

_pillow_limit = threading.Lock()


@contextmanager
def open_source(path: Path, format: Format) -> Iterator[Source]:
    with path.open("rb") as stream:
        depth = stream.read(PNG_DEPTH.stop)[PNG_DEPTH] if format == "png" else None
        is_deep = depth in (DEEP_RGB, DEEP_GREY_ALPHA, DEEP_RGBA)
        stream.seek(0)
        with _open_any_size(stream) as file:
            rows, cols, *samples = file.properties(index=0).shape
            frame_size = rows * cols * (3 if samples >= [3] else 1)
            check_size(frame_size)  # Now, since a PNG is decoded in search of its EXIF.
            # A JPEG's further pictures are previews and depth maps.
            count = 1 if format == "jpeg" else file.properties(index=...).n_images
            tags = file.metadata(index=0, exclude_applied=False)
            mode = _mode(tags, count)
            interval = tags.get("duration", 0) / 1000 if count > 1 else None
            yield Source(
                Geometry(
                    format=format,
                    orientation=tags.get("Orientation", 1),
                    frame_interval=interval or None,
                    stack_axes={"T": count} if count > 1 else {},
                ),
                _deep_frames(path) if is_deep else _frames(file, count, tags["mode"], mode),
                frame_size,
                count,
                is_rgb=mode.startswith("RGB") and depth != DEEP_GREY_ALPHA,
                is_lossy=format == "jpeg",
                is_own_mask=tags.get("Software") == SOFTWARE,
            )


def _open_any_size(stream: BinaryIO) -> Any:
    """Pillow's own limit, far below ours, is a global that it consults on opening."""
    with _pillow_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return iio.imopen(stream, "r", plugin="pillow")
        except OSError as error:
            raise FileFault("is truncated or damaged: its header cannot be read.") from error
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _mode(tags: dict[str, Any], count: int) -> str:
    """The Pillow mode that holds what a viewer shows, with "A" last if there is alpha."""
    stored: str = tags["mode"]
    if stored.startswith(("I", "F")):
        return stored
    is_grey = stored in ("1", "L", "LA") and count == 1  # Later frames may bring colour.
    has_alpha = stored.endswith("A") or "transparency" in tags
    return ("L" if is_grey else "RGB") + ("A" if has_alpha else "")


def _frames(file: Any, count: int, stored: str, mode: str) -> Iterator[Frame]:
    for index in range(count):
        values = file.read(index=index, mode=None if mode == stored and count == 1 else mode)
        indices = file.read(index=0, mode="P") if stored == "P" and count == 1 else None
        yield Frame(*_split_alpha(values, mode.endswith("A")), indices)


def _deep_frames(path: Path) -> Iterator[Frame]:
    """Pillow would keep only the upper 8 bits of these."""
    import imagecodecs

    values = imagecodecs.png_decode(path.read_bytes())
    yield Frame(*_split_alpha(values, values.shape[2] in (2, 4)))


def _split_alpha(values: Array, has_alpha: bool) -> tuple[Array, Array | None]:
    return (values[..., :-1], values[..., -1]) if has_alpha else (values, None)


def write_png(path: Path, labels: Array) -> None:
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", SOFTWARE)
    Image.fromarray(labels).save(path, "PNG", pnginfo=text, compress_type=zlib.Z_RLE)
