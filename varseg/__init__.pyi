from . import features, io, metrics, plot, synthetic
from ._api.ellipse import ellipse_prior_segment
from ._api.instances import ellipse_instances
from ._api.learn import learn_priors
from ._api.levelset import strong_shape_levelset, weak_shape_levelset
from ._api.nested import nested_ellipses
from ._api.priors import Priors, load_priors
from ._api.threshold_dynamics import star_prior_segment, std_segment
from ._api.track import track_ellipse
from ._core.ellipse import Ellipse
from ._core.results import EllipseResult, LevelSetResult, Measurements, Result
from ._field.instances.result import Instance, InstancesResult
from ._field.nested_result import NestedResult

__version__: str

__all__ = [
    "Ellipse",
    "EllipseResult",
    "Instance",
    "InstancesResult",
    "LevelSetResult",
    "Measurements",
    "NestedResult",
    "Priors",
    "Result",
    "ellipse_instances",
    "ellipse_prior_segment",
    "features",
    "io",
    "learn_priors",
    "load_priors",
    "metrics",
    "nested_ellipses",
    "plot",
    "star_prior_segment",
    "std_segment",
    "strong_shape_levelset",
    "synthetic",
    "track_ellipse",
    "weak_shape_levelset",
]
