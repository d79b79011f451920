from . import features, metrics, plot, synthetic
from ._api.ellipse import ellipse_prior_segment
from ._api.instances import ellipse_instances
from ._api.learn import learn_priors
from ._api.levelset import strong_shape_levelset, weak_shape_levelset
from ._api.priors import Priors, load_priors
from ._api.threshold_dynamics import star_prior_segment, std_segment
from ._core.ellipse import Ellipse
from ._core.results import EllipseResult, LevelSetResult, Measurements, Result
from ._field.instances.result import InstancesResult

__version__: str

__all__ = [
    "Ellipse",
    "EllipseResult",
    "InstancesResult",
    "LevelSetResult",
    "Measurements",
    "Priors",
    "Result",
    "ellipse_instances",
    "ellipse_prior_segment",
    "features",
    "learn_priors",
    "load_priors",
    "metrics",
    "plot",
    "star_prior_segment",
    "std_segment",
    "strong_shape_levelset",
    "synthetic",
    "weak_shape_levelset",
]
