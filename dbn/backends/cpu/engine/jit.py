"""How kernels are compiled and cached."""

from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import binding
from numba import njit, types
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

from dbn.backends.compile_cache import cached, versioned

Function = TypeVar("Function", bound=Callable[..., Any])

# A NumPy record, seen by kernels as a struct; a Matrix is one. Numba's own types have no stubs.
Record = Any
Span = tuple[int, int]  # start and stop

# Without Numba's runtime a kernel cannot allocate, and threads share no reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_linked_code: list[Any] = []  # kept alive for as long as its address is known to the linker


def entry_point(function: Function) -> Function:
    """Compile a kernel that Python calls. It releases the GIL and is cached on disk."""
    return cached(njit(nogil=True, **_OPTIONS)(versioned(function)))


def linked(*arguments: Any) -> Callable[[Function], Function]:
    """Compile a large kernel once and call it by name. Numba would redo it for every caller."""

    def compile_and_link(function: Function) -> Function:
        signature, name = types.void(*arguments), f"dbn{function.__name__}"
        options = {"_nrt": False, "error_model": "numpy"}
        compiled = cached(CFunc(versioned(function), (arguments, types.void), {}, options))
        compiled.compile()
        _linked_code.append(compiled)
        binding.add_symbol(name, compiled.address)
        return types.ExternalFunction(name, signature)

    return compile_and_link


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Like `kernel`, for the few lines inside a hot loop."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)
