"""CuPy without a GPU: each kernel is compiled for an H100 by NVRTC, and then run through g++.

This checks the drivers, the translation, the indexing and the sharing of loops. It says nothing of
CUDA's own streams, graphs and memory, nor of speed.
"""

import contextlib
import ctypes
import functools
import inspect
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import cupy
import cupyx.scipy.ndimage
import numpy as np
import scipy.ndimage
from emulated_arrays import Array, Device, call

from varseg._backend import cuda

_HEADER = Path(__file__).with_name("emulated_cuda.h")
_H100 = "-arch=sm_90", "cubin"
_FAULTS = {1: "An index is out of bounds.", 2: "Some lanes missed a shuffle."}
_RUN = """
extern "C" int run(int blocks, int warps, void** values) {{
  return run_grid({name}, blocks, warps, {shuffles}, values);
}}"""

_one_at_a_time = threading.Lock()
_thread = threading.local()


def install(patch):
    patch.setattr(cuda, "compile_with_cache", _compile)
    patch.setattr(cupy.cuda.function, "Module", _Unloaded)
    patch.setattr(cupy.cuda.compiler, "_get_arch_for_options_for_nvrtc", lambda _: _H100)
    patch.setattr(cupy._core, "_full_mask", lambda: 2**32 - 1)
    patch.setattr(cupy, "ndarray", Array)
    patch.setattr(cupy, "asarray", _upload)
    patch.setattr(cupy.cuda, "Device", Device)
    patch.setattr(cupy.cuda, "Stream", Stream)
    patch.setattr(cupy.cuda, "get_current_stream", Stream)
    patch.setattr(cupy.cuda, "get_device_id", lambda: 0)
    for name in "correlate1d", "label", "maximum_filter", "uniform_filter":
        patch.setattr(cupyx.scipy.ndimage, name, _filter(name, getattr(cupyx.scipy.ndimage, name)))


class Stream(contextlib.AbstractContextManager):
    """Work is done at once, or recorded."""

    def __init__(self, non_blocking=False):
        self.record = self.wait_event = self.synchronize = lambda *_: None

    def __exit__(self, *_):
        return None

    def begin_capture(self):
        _thread.recording = []

    def end_capture(self):
        launches = vars(_thread).pop("recording")
        return SimpleNamespace(launch=lambda: [launch() for launch in launches])


def _upload(values):
    assert not hasattr(_thread, "recording"), "A graph cannot upload."
    return Array(np.array(values))


def _filter(name, real):
    def emulated(*arguments, **keywords):
        inspect.signature(real).bind(*arguments, **keywords)
        return call(getattr(scipy.ndimage, name), *arguments, **keywords)

    return emulated


class _Unloaded(cupy.cuda.function.Module):
    def load(self, cubin):
        assert cubin


def _compile(code, options):
    cupy._core.core.compile_with_cache(code, options, arch="90")
    return SimpleNamespace(get_function=functools.partial(_load, code))


def _load(code, name):
    code = code.replace('#include "cupy/float16.cuh"', "").replace('extern "C" ', "")
    code += _RUN.format(name=name, shuffles=int("__shfl" in code))
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        command = ["g++", "-O1", "-std=c++17", "-shared", "-fPIC", "-include", _HEADER]
        subprocess.run([*command, "-x", "c++", "-", "-o", library], input=code.encode(), check=True)
        run = ctypes.CDLL(library).run

    def execute(grid, block, values):
        packed = [_packed(value) for value in values]
        addresses = np.array([each.ctypes.data for each in packed])
        with _one_at_a_time:
            faults = run(grid[0], block[1], ctypes.c_void_p(addresses.ctypes.data))
        assert not faults, (name, [text for bit, text in _FAULTS.items() if faults & bit])

    def launch(*arguments):
        if hasattr(_thread, "recording"):
            _thread.recording.append(functools.partial(execute, *arguments))
        else:
            execute(*arguments)

    return launch


def _packed(value):
    if not isinstance(value, Array):
        return np.array(value)
    return np.array([value.values.ctypes.data, *value.values.shape, *value.values.strides])
