"""The solver that the options ask for."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import varseg
from varseg._api.priors import Priors
from varseg._cli.inputs import num_channels, with_channel
from varseg._cli.prompts import Prompts
from varseg._cli.units import Spacing
from varseg._core.results import Result
from varseg._core.types import Array
from varseg.io import Picture

_SOLVERS = {
    "ellipse": "ellipse_prior_segment",
    "instances": "ellipse_instances",
    "nested": "nested_ellipses",
    "weak": "weak_shape_levelset",
    "strong": "strong_shape_levelset",
    "track": "track_ellipse",
}
# The level sets' scores are optimistic, so they are preferred only where an ellipse fits badly.
_ELLIPTICAL_DICE = 0.8


@dataclass(frozen=True)
class Recipe:
    method: str
    priors: Priors | None
    polarity: str
    channel: int | None
    keeps_masks: bool

    @classmethod
    def checked(cls, options: Namespace) -> "Recipe":
        priors = varseg.load_priors(options.priors) if options.priors else None
        tracks = options.command == "track"
        method = "track" if tracks else options.method or default_method(priors)
        if priors is None and method in ("nested", "weak", "strong"):
            raise ValueError(f"--method {method} needs --priors. Make them with varseg learn.")
        if priors and ("ellipse" if tracks else method) not in _served(priors):
            asked = "varseg track, which needs ellipse" if tracks else method
            raise ValueError(
                f"{options.priors} was learned for {' and '.join(_served(priors))}, not {asked}. "
                "See --methods and --structure of varseg learn."
            )
        if priors and method != "instances" and options.polarity != "auto":
            raise ValueError("Leave out --polarity: the priors say what the object looks like.")
        if method == "instances" and options.polarity == "ring":
            raise ValueError("With --method instances, --polarity is auto, bright or dark.")
        box = options.box
        if box and not (box[0] < box[2] and box[1] < box[3]):
            raise ValueError("--box is empty or inverted. Give top, left, bottom and right.")
        return cls(method, priors, options.polarity, options.channel, not tracks or options.masks)

    def solve(
        self, frames: Iterable[Picture], prompts: Prompts, spacing: Spacing | None
    ) -> Iterator[tuple[Picture, Result]]:
        """Each frame as the solver saw it, and its result, lazily."""
        solver = getattr(varseg, _SOLVERS[self.method])
        keywords: dict[str, Any] = {"box": prompts.box}
        if spacing:
            learned = self.priors and self.priors.spacing
            keywords["spacing"] = spacing.like(learned) if learned else spacing[:2]
        if prompts.point and self.method == "instances":
            keywords["points"] = [prompts.point]
        elif prompts.point:
            keywords["point"] = prompts.point
        if self.polarity != "auto":
            keywords["polarity"] = self.polarity

        # The tracker takes one frame for each result, so it can be fed from a list of one.
        fed: list[Array] = []
        tracker = None
        for frame in map(self._prepared, frames):
            keywords |= {"mask": frame.mask, "channel_axis": frame.channel_axis}
            if self.method == "track":
                fed.append(frame.pixels)
                tracker = tracker or solver((fed.pop() for _ in count()), self.priors, **keywords)
                yield frame, next(tracker)
            else:
                yield frame, solver(frame.pixels, self.priors, **keywords)

    def _prepared(self, frame: Picture) -> Picture:
        frame = with_channel(frame, self.channel)
        if self.priors and num_channels(frame) != self.priors.num_channels:
            raise ValueError(
                f"It has {num_channels(frame)} channel(s), but the priors were learned from "
                f"{self.priors.num_channels}. Give --channel as it was given to varseg learn."
            )
        return frame


def default_method(priors: Priors | None) -> str:
    if priors is None:
        return "ellipse"
    methods = _served(priors)
    if priors.structure != "single" and priors.structure in methods:
        return priors.structure
    if priors.scores.get("ellipse", 0) >= _ELLIPTICAL_DICE:
        return "ellipse"
    return max(methods, key=lambda method: priors.scores.get(method, 0))


def _served(priors: Priors) -> list[str]:
    parts = {
        "ellipse": priors.ellipses,
        "instances": priors.instances,
        "nested": priors.ellipses[1:],
        "strong": priors.levelset and priors.levelset.anywhere.shapes,
        "weak": priors.levelset,
    }
    return [method for method, part in parts.items() if part]
