"""The plugin in a real viewer, driven by Qt's mouse events. Run it under `xvfb-run` if need be."""

import os
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import varseg
from varseg import Ellipse
from varseg.metrics import dice, instance_f1
from varseg.synthetic import ellipse_field, ellipse_image

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("needs a display", allow_module_level=True)
napari = pytest.importorskip("napari")
notification_manager = pytest.importorskip("napari.utils.notifications").notification_manager

from qtpy.QtCore import QPoint, Qt  # noqa: E402
from qtpy.QtTest import QTest  # noqa: E402
from qtpy.QtWidgets import QFileDialog, QPushButton  # noqa: E402

# napari's own dependencies deprecate one another.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(?!varseg)")

LEFT, RIGHT = Ellipse((60, 55), (30, 18), 0.5), Ellipse((70, 150), (24, 20), -0.9)
SHAPE = 130, 200
GRAIN = np.random.default_rng(0).normal(0, 0.03, SHAPE)
IMAGE = (LEFT.to_mask(SHAPE) | RIGHT.to_mask(SHAPE)) + GRAIN
FRAMES, MASKS = map(
    np.array, zip(*(ellipse_image((128, 128), rng=k) for k in range(5)), strict=True)
)


class User:
    def __init__(self, viewer):
        self.viewer, self.layers = viewer, viewer.layers
        _, self.widget = viewer.window.add_plugin_dock_widget("varseg", "Outline objects")
        self.canvas = viewer.window._qt_viewer.canvas

    def press(self, text, wait=True):
        (button,) = (b for b in self.widget.native.findChildren(QPushButton) if b.text() == text)
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)
        if wait:
            self.wait()

    def wait(self, until=None):
        deadline = time.monotonic() + 600
        while not (until() if until else not self.widget.jobs.is_busy):
            assert time.monotonic() < deadline
            QTest.qWait(5)
            time.sleep(0.005)  # Lets the worker have the interpreter.

    def drag(self, layer, *positions):
        """Press at the first of some positions in a layer's data, and release at the last."""
        QTest.qWait(50)
        first, *others = spots = [self._on_screen(layer, position) for position in positions]
        QTest.mousePress(self.canvas.native, Qt.MouseButton.LeftButton, pos=first)
        for spot in others:
            QTest.qWait(50)
            QTest.mouseMove(self.canvas.native, spot)
        QTest.qWait(50)
        QTest.mouseRelease(self.canvas.native, Qt.MouseButton.LeftButton, pos=spots[-1])
        self.wait()

    def _on_screen(self, layer, position):
        world = np.array(layer.data_to_world(position))
        shown = [axis - self.viewer.dims.ndim for axis in self.viewer.dims.displayed]
        y, x = world[shown]
        x, y, *_ = self.canvas.view.scene.node_transform(self.canvas._scene_canvas.scene).map(
            (x, y)
        )
        return QPoint(round(x), round(y))

    @property
    def errors(self):
        return [note.message for note in notification_manager.records if note.severity == "error"]


@pytest.fixture
def user():
    notification_manager.records.clear()
    viewer = napari.Viewer()
    viewer.window.resize(1200, 800)
    yield User(viewer)
    viewer.close()


def assert_outlined(user, image, ellipse, index=(), number=0):
    """The outline and the mask lie on an ellipse of the image's pixels, wherever those are."""
    outlines, mask = (user.layers[f"{image.name} {name}"] for name in ("outlines", "mask"))
    assert outlines.shape_type[number] == "ellipse"
    corners = np.array(
        [image.world_to_data(outlines.data_to_world(c)) for c in outlines.data[number]]
    )
    assert_allclose(corners.mean(axis=0), (*index, *ellipse.center), atol=0.6)
    sides = np.linalg.norm(corners[1:3] - corners[:2], axis=1)
    assert_allclose(sorted(sides / 2, reverse=True), ellipse.semi_axes, rtol=0.04)
    pixels = np.argwhere(mask.data == number + 1)
    drawn = np.array([image.world_to_data(mask.data_to_world(pixel)) for pixel in pixels])
    assert_allclose(drawn.mean(axis=0), (*index, *ellipse.center), atol=0.8)
    assert_allclose(
        np.cov(drawn[:, -2:].T).ravel()[[0, 1, 3]], ellipse.moments, atol=ellipse.area / 150
    )
    assert not user.errors


def test_a_box_and_then_a_click(user):
    image = user.viewer.add_image(IMAGE.copy(), name="eye")
    theirs = user.viewer.add_labels(np.ones(SHAPE, int), name="theirs")
    user.press("Draw a box")
    user.drag(image, (22, 22), (50, 50), (98, 90))
    assert user.layers.selection.active.mode == "add_rectangle"
    user.press("Click an object")
    user.drag(image, (72, 146))
    assert_outlined(user, image, LEFT)
    assert_outlined(user, image, RIGHT, number=1)
    for name in ("eye mask", "eye outlines"):
        table = user.layers[name].features
        assert table["index"].tolist() == [1, 2]
        assert_allclose(table.area, [LEFT.area, RIGHT.area], rtol=0.03)
        assert (table.confidence > 0.8).all()
    assert theirs.data.all()
    assert_array_equal(image.data, IMAGE)


@pytest.mark.parametrize("rotate", [0, 30])
def test_scale_translate_rgba_and_the_current_slice(user, rotate):
    colour = np.stack([IMAGE, 0.5 * IMAGE, GRAIN, 1 + GRAIN], axis=-1).clip(0, 1)
    frames = np.stack([colour[:, ::-1], colour[::-1], colour])
    place = {"scale": (3, 0.5, 0.75), "translate": (6, 100, -40), "rotate": rotate, "units": "mm"}
    image = user.viewer.add_image(frames, rgb=True, **place)
    user.viewer.dims.set_point(0, 12)
    user.press("Click an object")
    user.drag(image, (2, 58, 52))
    assert_outlined(user, image, LEFT, (2,))
    (row,) = user.layers[f"{image.name} outlines"].features.to_dict("records")
    assert (row["axis_0"], row["unit"]) == (2, "millimeter")
    assert row["area"] == pytest.approx(LEFT.area * 0.5 * 0.75, rel=0.03)
    center = image.data_to_world((2, *LEFT.center))[1:]
    assert (row["center_row"], row["center_col"]) == pytest.approx(center, abs=0.3)


def test_layers_in_different_units(user):
    user.viewer.add_image(np.zeros((3, *SHAPE)), scale=(1000, 1000, 1000), units="um")
    image = user.viewer.add_image(np.stack([GRAIN, GRAIN, IMAGE]), name="eye", units="mm")
    user.widget["image"].value = image
    user.viewer.dims.set_current_step(0, 2)
    user.press("Apply to slice")
    assert not user.errors
    assert user.layers["eye mask"].data.any(axis=(1, 2)).tolist() == [False, False, True]


def test_other_axes_on_screen(user):
    image = user.viewer.add_image(np.stack([GRAIN, IMAGE], axis=1), name="rolled")
    user.viewer.dims.order = 1, 2, 0
    user.viewer.dims.set_point(1, 1)
    user.viewer.reset_view()
    user.press("Draw a box")
    user.drag(image, (22, 1, 22), (98, 1, 90))
    mask = user.layers["rolled mask"].data
    assert dice(mask[:, 1] > 0, LEFT.to_mask(SHAPE)) > 0.97
    assert not mask[:, 0].any()


@pytest.mark.parametrize(("limit", "zoom", "step"), [(2**25, 1, 1), (9000, 1, 2), (20_000, 2, 1)])
def test_multiscale(user, monkeypatch, limit, zoom, step):
    monkeypatch.setattr("varseg._napari.view.MAX_PLANE", limit)
    levels = [IMAGE, IMAGE.reshape(65, 2, 100, 2).mean(axis=(1, 3))]
    image = user.viewer.add_image(levels, scale=(2, 2), translate=(10, 20))
    QTest.qWait(200)
    user.viewer.reset_view()
    if zoom > 1:
        user.viewer.scene.camera.center = image.data_to_world(RIGHT.center)
        user.viewer.scene.camera.zoom *= zoom
    user.press("Draw a box")
    user.drag(image, (40, 120), (100, 180))
    assert_outlined(user, image, RIGHT)
    mask = user.layers[f"{image.name} mask"]
    assert mask.scale.tolist() == [2 * step] * 2
    assert mask.data.size <= limit
    assert mask.features.area[0] == pytest.approx(4 * RIGHT.area, rel=0.04)


@pytest.mark.parametrize("method", ["ellipse", "weak", "strong"])
def test_paint_learn_save_load_and_apply(user, method, tmp_path, monkeypatch):
    image = user.viewer.add_image(FRAMES, name="film", scale=(1, 0.2, 0.2))
    user.widget["method"].value = method
    user.press("Paint examples")
    examples = user.layers["film examples"]
    user.viewer.dims.set_point(0, 0)
    user.drag(image, (0, *np.argwhere(MASKS[0]).mean(axis=0)))
    assert examples.data[0].any()
    examples.data[[0, 1, 3]] = MASKS[[0, 1, 3]]
    user.press("Learn")
    assert (user.widget.priors.num_examples, user.widget.priors.spacing) == (3, (0.2, 0.2))

    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(tmp_path / "p.npz"), ""))
    user.press("Save")
    user.press("Forget")
    assert user.widget.priors is None
    user.press("Load")
    user.press("Apply to stack")
    assert not user.errors
    mask = user.layers["film mask"]
    for k, truth in enumerate(MASKS):
        assert dice(mask.data[k] == k + 1, truth) > 0.9
    assert mask.features.axis_0.tolist() == list(range(5))
    assert_allclose(mask.features.area, MASKS.sum(axis=(1, 2)) * 0.04, rtol=0.15)
    assert not examples.data[2].any()


def test_many_objects_and_layers_of_the_same_name(user):
    fields, truths = map(
        np.array, zip(*(ellipse_field((120, 120), 9, rng=k) for k in range(3)), strict=True)
    )
    image = user.viewer.add_image(fields, name="nuclei")
    theirs = user.viewer.add_labels(truths * np.array([1, 1, 0])[:, None, None], name="nuclei mask")
    before = theirs.data.copy()
    user.widget["method"].value = "instances"
    user.press("Learn")
    assert user.widget.priors.structure == "instances"
    user.press("Apply to stack")
    mask, outlines = user.layers[-2:]
    assert min(instance_f1(*pair) for pair in zip(mask.data, truths, strict=True)) > 0.85
    assert np.unique(mask.data)[1:].tolist() == outlines.features["index"].tolist()

    user.viewer.dims.set_point(0, 2)
    user.press("Apply to slice")
    assert user.layers[-2].data.any(axis=(1, 2)).tolist() == [False, False, True]
    user.press("Click an object")
    user.drag(image, (2, *np.argwhere(truths[2] == 1).mean(axis=0)))
    assert dice(user.layers[-2].data[2] == 1, truths[2] == 1) > 0.85
    assert_array_equal(theirs.data, before)


def test_a_click_with_the_box_tool_and_deleted_results(user):
    image = user.viewer.add_image(IMAGE, name="eye")
    user.press("Draw a box")
    user.drag(image, LEFT.center)
    assert_outlined(user, image, LEFT)
    user.canvas.native.hide()  # With Mesa, napari can crash drawing once a Shapes layer is gone.
    for name in ("eye mask", "eye outlines", "eye boxes"):
        user.layers.remove(name)
    user.press("Draw a box")
    user.layers["eye boxes"].add_rectangles([[(40, 120), (100, 180)]])
    user.wait()
    assert_outlined(user, image, RIGHT)


def test_work_is_off_the_interface_thread_and_can_be_cancelled(user, monkeypatch):
    segment, threads, gate = varseg.ellipse_prior_segment, [], threading.Semaphore(0)

    def gated(*args, **kwargs):
        threads.append(threading.current_thread())
        gate.acquire(timeout=60)
        return segment(*args, **kwargs)

    monkeypatch.setattr(varseg, "ellipse_prior_segment", gated)
    monkeypatch.setattr("varseg._napari.jobs._STEP", -1)
    user.viewer.add_image(FRAMES, name="film")
    user.press("Apply to stack", wait=False)
    assert "compiles" in user.widget.jobs.status.text()
    gate.release(2)
    user.wait(lambda: len(threads) == 3)
    assert (user.widget.jobs.progress.value(), user.widget.jobs.progress.maximum()) == (2, 5)
    user.press("Cancel")
    gate.release(2)
    user.press("Apply to slice")
    assert user.layers["film mask"].data.any(axis=(1, 2)).tolist() == [True] * 2 + [False] * 3
    assert len(threads) == 4
    assert threading.main_thread() not in threads


def test_errors_are_one_line_and_leave_the_widget_usable(user, tmp_path, monkeypatch):
    def fails(button, message):
        user.press(button)
        (error,) = user.errors
        assert message in error
        assert "\n" not in error
        notification_manager.records.clear()

    fails("Draw a box", "Open an image")
    image = user.viewer.add_image(np.stack([IMAGE] * 2), name="eye")
    fails("Learn", "no examples")
    fails("Save", "no priors")
    user.viewer.add_labels(np.ones((9, 9), int))
    fails("Learn", "shape")
    user.press("Paint examples")
    fails("Learn", "blank")
    (tmp_path / "p.npz").write_text("not priors")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "p.npz"), ""))
    fails("Load", "p.npz")
    user.widget["method"].value = "weak"
    fails("Apply to stack", "needs priors")
    user.widget["method"].value = "ellipse"
    user.viewer.dims.ndisplay = 3
    fails("Apply to slice", "2-D view")
    user.viewer.dims.ndisplay = 2
    user.viewer.dims.set_point(0, 1)
    user.press("Click an object")
    user.drag(image, (1, *LEFT.center))
    assert_outlined(user, image, LEFT, (1,))
