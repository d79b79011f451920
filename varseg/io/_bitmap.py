"""PNG, JPEG, GIF, BMP and the other formats that imageio reads with Pillow."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import imageio.v3 as iio
import numpy as np
from PIL import Image, PngImagePlugin

from varseg._core.types import Array
from varseg.io._picture import Format, Geometry
from varseg.io._source import SOFTWARE, FileFault, Frame, Source, check_size

PNG_DEPTH = 24  # The offset of the bit depth, which the colour type follows.
DEEP_COLOUR = (b"\x10\x02", b"\x10\x04", b"\x10\x06")  # 16-bit RGB, grey with alpha, and RGBA.

_pillow_limit = threading.Lock()


@contextmanager
def open_source(path: Path, format: Format) -> Iterator[Source]:
    with path.open("rb") as stream:
        is_deep = format == "png" and stream.read(PNG_DEPTH + 2)[PNG_DEPTH:] in DEEP_COLOUR
        stream.seek(0)
        with _open_any_size(stream) as file:
            # A JPEG's further pictures are previews and depth maps.
            shape = file.properties(index=0).shape
            count = 1 if format == "jpeg" else file.properties(index=...).n_images
            is_rgb = shape[2:] >= (3,)
            frame_size = shape[0] * shape[1] * (3 if is_rgb else 1)
            check_size(frame_size)  # Now, since a PNG is decoded in search of its EXIF.
            tags = file.metadata(index=0, exclude_applied=False)
            interval = tags.get("duration", 0) / 1000 if count > 1 else None
            yield Source(
                Geometry(
                    format=format,
                    orientation=tags.get("Orientation", 1),
                    frame_interval=interval or None,
                    stack_axes={"T": count} if count > 1 else {},
                ),
                _deep_frames(path) if is_deep else _frames(file, count, tags),
                frame_size,
                count,
                is_rgb=True,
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
            raise FileFault("is not an image, or its header is damaged.") from error
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _frames(file: Any, count: int, tags: dict[str, Any]) -> Iterator[Frame]:
    stored = tags["mode"]
    is_grey = stored in ("1", "L", "LA") and count == 1
    has_alpha = stored.endswith("A") or "transparency" in tags
    if stored.startswith(("I", "F")):
        mode, has_alpha = None, False
    else:
        mode = ("L" if is_grey else "RGB") + ("A" if has_alpha else "")
    for index in range(count):
        values = file.read(index=index, mode=None if mode == stored != "P" and count == 1 else mode)
        indices = file.read(index=0, mode="P") if stored == "P" and count == 1 else None
        yield Frame(*_split_alpha(values, has_alpha), indices)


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
    data = iio.imwrite(
        "<bytes>", np.ascontiguousarray(labels), plugin="pillow", extension=".png", pnginfo=text
    )
    path.write_bytes(data)
