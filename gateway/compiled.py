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
from numba.core.cgutils import false_bit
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


def in_python(function: Function) -> Function:
    """The plain Python form of a step, for a formula that both sides need."""
    return cast(Function, cast(Any, function).py_func)


def _instruction(argument: Any, emit: Callable[[Any, Any, Any], Any]) -> Callable[[Any], int]:
    """A machine instruction that Python has no spelling for. LLVM supplies it on every processor."""

    def typer(typing_context: Any, value: Any) -> tuple[Any, Callable[..., Any]]:
        return numba.int64(argument), lambda context, builder, _, values: emit(context, builder, values[0])

    return cast(Callable[[Any], int], intrinsic(typer))


def _atomic_increment(context: Any, builder: Any, array: Any) -> Any:
    first = context.make_array(numba.int64[::1])(context, builder, array).data
    return builder.atomic_rmw("add", first, context.get_constant(numba.int64, 1), "monotonic")


popcount = _instruction(numba.uint64, lambda _, builder, word: builder.ctpop(word))
lowest_bit = _instruction(numba.uint64, lambda _, builder, word: builder.cttz(word, false_bit))
take_ticket = _instruction(numba.int64[::1], _atomic_increment)  # `array[0]++`, safe between threads
