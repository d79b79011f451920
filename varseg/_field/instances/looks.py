"""Trying the size and polarity that the survey suggests, and others if the result is poor."""

from collections.abc import Callable
from dataclasses import replace

from varseg._core.types import Doubles
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.result import InstancesResult
from varseg._field.instances.survey import Survey

Look = tuple[InstancesResult, Doubles]
"""A result, and the share of each object's edges that lies on its ellipse."""

_DOUBTFUL, _CLEAR_LEAD = 0.48, 1.4  # A confidence, and a ratio of two.
_FEW = 5
_CONVINCING = 0.78
_CLUMP_RATIOS = 1.5, 2.4  # Of a clump's radius to its objects'.
_FINEST_RETRY = 4.0  # In pixels.
_EAGER = 0.7
_LEAST_KEPT = 0.85  # Of the first look's area.


def best_look(
    look: Callable[[InstanceModel, int, float], Look], survey: Survey, model: InstanceModel
) -> InstancesResult:
    """`look` solves for a model, the objects' sign and their physical radius."""
    sign, radius = survey.objects(model.polarity, model.radius)
    result, agreement = look(model, sign, radius)
    if model.polarity == "auto" and 0 < result.confidence < _DOUBTFUL:
        # In a crowded field the survey may take the gaps for the objects, but they are no ellipses.
        other, _ = look(model, *survey.objects("dark" if sign > 0 else "bright", model.radius))
        if other.confidence > _CLEAR_LEAD * result.confidence and _covers(other, result, 0.5):
            return other
    if model.radius is None and len(agreement) <= _FEW and agreement.min(initial=1) < _CONVINCING:
        # Where the frame holds only a clump, the survey takes its size for the objects'. So look
        # closer and part more readily, but believe only a result that is all clean ellipses.
        eager = replace(model, cohesion=_EAGER * model.cohesion)
        for ratio in _CLUMP_RATIOS:
            finer = max(radius / ratio, _FINEST_RETRY * survey.pixel_size)
            closer, agreement = look(eager, sign, finer)
            if agreement.min(initial=1) > _CONVINCING and _covers(closer, result, _LEAST_KEPT):
                return closer
    return result


def _covers(second: InstancesResult, first: InstancesResult, share: float) -> bool:
    areas = [result.measurements["visible_area"].sum() for result in (first, second)]
    return bool(areas[1] > share * areas[0])
