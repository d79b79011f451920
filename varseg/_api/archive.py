"""The file format of saved priors: a .npz of plain arrays, with a JSON tree that names them."""

import json
import struct
import tokenize
import types
import typing
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from varseg._api import npz
from varseg._core.model import Model
from varseg._core.types import Array

Saved = TypeVar("Saved", bound=Model)

VERSION = 1
_HEADER = "varseg_priors"
_MAX_HEADER_BYTES = 2**20

# What zipfile, NumPy and `_decode` raise on bytes that are not what they claim to be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError),
    *(json.JSONDecodeError, UnicodeError, SyntaxError, tokenize.TokenError),
    *(LookupError, TypeError, AttributeError, ArithmeticError),
)


def write(model: Model, path: Path) -> None:
    arrays: dict[str, Array] = {}
    header = json.dumps({"version": VERSION, "priors": _encode(model, "priors", arrays)})
    npz.write(arrays | {_HEADER: np.frombuffer(header.encode(), np.uint8)}, path)


def read(kind: type[Saved], path: Path) -> Saved:
    with path.open("rb") as file:
        try:
            arrays = npz.Reader(file)
            model: Saved = _decode(kind, _tree(arrays), arrays)
        except _DAMAGE as error:
            raise ValueError(
                f"Cannot load priors from {path}: it is damaged, or no priors file "
                f"({error!s:.200})."
            ) from error
        except ValueError as error:
            raise ValueError(f"Cannot load priors from {path}: {error!s:.200}.") from error
    return model


def _tree(arrays: npz.Reader) -> Any:
    if _HEADER not in arrays:
        raise ValueError("it was not written by `Priors.save`")
    header = json.loads(arrays.take(_HEADER, _MAX_HEADER_BYTES).tobytes())
    version = _decode(int, header["version"], arrays)
    if version > VERSION:
        raise ValueError(
            f"it has format version {version} and this varseg reads up to version {VERSION}; "
            "upgrade varseg"
        )
    if version < 1:
        raise LookupError(f"there is no version {version}")
    return header["priors"]


def _encode(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, Model):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return {key: _encode(part, f"{name}.{key}", arrays) for key, part in parts.items()}
    if isinstance(value, tuple):
        return [_encode(part, f"{name}.{index}", arrays) for index, part in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return name
    return value.item() if isinstance(value, np.generic) else value


def _decode(hint: Any, value: Any, arrays: npz.Reader) -> Any:
    """Rebuild what the type hint describes. The file chooses values, never classes."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _decode(arguments[0], value, arrays)
    if origin is typing.Literal:
        return {option: option for option in arguments}[value]
    if origin is tuple:
        hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        if type(value) is not list or len(value) != len(hints):
            raise TypeError(f"{value!r} is no list of the right length")
        return tuple(_decode(*pair, arrays) for pair in zip(hints, value, strict=True))
    if origin is np.ndarray or origin is typing.get_origin(Array):
        return arrays.take(value)
    if issubclass(origin, Model):
        parts = typing.get_type_hints(origin)
        if odd := parts.keys() ^ value.keys():  # A default must not stand in for a lost field.
            raise LookupError(f"{origin.__name__} lacks or cannot have {sorted(odd)}")
        return origin(**{name: _decode(parts[name], part, arrays) for name, part in value.items()})
    if type(value) not in ((int, float) if origin is float else (origin,)):
        raise TypeError(f"{value!r} is no {origin.__name__}")
    return origin(value)
