"""Where compiled kernels are kept between runs.

Numba's cache notices an edit to a kernel's own file but not to a callee's. So the cache directory is named
after the source of every file that has kernels, and an upgrade cannot run stale machine code.
"""

import hashlib
import logging
import os
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys

_USED_BY_KERNELS = ("arrays.py", "instructions.py")


@cache
def cache_directory() -> Path:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"\nfrom gateway.jit.compiled import" in source or path.name in _USED_BY_KERNELS:
            digest.update(source)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gateway"  # noqa: PTH111
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("CACHE_DIRECTORY") or user_cache
    return Path(root) / f"kernels-{digest.hexdigest()[:16]}"


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Points to our directory, even if that can only be read. Other code's Numba cache is left as it is."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._cache_path = str(cache_directory() / function.__module__)

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)


class _Entries(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """One kernel's cache. If it cannot be read or written, the kernel is compiled and works all the same."""

    _impl_class = _Entries

    def load_overload(self, signature: object, context: object) -> object:
        # Numba would first set up its whole compiler, which takes a third of a short command's time.
        # Machine code that is already compiled needs only the runtime.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            try:
                self._save_overload(signature, compiled)
            except (EOFError, pickle.UnpicklingError):  # an index that a power cut left damaged
                self.flush()
                self._save_overload(signature, compiled)
        except OSError as error:
            _warn_once(error.strerror)


@cache
def _warn_once(cause: str | None) -> None:
    logging.getLogger(__name__).warning(
        "Cannot keep compiled code in %s: %s. Every run will compile it again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write.",
        cache_directory().parent,
        cause,
    )
