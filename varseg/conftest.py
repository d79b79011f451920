"""Lets pytest run the docstrings' examples where an optional extra is not installed."""

from importlib.util import find_spec

_NEEDS = {"torch": "torch", "_field/instances/tiled": "dask"}

# The plugin has no examples, and importing it loads Qt.
collect_ignore = ["_napari"]
collect_ignore += [folder for folder, library in _NEEDS.items() if not find_spec(library)]
