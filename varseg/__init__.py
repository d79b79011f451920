"""Variational segmentation with shape priors, from five examples or none."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, so that `import varseg` does not wait for Numba or SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
