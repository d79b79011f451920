"""A stand-in for `cupy.ndarray`: NumPy inside, and as strict as CuPy outside.

It never turns into a NumPy array by itself, refuses NumPy's arrays as operands, reduces to arrays
of no axes, and accepts only functions and keywords that CuPy has.
"""

import contextlib
import functools
import inspect

import cupy
import numpy as np

REAL_ARRAY = cupy.ndarray
_UPLOADS = np.asarray, np.array
_UFUNC_KEYWORDS = {"out", "dtype", "casting"}


class Device(contextlib.nullcontext):
    def __init__(self, number=0):
        super().__init__()
        self.id = number

    def __eq__(self, other):
        return self.id == other.id


class Array(np.lib.mixins.NDArrayOperatorsMixin):
    __array_priority__ = 100
    device = Device()
    _index_32_bits = True
    downloaded = 0
    """Bytes, in all."""

    def __init__(self, values):
        self.values = values

    def get(self):
        Array.downloaded += self.values.nbytes
        return self.values.copy()

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *operands, **keywords):
        assert hasattr(cupy, ufunc.__name__), ufunc
        assert method == "__call__", method
        assert keywords.keys() <= _UFUNC_KEYWORDS, keywords
        with np.errstate(all="ignore"):
            return call(ufunc, *operands, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        real = functools.reduce(
            getattr, [*function.__module__.split(".")[1:], function.__name__], cupy
        )
        if inspect.isfunction(real):
            inspect.signature(real).bind(*arguments, **keywords)
        if function in _UPLOADS and not isinstance(arguments[0], Array):
            return Array(np.array(*arguments, **keywords))
        return call(function, *arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("__") or not hasattr(REAL_ARRAY, name):
            raise AttributeError(name)
        member = getattr(self.values, name)
        return functools.partial(call, member) if callable(member) else _wrapped(member)

    def __getitem__(self, index):
        return _wrapped(self.values[_index(index)])

    def __setitem__(self, index, value):
        assert not isinstance(value, tuple | list), "CuPy assigns only scalars and its own arrays."
        self.values[_index(index)] = _unwrapped(value)

    def __iter__(self):
        return map(_wrapped, self.values)

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def __int__(self):
        return int(self.values)

    def __float__(self):
        return float(self.values)

    @property
    def _c_contiguous(self):
        return self.values.flags.c_contiguous


def call(function, *arguments, **keywords):
    return _wrapped(function(*_unwrapped(arguments), **dict(_unwrapped(list(keywords.items())))))


def _wrapped(value):
    if isinstance(value, tuple):
        return tuple(map(_wrapped, value))
    return Array(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _unwrapped(value):
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrapped, value))
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value.values if isinstance(value, Array) else value


def _index(index):
    """Here CuPy does upload NumPy's arrays."""
    if isinstance(index, tuple):
        return tuple(map(_index, index))
    return index.values if isinstance(index, Array) else index
