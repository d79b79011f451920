"""Named arrays in a .npz file, written whole or not at all, and read without trusting the file."""

import io
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from varseg._core.types import Array

MAX_BYTES = 2**28


def write(arrays: Mapping[str, Any], path: Path) -> None:
    """Write beside `path` and then rename, so that a failure leaves any old file whole."""
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES - 2**20:
        raise ValueError(f"Cannot save {path}: it would pass the limit of {MAX_BYTES >> 20} MiB.")
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"Cannot save {path}: a folder or a device has that name.")
    partial = target.with_name(f".varseg-{secrets.token_hex(8)}.part")
    try:
        with partial.open("xb") as file:
            if target.exists():  # A file that was private stays so.
                shutil.copymode(target, partial)
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


class Reader:
    """Unlike `np.load`, it allocates no more than the file holds, and verifies every checksum."""

    def __init__(self, file: BinaryIO) -> None:
        if file.seek(0, os.SEEK_END) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        self._zip = zipfile.ZipFile(file)
        self._entries = {
            entry.filename.removesuffix(".npy"): entry for entry in self._zip.infolist()
        }
        if sum(entry.file_size for entry in self._entries.values()) > MAX_BYTES:
            raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MiB")

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def take(self, name: str, max_bytes: int = MAX_BYTES) -> Array:
        """An array of numbers, in native order. Each is given once, so none can be multiplied."""
        entry = self._entries.pop(name)
        if entry.file_size > max_bytes:
            raise ValueError(f"its entry {name} is too large")
        # zipfile puts no bound on what the other methods unpack.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile(f"{name} has a foreign compression")
        with self._zip.open(entry) as stream:
            content = io.BytesIO(stream.read(entry.file_size))
        np.lib.format.read_magic(content)
        shape, _, dtype = np.lib.format.read_array_header_1_0(content)
        if dtype.kind not in "uif":
            raise ValueError(f"{name} holds pickles or text, not numbers")
        if math.prod(shape) * dtype.itemsize != entry.file_size - content.tell():
            raise zipfile.BadZipFile(f"{name} does not hold the shape that it declares")
        content.seek(0)
        array = np.lib.format.read_array(content, allow_pickle=False)
        return np.asarray(array, dtype.newbyteorder("="), order="C")
