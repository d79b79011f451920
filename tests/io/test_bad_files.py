import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from varseg.io import read_frames, read_image, read_mask

STACK = np.random.default_rng(0).integers(0, 256, (5, 24, 32), dtype=np.uint8)
FIRST, *REST = map(Image.fromarray, STACK)
WRITERS = {
    "a.png": FIRST.save,
    "a.jpg": FIRST.save,
    "a.bmp": FIRST.save,
    "a.gif": lambda path: FIRST.save(path, save_all=True, append_images=REST),
    "pages.tif": lambda path: FIRST.save(path, save_all=True, append_images=REST),
    "shaped.tif": lambda path: tifffile.imwrite(path, STACK),
    "lzw.tif": lambda path: tifffile.imwrite(path, STACK, compression="lzw", metadata=None),
    "jpeg.tif": lambda path: tifffile.imwrite(path, STACK[0], compression="jpeg"),
    "imagej.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True),
    "a.ome.tif": lambda path: tifffile.imwrite(path, STACK, metadata={"axes": "ZYX"}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_never_read_as_something_else(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    data, whole = path.read_bytes(), read_image(path).pixels
    messages = []
    for size in range(1, len(data), 37):
        path.write_bytes(data[:size])
        try:
            np.testing.assert_array_equal(read_image(path).pixels, whole, err_msg=f"{size} bytes")
        except ValueError as error:
            messages.append(str(error))
    assert messages
    assert all(message.startswith(f"{path} ") and "\n" not in message for message in messages)


@pytest.mark.parametrize("read", [read_image, read_mask, lambda path: list(read_frames(path))])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.mp4", "a.txt"])
def test_not_an_image(tmp_path, read, name):
    path = tmp_path / name
    with pytest.raises(FileNotFoundError, match=name):
        read(path)
    path.touch()
    with pytest.raises(ValueError, match=f"{name} is empty"):
        read(path)
    path.write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match=f"{name} is (not an image|.* unsupported video)"):
        read(path)


@pytest.mark.parametrize(("library", "suffix"), [("pydicom", ".dcm"), ("nibabel", ".nii")])
def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch, library, suffix):
    monkeypatch.setitem(sys.modules, library, None)
    for module in ("varseg.io._dicom", "varseg.io._nifti"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    (tmp_path / f"a{suffix}").write_bytes(bytes(400))
    with pytest.raises(ValueError, match=rf'a\{suffix} .*pip install "varseg\[medical\]"'):
        read_image(tmp_path / f"a{suffix}")


def test_a_png_loads_no_other_formats_library(tmp_path):
    FIRST.save(tmp_path / "a.png")
    script = "import sys, varseg.io; varseg.io.read_image(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.png"], text=True)
    assert not {"av", "nibabel", "numba", "pydicom", "scipy", "tifffile"} & set(loaded.split())
