import av
import numpy as np
import pytest

from varseg._core import checks
from varseg.io import read_frames, read_image

CODECS = [("a.mp4", "libx264"), ("a.avi", "mpeg4"), ("a.mkv", "ffv1"), ("a.webm", "libvpx")]


def film(count, tint=(1, 1, 1)):
    """A bright square that moves to the right."""
    frames = np.full((count, 48, 64, 3), 40, np.uint8)
    for index, frame in enumerate(frames):
        frame[8:24, index % 48 :][:, :16] = np.multiply(200, tint)
    return frames


def saved(path, frames, codec, layout="rgb24", stored="yuv420p", rotation=0, sound=0):
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=25, width=64, height=48, pix_fmt=stored)
        audio = container.add_stream("aac", rate=8000, layout="mono") if sound else None
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=layout)))
        container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode())
    return path


@pytest.mark.parametrize(("name", "codec"), CODECS)
@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.6, 0.4)], ids=["grey", "colour"])
def test_video(tmp_path, name, codec, tint):
    frames = film(10, tint)
    picture = read_image(saved(tmp_path / name, frames, codec))
    expected = frames[..., 0] if tint == (1, 1, 1) else frames
    assert picture.pixels.shape == expected.shape
    assert np.abs(picture.pixels - expected.astype(float)).mean() < 4
    assert (picture.is_stack, picture.frame_interval, picture.stack_axes) == (True, 0.04, {"T": 10})
    np.testing.assert_array_equal([f.pixels for f in read_frames(picture.path)], picture.pixels)


def test_colour_after_a_long_grey_opening_is_kept(tmp_path):
    frames = np.concatenate([film(300), film(60, (1, 0, 0))])
    assert next(read_frames(saved(tmp_path / "a.avi", frames, "mpeg4"))).channel_axis == -1


def test_16_bits_are_kept(tmp_path):
    frames = np.random.default_rng(0).integers(0, 4096, (3, 48, 64), dtype=np.uint16)
    path = saved(tmp_path / "a.mkv", frames, "ffv1", "gray16le", "gray16le")
    np.testing.assert_array_equal(read_image(path).pixels, frames)


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_phones_video_is_upright(tmp_path, degrees):
    if not hasattr(av.VideoStream, "set_display_rotation"):
        pytest.skip("This PyAV cannot write a rotation.")
    path = saved(tmp_path / "a.mp4", film(3), "libx264", rotation=degrees)
    expected = np.rot90(film(1)[0, ..., 0], degrees // 90)
    np.testing.assert_array_equal(next(read_frames(path)).pixels > 120, expected > 120)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_that_outlasts_the_pictures_is_no_fault(tmp_path, name):
    assert len(read_image(saved(tmp_path / name, film(10), "libx264", sound=2)).pixels) == 10


@pytest.mark.parametrize(("name", "codec"), CODECS)
def test_a_cut_video_gives_its_first_frames_and_then_an_error(tmp_path, name, codec):
    path = saved(tmp_path / name, film(200, (1, 0, 0)), codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    frames = read_frames(path)
    assert next(frames).shape == (48, 64)
    with pytest.raises(ValueError, match=rf"{name} .*truncated"):
        list(frames)


def test_a_video_over_the_limit_is_still_read_by_frames(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.mkv", film(10), "ffv1")
    monkeypatch.setattr(checks, "MAX_PIXELS", 20_000)
    with pytest.raises(ValueError, match="a frame at a time"):
        read_image(path)
    assert len(list(read_frames(path))) == 10
