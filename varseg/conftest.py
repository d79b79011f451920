"""Lets pytest run the docstrings' examples where PyTorch is not installed."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("torch") else ["torch"]
