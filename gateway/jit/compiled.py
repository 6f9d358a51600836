"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from gateway.jit.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """A function that Python calls. It releases the GIL. Call it with one set of types only."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, which spares it reference counting on every array."""
    options = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def in_python(function: Function) -> Function:
    """The plain Python form of a step, for a formula that both sides need."""
    return cast(Function, cast(Any, function).py_func)
