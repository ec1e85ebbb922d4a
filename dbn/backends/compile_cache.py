"""Numba's cache of compiled kernels, made so that it can cost time but never stop the work."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from numba import config

from dbn.source import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])


def versioned(function: Function) -> Function:
    """Numba watches only a function's own file. This makes any edit to the back ends count."""
    function.__qualname__ += f"_{source_digest('backends')}"
    return function


def cached(kernel: Any) -> Any:
    """Turn on the cache of a Numba function that has not been compiled yet."""
    try:
        kernel.enable_caching()
    except RuntimeError:  # Numba found no folder that it may write in
        _warn(config.CACHE_DIR or Path(__file__).parent, "it cannot be written")
        return kernel
    cache = kernel._cache
    load, save = cache.load_overload, cache.save_overload

    def load_unless_damaged(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                cache.flush()
            return None

    def save_if_possible(*arguments: Any) -> None:
        try:
            save(*arguments)
        except Exception as error:
            _warn(cache.cache_path, getattr(error, "strerror", None) or "it is damaged")

    cache.load_overload, cache.save_overload = load_unless_damaged, save_if_possible
    return kernel


def _warn(folder: object, cause: str) -> None:
    if not _warned:
        _warned.append(folder)
        warnings.warn(
            f"Compiled kernels cannot be kept in {folder} ({cause}), so every start compiles them "
            "again. Set NUMBA_CACHE_DIR to a writable folder.",
            stacklevel=1,
        )


_warned: list[object] = []  # Python's own record of warnings is reset while Numba compiles
