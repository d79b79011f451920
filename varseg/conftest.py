"""Lets pytest run the docstrings' examples where an optional extra is not installed."""

from importlib.util import find_spec

_NEEDS = {
    "_backend/translation.py": "cupy",
    "_field/instances/tiled": "dask",
    "io/_dicom.py": "pydicom",
    "io/_nifti.py": "nibabel",
    "torch": "torch",
}

# The plugin has no examples, and importing it loads Qt.
collect_ignore = ["_napari"]
collect_ignore += [path for path, library in _NEEDS.items() if not find_spec(library)]
collect_ignore_glob = ["*/cuda.py"]
