"""Commands whose code, and the library with it, is imported only once they run."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any


def runs_in(module: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The decorated function gives the name and help. Its namesake in `actions` does the work."""

    def decorate(declared: Callable[..., None]) -> Callable[..., None]:
        @wraps(declared)
        def call(**arguments: Any) -> None:
            getattr(import_module(f"dbn_cli.actions.{module}"), declared.__name__)(**arguments)

        return call

    return decorate
