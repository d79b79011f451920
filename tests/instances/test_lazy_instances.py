"""`ellipse_instances` on Dask and Zarr arrays."""

import os
import pickle
import signal
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import varseg
from varseg import Ellipse, ellipse_instances
from varseg.synthetic import ellipse_field

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
zarr = pytest.importorskip("zarr")
tiles = pytest.importorskip("varseg._field.instances.tiled.tiles")

IMAGE, TRUTH = ellipse_field((520, 641), 420, radius=7, rng=1)
ROWS, COLS = np.indices(IMAGE.shape)
NOISE = np.random.default_rng(0).normal(0, 0.05, IMAGE.shape)
LOGITS = np.where(TRUTH > 0, 3, -3) + 20 * NOISE
COLOUR = IMAGE[..., None] * (0.2, -0.5, 0.9) + 0.001 * COLS[..., None]
KNOWN = ~((ROWS > 100) & (ROWS < 330) & (COLS > 200) & (COLS < 440))


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 160)  # The last column of tiles is one pixel wide.


def lazy(array, chunks=200):
    return da.from_array(array, chunks) if isinstance(array, np.ndarray) else array


def unreadable(shape, dtype=float):
    def fail(block):
        raise AssertionError("The array was read.")

    return da.zeros(shape, dtype=dtype).map_blocks(fail, meta=np.zeros((0,) * len(shape), dtype))


def assert_same_objects(found, expected):
    """Returns the expected label of each label found. Rounding may move a pixel of an outline."""
    labels, count = np.asarray(found.labels), len(expected.ellipses)
    assert len(found.ellipses) == count
    names = np.zeros(count + 1, int)
    for label in range(1, count + 1):
        names[label] = np.bincount(expected.labels[labels == label]).argmax()
    assert_array_equal(np.sort(names), np.arange(count + 1))
    assert np.mean(names[labels] != expected.labels) < 1e-4
    ours, theirs = found.table, expected.table[names[1:] - 1]
    assert_array_equal(ours["touches_border"], theirs["touches_border"])
    for column in ("center_row", "center_col", "semi_major", "visible_area", "confidence"):
        assert np.isclose(ours[column], theirs[column], atol=0.01).sum() >= 0.98 * count
    return names[1:]


@pytest.mark.parametrize(
    "options",
    [
        {"image": IMAGE},
        {"image": (1000 - 900 * IMAGE + ROWS).astype(np.uint16)},
        {"image": 3 * IMAGE.astype(float) + 1e9},
        {"image": ellipse_field((700, 900), 60, radius=22)[0]},
        {"image": np.where(COLS < 250, IMAGE, NOISE)},
        {"image": np.where(COLS < 400, IMAGE, 0)},
        {"image": np.where(KNOWN, IMAGE, np.nan)},
        {"image": np.ma.masked_array(np.where(KNOWN, IMAGE, 9), ~KNOWN)},
        {"image": np.where(KNOWN, IMAGE, 9), "mask": KNOWN},
        {"image": COLOUR, "channel_axis": -1},
        {"image": np.moveaxis(COLOUR, -1, 0), "channel_axis": 0},
        {"image": IMAGE, "spacing": (0.5, 0.8)},
        {"image": IMAGE, "box": (33, 150, 600, 577)},
        {"image": IMAGE, "polarity": "bright", "radius": 9, "min_area": 120, "max_area": 200},
        {"image": IMAGE[:5, :400]},
        {"image": None, "features": LOGITS, "mask": KNOWN},
        {"image": None, "features": np.where(COLS < 200, np.inf * LOGITS, LOGITS)},
        {"image": IMAGE, "features": (TRUTH > 0) & (COLS < 200)},
        {"image": None, "features": 1 + ((TRUTH > 0) & (COLS < 200))},
        {"image": None, "features": np.where(COLS < 200, 1.0 * (TRUTH > 0), 0.3 * (COLS % 9 < 5))},
        {"image": None, "features": np.stack([-LOGITS, LOGITS, 0 * LOGITS]), "ellipse_class": 1},
    ],
    ids=lambda options: "+".join(options),
)
def test_the_objects_are_those_found_in_memory(options):
    expected = ellipse_instances(**options)
    assert expected.ellipses
    found = ellipse_instances(**{name: lazy(value) for name, value in options.items()})
    assert_same_objects(found, expected)


def test_the_parts_of_a_result_agree():
    found = pickle.loads(pickle.dumps(ellipse_instances(lazy(IMAGE))))
    assert isinstance(found.labels, da.Array)
    assert isinstance(found.mask, da.Array)
    labels = found.labels.compute()
    assert_array_equal(np.bincount(labels.ravel())[1:], found.table["visible_area"])
    assert_array_equal(np.asarray(found), labels > 0)
    for label, ellipse in enumerate(found.ellipses, 1):
        assert ellipse.to_mask(labels.shape)[labels == label].mean() > 0.6
    assert len(np.intersect1d(labels[159], labels[160])) > 10


def test_chunks_and_containers_change_nothing(tmp_path):
    stored = zarr.create_array(tmp_path / "image.zarr", data=IMAGE, chunks=(100, 77))
    first = ellipse_instances(stored)
    for image in (lazy(IMAGE, -1), lazy(IMAGE, (37, 641)), da.from_zarr(stored)):
        other = ellipse_instances(image)
        assert other.ellipses == first.ellipses
        assert_array_equal(other.labels, first.labels)
    first.labels.to_zarr(tmp_path / "labels.zarr")
    assert_array_equal(zarr.open_array(tmp_path / "labels.zarr")[:], first.labels)


def test_points_keep_their_order():
    points = np.random.default_rng(0).uniform(20, 500, (300, 2))
    options = {"points": points, "box": (10, 15, 510, 600)}
    found = ellipse_instances(lazy(IMAGE), **options)
    names = assert_same_objects(found, ellipse_instances(IMAGE, **options))
    assert names.tolist() == list(range(1, len(names) + 1))
    assert ellipse_instances(lazy(IMAGE), points=[]).status == "not_found"


@pytest.mark.parametrize("learned_spacing", [None, 2.0])
def test_priors(learned_spacing):
    image, truth = ellipse_field((100, 100), 15, radius=7)
    priors = varseg.learn_priors([image], [truth], structure="instances", spacing=learned_spacing)
    options = {"features": priors, "spacing": 2.0, "min_area": 500}
    assert_same_objects(
        ellipse_instances(lazy(IMAGE), **options), ellipse_instances(IMAGE, **options)
    )


@pytest.mark.parametrize("image", [NOISE, 0 * NOISE, np.nan * NOISE, ROWS + COLS])
def test_empty_images(image):
    found = ellipse_instances(lazy(image))
    assert (found.status, len(found.table)) == ("not_found", 0)
    assert not found.labels.any().compute()


def test_an_object_longer_than_any_tile_counts_once():
    rod = Ellipse((260, 320), (300, 9), np.pi / 2).to_mask(IMAGE.shape)
    options = {"features": rod, "radius": 9}
    whole = ellipse_instances(None, **options)
    found = ellipse_instances(None, **options | {"features": lazy(rod)})
    assert found.table["visible_area"].tolist() == whole.table["visible_area"].tolist()
    assert len(found.ellipses) == 1


def test_there_is_no_limit_on_size():
    image = da.pad(lazy(IMAGE, -1), ((0, 33_000), (33_000, 0)))
    assert image.size > 2**30
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "SIDE", 1024)
        found = ellipse_instances(image, box=(0, 33_000, 520, 33_641))
    assert found.labels.shape == image.shape
    assert_array_equal(found.mask[:520, 33_000:], ellipse_instances(lazy(IMAGE)).mask)


@pytest.mark.parametrize("container", ["dask", "zarr"])
def test_memory_does_not_grow_with_the_image(container, tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 512)
    monkeypatch.setattr(tiles, "CPU_COUNT", 1)
    chunk = ellipse_field((512, 512), 30, radius=7)[0].astype(float)
    peaks = []
    with dask.config.set(scheduler="synchronous"):
        ellipse_instances(lazy(chunk))
        for count in (4, 8):
            blank = da.zeros((512 * count,) * 2, chunks=512)
            image = blank.map_blocks(lambda zeros: zeros + chunk)
            if container == "zarr":
                stored = zarr.create_array(
                    tmp_path / str(count),
                    shape=image.shape,
                    dtype=float,
                    chunks=(512, 512),
                    compressors=None,
                )
                image.store(stored)
                image = stored
            tracemalloc.start()
            found = ellipse_instances(image)
            assert found.labels.max().compute() == len(found.ellipses) >= 25 * count**2
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
    assert peaks[1] < image.nbytes * 0.6


def dying_once(marker, survivor, block, block_id=None):
    if block_id == (1, 1) and os.getpid() != survivor and not marker.exists():
        marker.write_text(str(os.getpid()))
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return block


def test_a_cluster_outlives_a_killed_worker(tmp_path):
    marker = tmp_path / "killed"
    image = lazy(IMAGE).map_blocks(partial(dying_once, marker, os.getpid()), dtype=IMAGE.dtype)
    stored = zarr.create_array(tmp_path / "image.zarr", data=IMAGE, chunks=(100, 77))
    expected = ellipse_instances(image)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = client.run(os.getpid).values()
        results = ellipse_instances(image), ellipse_instances(stored)
        assert results[0].labels.max().compute() == len(expected.ellipses)
    assert int(marker.read_text()) in workers
    for found in results:
        assert found.ellipses == expected.ellipses
        assert_array_equal(found.labels, expected.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": unreadable((3, 50, 50)), "batch_axis": 0}, "`batch_axis`"),
        ({"image": unreadable((50_000, 50_000, 3))}, r"50000, 3\).*channel_axis"),
        ({"image": unreadable((2, 50))}, "too small"),
        ({"image": unreadable((50, 50), complex)}, "real numbers"),
        ({"image": unreadable((50, 50))[da.ones(50) > 0]}, "compute_chunk_sizes"),
        ({"channel_axis": 0}, "channel_axis"),
        ({"mask": unreadable((50, 51))}, "`mask`"),
        ({"box": (60, 60, 90, 90)}, "`box`"),
        ({"spacing": 0}, "`spacing`"),
        ({"points": [(5, 500)]}, "`points`"),
        ({"features": unreadable((50, 51))}, "`features`"),
        ({"features": unreadable((50, 50, 2)), "image": None}, "`features`"),
        ({"features": unreadable((3, 50, 50))}, "`ellipse_class`"),
        ({"features": lazy(TRUTH), "image": None}, "`kind`"),
        ({"image": unreadable((50_000, 50_000)), "radius": 900}, "`radius`"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ellipse_instances(**({"image": unreadable((50, 50))} | options))


def test_an_image_in_memory_imports_neither_library():
    script = (
        "import sys, varseg; varseg.ellipse_instances(varseg.synthetic.ellipse_field()[0]); "
        "assert not {'dask', 'zarr'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
