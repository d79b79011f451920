"""The dock widget: its controls, and what each of them starts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from magicgui.widgets import ComboBox, Container, Label, PushButton, create_widget
from napari import Viewer
from napari.layers import Image, Labels
from qtpy.QtWidgets import QFileDialog

import varseg
from varseg._core.similarity import POLARITIES
from varseg._core.types import Doubles
from varseg._napari.jobs import Job, JobPanel
from varseg._napari.outputs import Outputs
from varseg._napari.prompts import Prompts
from varseg._napari.solving import LEVEL_SETS, METHODS, Outcome, Solver, learned
from varseg._napari.stack import Index, Stack

_PRIORS_FILES = "varseg priors (*.npz)"


class OutlineWidget(Container[Any]):
    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer, self.jobs = napari_viewer, JobPanel()
        self.priors: varseg.Priors | None = None
        self._prompts = Prompts(napari_viewer, self._outline)
        self._prompted: list[Outputs] = []
        self._painted_parts: WeakKeyDictionary[Labels, Stack] = WeakKeyDictionary()

        self._image: Any = create_widget(annotation=Image, name="image")
        self._method = ComboBox(choices=tuple(METHODS), name="method")
        self._polarity = ComboBox(choices=POLARITIES, name="polarity")
        self._examples: Any = create_widget(annotation=Labels, name="examples")
        self._summary = Label(value="none", label="priors")
        self._method.changed.connect(self._update_polarity)
        super().__init__(
            widgets=[
                self._image,
                self._method,
                self._polarity,
                self._buttons({"Draw a box": self._draw, "Click an object": self._click}),
                self._examples,
                self._buttons({"Paint examples": self._paint, "Learn": self._learn}),
                self._summary,
                self._buttons({"Save": self._save, "Load": self._open, "Forget": self._forget}),
                self._buttons({"Apply to slice": self._to_slice, "Apply to stack": self._to_stack}),
            ]
        )
        self.native.layout().addWidget(self.jobs)
        self.native.layout().addStretch()

    def _buttons(self, actions: dict[str, Callable[[], None]]) -> Container[Any]:
        row: Container[Any] = Container(layout="horizontal", labels=False)
        row.margins = 0, 0, 0, 0
        for text, action in actions.items():
            row.append(PushButton(text=text))
            row[-1].clicked.connect(self.jobs.reporting()(action))
        return row

    def _update_polarity(self) -> None:
        self._polarity.enabled = self.priors is None and self._method.value not in LEVEL_SETS

    def _stack(self) -> Stack:
        if self._image.value is None:
            raise ValueError("Open an image first.")
        return Stack.shown(self._viewer, self._image.value)

    def _solver(self) -> Solver:
        polarity = self._polarity.value if self._polarity.enabled else "auto"
        return Solver(self._stack(), self._method.value, polarity, self.priors)

    def _draw(self) -> None:
        self._prompts.ask_for_boxes(self._stack())

    def _click(self) -> None:
        self._prompts.ask_for_points(self._stack())

    def _outline(self, world: Doubles) -> None:
        """Add the object at a point, or in a box, to those outlined so far."""
        with self.jobs.reporting():
            solver = self._solver()
            stack = solver.stack
            results = solver.prompted(*stack.locate(self._viewer, world))
            self.jobs.start(Job("Outlining", results, lambda found: self._add(stack, *found)))

    def _add(self, stack: Stack, outcome: Outcome) -> str:
        if not outcome.objects:
            return "Nothing was found there."
        self._prompted = [outputs for outputs in self._prompted if outputs.is_shown]
        if all(outputs.stack != stack for outputs in self._prompted):
            self._prompted.append(Outputs(self._viewer, stack))
        next(outputs for outputs in self._prompted if outputs.stack == stack).add([outcome])
        least = min(found.features["confidence"] for found in outcome.objects)
        if len(outcome.objects) == 1:
            return f"Found an object, with a confidence of {least:.2f}."
        return f"Found {len(outcome.objects)} objects, with a confidence of at least {least:.2f}."

    def _to_slice(self) -> None:
        solver = self._solver()
        index, _ = solver.stack.locate(self._viewer, np.array([self._viewer.dims.point]))
        self._apply(solver, [index])

    def _to_stack(self) -> None:
        solver = self._solver()
        self._apply(solver, solver.stack.indices)

    def _apply(self, solver: Solver, indices: list[Index]) -> None:
        # Each run gets layers of its own, once it has something to show.
        outputs: Outputs | None = None

        def show(outcomes: list[Outcome]) -> str:
            nonlocal outputs
            outputs = outputs or Outputs(self._viewer, solver.stack)
            outputs.add(outcomes)
            return f"Found {outputs.count} object(s) in {len(indices)} slice(s)."

        self.jobs.start(Job("Outlining", map(solver.solve, indices), show, len(indices)))

    def _paint(self) -> None:
        stack = self._stack()
        blank = np.zeros(stack.shape, np.uint16)
        layer = self._viewer.add_labels(blank, name=f"{stack.name} examples", **stack.placement)
        layer.mode = "paint"
        if not stack.is_whole:
            self._painted_parts[layer] = stack
        self._examples.reset_choices()
        self._examples.value = layer

    def _learn(self) -> None:
        layer = self._examples.value
        if layer is None:
            raise ValueError("There are no examples. Press Paint examples, or open a labels layer.")
        stack = self._painted_parts.get(layer) or self._stack()
        painted = layer.data[0] if layer.multiscale else layer.data
        if painted.shape != stack.shape:
            raise ValueError(
                f"{layer.name!r} has shape {painted.shape}, but {stack.name!r} has {stack.shape}."
            )
        self.jobs.start(Job("Learning", learned(stack, painted, self._method.value), self._adopt))

    def _adopt(self, results: list["varseg.Priors"]) -> str:
        (self.priors,) = results
        self._summary.value = f"from {self.priors.num_examples} example(s)"
        self._update_polarity()
        scores = [f"{dice:.2f} ({method})" for method, dice in self.priors.scores.items()]
        return "The priors are ready." + (f" Expected Dice: {', '.join(scores)}." if scores else "")

    def _forget(self) -> None:
        self.priors, self._summary.value = None, "none"
        self._update_polarity()

    def _save(self) -> None:
        if self.priors is None:
            raise ValueError("There are no priors to save. Learn them first.")
        path, _ = QFileDialog.getSaveFileName(
            self.native, "Save priors", "priors.npz", _PRIORS_FILES
        )
        if path:
            self.jobs.start(
                Job("Saving", map(self.priors.save, [path]), lambda _: f"Saved {Path(path).name}.")
            )

    def _open(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self.native, "Load priors", "", _PRIORS_FILES)
        if path:
            self.jobs.start(
                Job("Loading", (varseg.load_priors(name) for name in [path]), self._adopt)
            )
