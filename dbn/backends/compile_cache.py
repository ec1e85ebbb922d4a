"""Numba's cache of compiled kernels, made so that it can cost time but never stop the work."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from numba import config

from dbn.errors import MachineWarning
from dbn.progress import log
from dbn.source import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_events: set[str] = set()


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
    # `load_overload` would first import all of Numba's library, which only compiling needs.
    load, save = cache._load_overload, cache.save_overload

    def load_unless_damaged(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                cache.flush()
            return None

    def load_or_announce(*arguments: Any) -> Any:
        if (compiled := load_unless_damaged(*arguments)) is None and _is_first("compilation"):
            log.info("Compiling kernels for this machine. Only the first run waits for that.")
        return compiled

    def save_if_possible(*arguments: Any) -> None:
        try:
            save(*arguments)
        except Exception as error:
            _warn(cache.cache_path, getattr(error, "strerror", None) or "it is damaged")

    cache.load_overload, cache.save_overload = load_or_announce, save_if_possible
    return kernel


def _warn(folder: object, cause: str) -> None:
    if _is_first("warning"):
        warnings.warn(
            f"Compiled kernels cannot be kept in {folder} ({cause}), so every start compiles them "
            "again. Set NUMBA_CACHE_DIR to a writable folder.",
            MachineWarning,
            stacklevel=1,
        )


def _is_first(event: str) -> bool:
    """In this process. Python's own record of warnings is reset while Numba compiles."""
    is_first = event not in _events
    _events.add(event)
    return is_first
