"""How kernels are compiled and cached.

Numba's cache notices an edit to a kernel's own file but not to a callee's. So the cache directory is named
after the source of every file that has kernels, and an upgrade cannot run stale machine code.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_directory() -> Path:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"from gateway.jit.compiled import" in source or path.name in ("arrays.py", "instructions.py"):
            digest.update(source)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "gateway"
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("CACHE_DIRECTORY") or user_cache
    return Path(root) / f"kernels-{digest.hexdigest()[:16]}"


numba.config.CACHE_DIR = str(_cache_directory())


def kernel(function: Function) -> Function:
    """A function that Python calls. It releases the GIL. Call it with one set of types only."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def step(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, which spares it reference counting on every array."""
    options = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def in_python(function: Function) -> Function:
    """The plain Python form of a step, for a formula that both sides need."""
    return cast(Function, cast(Any, function).py_func)
