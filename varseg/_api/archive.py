"""The file format of saved priors: a .npz of plain arrays, with a JSON tree that names them."""

import json
import os
import secrets
import types
import typing
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from varseg._core.model import Model
from varseg._core.types import Array

Saved = TypeVar("Saved", bound=Model)

VERSION = 1
MAX_BYTES = 2**28
_HEADER = "varseg_priors"


def write(model: Model, path: Path) -> None:
    """Write beside `path` and then rename, so that a failure leaves any old file whole."""
    arrays: dict[str, Any] = {}
    header = json.dumps({"version": VERSION, "priors": _encode(model, "priors", arrays)})
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES - 2**20:
        raise ValueError(f"These priors pass the limit of {MAX_BYTES >> 20} MiB for a file.")
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: its folder does not exist.")
    partial = target.with_name(f".varseg-{secrets.token_hex(8)}.part")
    try:
        with partial.open("xb") as file:
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read(kind: type[Saved], path: Path) -> Saved:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                if _HEADER not in arrays:
                    raise ValueError("it was not written by `Priors.save`")
                entries = cast(zipfile.ZipFile, arrays.zip).infolist()
                if sum(entry.file_size for entry in entries) > MAX_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MiB")
                header = json.loads(arrays[_HEADER].tobytes())
                if header["version"] != VERSION:
                    raise ValueError(
                        f"it has format version {header['version']} and this varseg reads version "
                        f"{VERSION}; upgrade varseg"
                    )
                model: Saved = _decode(kind, header["priors"], arrays)
                return model
        except ValueError as error:
            raise ValueError(f"Cannot load priors from {path}: {error}.") from error
        except _DAMAGE as error:
            raise ValueError(
                f"Cannot load priors from {path}: it is damaged, or no priors file ({error})."
            ) from error


# What zipfile, NumPy and `_decode` raise on bytes that are not what they claim to be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(LookupError, TypeError, AttributeError, ArithmeticError),
)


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


def _decode(hint: Any, value: Any, arrays: Any) -> Any:
    """Rebuild what the type hint describes. The file chooses values, never classes."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _decode(arguments[0], value, arrays)
    if origin is typing.Literal:
        return arguments[arguments.index(value)]
    if origin is tuple:
        hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return tuple(_decode(*pair, arrays) for pair in zip(hints, value, strict=True))
    if origin is np.ndarray or origin is typing.get_origin(Array):
        array = arrays[value]
        return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
    if issubclass(origin, Model):
        parts = typing.get_type_hints(origin)
        return origin(**{name: _decode(parts[name], part, arrays) for name, part in value.items()})
    if not isinstance(value, (int, float) if origin is float else origin):
        raise TypeError(f"{value!r} is no {origin.__name__}")
    return origin(value)
