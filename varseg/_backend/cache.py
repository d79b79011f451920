"""Compiled kernels on disk. A cache that is stale, damaged or unwritable only costs time."""

import contextlib
import hashlib
import inspect
import pickle
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

from varseg._backend.threads import checkpoint

_DIGEST_BYTES = 32


class Cache(FunctionCache):
    """One checksummed file for each signature.

    Numba's own index numbers its files as they come, so processes that compile two signatures at
    once can swap their code. It also raises for ever on a damaged file, and misses edits to
    callees in other files.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        checkpoint()  # A compilation may follow.
        target_context.refresh()
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if digest != self._digest(payload):
            return None
        return self._impl.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        path, payload = self._path(sig, data.codegen), dumps(self._impl.reduce(data))
        partial = path.with_suffix(f".{secrets.token_hex(8)}.part")
        with contextlib.suppress(OSError):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(self._digest(payload) + payload)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _path(self, sig: Any, codegen: Any) -> Path:
        variant = sig, codegen.magic_tuple(), vars(numba.config)["BOUNDSCHECK"], numba.__version__
        name = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{name}.nbc")

    def _digest(self, payload: bytes) -> bytes:
        """Of the machine code together with the sources that it was compiled from."""
        sources = b"".join(path.read_bytes() for path in sorted(_source_files(self._py_func)))
        return hashlib.sha256(sources + payload).digest()


def _source_files(function: Callable[..., Any]) -> set[Path]:
    used = (function.__globals__.get(name) for name in function.__code__.co_names)
    callees = [inspect.unwrap(value) for value in used if value is not None and is_jitted(value)]
    return {Path(function.__code__.co_filename)}.union(*map(_source_files, callees))
