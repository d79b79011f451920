"""A damaged file is refused with a clear error, before any of it can reach a kernel."""

import contextlib
import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from released import FOLDER, HEADER, USERS, pack, scene, unpacked

import varseg
from varseg._api import archive, npz

WEIGHTS = "priors.ellipses.0.profile.fine.weights"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "priors.npz"


def assert_refused(path, message):
    """With a short message that names the file, and next to no memory."""
    tracemalloc.start()
    try:
        with pytest.raises(
            ValueError, match=f"Cannot load priors from .*priors.npz: .*{message}"
        ) as e:
            varseg.load_priors(path)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
    assert len(str(e.value)) < len(str(path)) + 300


def test_every_truncation_is_refused(path):
    whole = (FOLDER / "ellipse.npz").read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        assert_refused(path, "damaged")


@pytest.mark.parametrize("kind", ["ellipse", "instances"])
def test_a_flipped_bit_is_refused_or_changes_nothing(kind, path):
    whole, rng = np.fromfile(FOLDER / f"{kind}.npz", np.uint8), np.random.default_rng(0)
    expected = pickle.dumps(varseg.load_priors(FOLDER / f"{kind}.npz"))
    for place in range(len(whole)):
        damaged = whole.copy()
        damaged[place] ^= 1 << int(rng.integers(8))
        damaged.tofile(path)
        with contextlib.suppress(ValueError):
            assert pickle.dumps(varseg.load_priors(path)) == expected


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def declared(shape):
    content = io.BytesIO()
    layout = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content, layout)
    return content.getvalue() + bytes(64)


def with_entry(path, name, content, method=zipfile.ZIP_DEFLATED, claimed_size=None):
    with zipfile.ZipFile(FOLDER / "ellipse.npz") as old, zipfile.ZipFile(path, "w") as new:
        for entry in set(old.namelist()) - {f"{name}.npy"}:
            new.writestr(entry, old.read(entry))
        new.writestr(f"{name}.npy", content, method)
        if claimed_size:
            new.getinfo(f"{name}.npy").file_size = claimed_size


@pytest.mark.parametrize(
    "content", [b"", b"text", npy(np.eye(3)), pickle.dumps({"version": 1})], ids=len
)
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    assert_refused(path, "no priors file")


def test_a_foreign_npz_is_refused(path):
    np.savez(path, weights=np.eye(3))
    assert_refused(path, "not written by")


@pytest.mark.parametrize(
    ("version", "message"),
    [(archive.VERSION + 1, "upgrade varseg"), (0, "damaged"), ("1", "damaged"), (True, "damaged")],
)
def test_other_versions_are_refused(path, version, message):
    pack(path, {"version": version, "priors": {"unheard of": 1}}, {})
    assert_refused(path, message)


@pytest.mark.parametrize(
    "text", [b"", b"\xff\xfe\xfd", b"[]", b"[" * 10**5, b'{"version": 1}'], ids=len
)
def test_a_broken_header_is_refused(path, text):
    with_entry(path, HEADER, npy(np.frombuffer(text, np.uint8)))
    assert_refused(path, "damaged")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (declared((2**40,)), "shape that it declares"),
        (declared((2**14, 2**14)), "shape that it declares"),
        (declared((2,)), "shape that it declares"),
        (declared((-4, -4)), ""),
        (declared((2,)).replace(b"}", b"("), ""),
        (npy(np.array([print])), "pickles"),
        (b"not an array", ""),
    ],
    ids=["vast", "large", "small", "negative", "unclosed", "pickle", "text"],
)
def test_a_false_array_is_refused(path, content, message):
    with_entry(path, WEIGHTS, content)
    assert_refused(path, message)


@pytest.mark.parametrize(
    ("name", "method", "claimed_size", "message"),
    [
        (WEIGHTS, zipfile.ZIP_DEFLATED, 2**40, "unpacks to over 256 MiB"),
        (WEIGHTS, zipfile.ZIP_DEFLATED, 1000, "damaged"),
        (WEIGHTS, zipfile.ZIP_BZIP2, 1000, "compression"),
        (HEADER, zipfile.ZIP_DEFLATED, None, "too large"),
    ],
)
def test_a_zip_bomb_is_not_unpacked(path, name, method, claimed_size, message):
    with_entry(path, name, npy(np.zeros(2**24, np.uint8)), method, claimed_size)
    assert_refused(path, message)


def test_an_oversized_file_is_not_read(path):
    with path.open("wb") as file:
        file.truncate(npz.MAX_BYTES + 1)
    assert_refused(path, "larger than 256 MiB")


def test_an_array_cannot_be_multiplied_by_naming_it_again(path):
    header, arrays = unpacked(FOLDER / "nested.npz")
    header["priors"]["ellipses"] += header["priors"]["ellipses"][1:]
    pack(path, header, arrays)
    assert_refused(path, "damaged")


def test_the_other_byte_order_and_layout_load_alike(path):
    header, arrays = unpacked(FOLDER / "ellipse.npz")
    pack(path, header, {name: array.astype(">f4", order="F") for name, array in arrays.items()})
    loaded = varseg.load_priors(path).ellipses[0].profile.fine.weights
    np.testing.assert_array_equal(loaded, arrays[WEIGHTS], strict=True)


def places(tree):
    """Each (container, key) in a header. One expert and one forest stand for the others."""
    for key, value in list(tree.items() if isinstance(tree, dict) else enumerate(tree)):
        if key not in ("anywhere", "in_place"):
            yield tree, key
            if isinstance(value, dict | list):
                yield from places(value[:1] if key == "forests" else value)


def wrong_arrays(array):
    yield array.astype(np.float64)
    yield array.astype(np.int8)
    yield array[None]
    yield array[:0]
    yield array.ravel()[0]
    for value in (np.nan, np.inf, 3e38) if array.dtype.kind == "f" else (-100, 100):
        spoiled = array.copy()
        spoiled.flat[0] = value
        yield spoiled


KINDS = ["ellipse", "nested", "instances", "strong"]


@pytest.mark.parametrize("kind", KINDS)
def test_wrong_types_shapes_indices_and_missing_fields_are_refused(kind, path):
    header, arrays = unpacked(FOLDER / f"{kind}.npz")

    def refused(changed):
        pack(path, header, arrays | changed)
        with pytest.raises(ValueError, match="Cannot load"):
            varseg.load_priors(path)

    for container, key in places(header["priors"]):
        value = container[key]
        for wrong in wrong_arrays(arrays[value]) if str(value) in arrays else ():
            refused({value: wrong})
        if isinstance(container, dict):
            del container[key]
            refused({})
            for container[key] in "text", float("nan"):
                refused({})
            container[key] = value


@pytest.mark.parametrize("kind", KINDS)
def test_extreme_values_are_refused_or_harmless(kind, path):
    """With NUMBA_BOUNDSCHECK=1 this also shows that no kernel reads out of bounds."""
    (header, arrays), (image, _) = unpacked(FOLDER / f"{kind}.npz"), scene(kind, 5)
    accepted = 0
    for container, key in places(header["priors"]):
        value = container[key]
        if str(value) in arrays:
            array = arrays[value]
            others = 0 * array, -array, 100 * array, array[:1], array[..., :2]
            changes = [(value, {value: other}) for other in others]
        elif isinstance(value, dict | list | str):
            continue
        else:
            changes = [(number, {}) for number in (0, -1, 1e-300, 1e-8, 90, 10**6, 1e300)]
        for container[key], changed in changes:
            pack(path, header, arrays | changed)
            try:
                priors = varseg.load_priors(path)
            except ValueError:
                continue
            accepted += 1
            for segment in USERS[kind]:
                for box in [(4, 4, 44, 44)] + [None] * (kind != "strong"):
                    assert 0 <= segment(image, priors, box=box).confidence <= 1
        container[key] = value
    assert accepted
