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
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_directory() -> Path:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"from gateway.compiled import" in source or path.name == "arrays.py":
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
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def _bit_instruction(emit: Callable[[Any, Any, Any], Any]) -> Callable[[Any], int]:
    def typer(typing_context: Any, word: Any) -> tuple[Any, Callable[..., Any]]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, arguments[0], context.get_constant(numba.boolean, False))

        return numba.int64(numba.uint64), generate

    return cast(Callable[[Any], int], intrinsic(typer))


popcount = _bit_instruction(lambda builder, word, _: builder.ctpop(word))
lowest_bit = _bit_instruction(lambda builder, word, zero_is_poison: builder.cttz(word, zero_is_poison))
