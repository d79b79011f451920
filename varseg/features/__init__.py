"""Building blocks that describe pixels: class scores, texture and filters."""

from varseg.features._similarity import mahalanobis, squared_distance
from varseg.features._texture import laws_texture, local_moments, multiscale, srad, whiten

__all__ = [
    "laws_texture",
    "local_moments",
    "mahalanobis",
    "multiscale",
    "squared_distance",
    "srad",
    "whiten",
]
