"""Video, through PyAV itself, since imageio does not pass on how a phone was held."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av

from varseg.io._picture import Format, Geometry
from varseg.io._source import FileFault, Frame, Source, check_size

ORIENTATIONS = {90: 8, 180: 3, 270: 6}  # From degrees anticlockwise to EXIF's codes.
OPENING_FRAMES = 250  # As far apart as encoders put key frames.
GLIMPSES = 32


@contextmanager
def open_source(path: Path, format: Format) -> Iterator[Source]:
    # FFmpeg would take a relative name with a colon for an address.
    with av.open(str(path.absolute()), metadata_errors="ignore") as container:
        if not container.streams.video:
            raise FileFault("has no video in it.")
        stream = container.streams.video[0]
        check_size(stream.width * stream.height)
        decoded = _decoded(container, stream)
        if (first := next(decoded, None)) is None:
            raise FileFault("is truncated or damaged: it has no frames.")
        is_rgb = len(first.format.components) > 2 or first.format.has_palette
        is_deep = first.format.components[0].bits > 8
        layout = (("gray", "gray16le"), ("rgb24", "rgb48le"))[is_rgb][is_deep]
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        count = stream.frames or round((container.duration or 0) / av.time_base * rate)

        def converted(frames: Iterable[Any]) -> Iterator[Frame]:
            for frame in frames:
                yield Frame(frame.to_ndarray(format=layout, width=first.width, height=first.height))

        opening = chain([first], islice(decoded, OPENING_FRAMES))
        yield Source(
            Geometry(
                format=format,
                frame_interval=1 / rate if rate else None,
                stack_axes={"T": count},
                orientation=ORIENTATIONS.get(first.rotation % 360, 1),
            ),
            converted(chain([first], decoded)),
            frame_size=first.width * first.height * (3 if is_rgb else 1),
            count=count,
            is_rgb=is_rgb,
            glimpses=converted(chain(opening, _key_frames(container, stream))),
        )


def _key_frames(container: Any, stream: Any) -> Iterator[Any]:
    for step in range(1, GLIMPSES + 1) if container.duration else ():
        container.seek((container.start_time or 0) + container.duration * step // (GLIMPSES + 1))
        yield from islice(container.decode(stream), 1)


def _decoded(container: Any, stream: Any) -> Iterator[Any]:
    """FFmpeg ends quietly where a file was cut, so the end is held against the header."""
    packets, end = 0, 0.0
    for packet in container.demux():
        if packet.dts is not None or packet.pts is not None:
            time = max(packet.dts or 0, packet.pts or 0) + (packet.duration or 0)
            end = max(end, float(time * packet.time_base))
        if packet.stream is stream:
            packets += packet.size > 0
            yield from packet.decode()
    rate = float(stream.average_rate or 0)
    promised = stream.frames / rate if stream.frames and rate else (container.duration or 0) / 1e6
    is_all_there = 0 < stream.frames <= packets
    if not is_all_there and rate and end < promised - 2 / rate:
        raise FileFault(f"is truncated: it ends after {end:.2f} of {promised:.2f} seconds.")
