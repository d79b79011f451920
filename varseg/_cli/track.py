"""`varseg track`: the batch of `varseg segment`, with the tracker as its solver."""

from varseg._cli.segment import run

__all__ = ["run"]
