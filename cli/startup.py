"""Shortening the command's start, most of which is scikit-learn's imports."""

import gc
import importlib
import sys
from types import ModuleType
from typing import Any


def hurry_imports() -> None:
    # Imports create a million long-lived objects, and scanning them for cycles finds none.
    gc.set_threshold(1_000_000)
    _defer("scipy.stats")  # a second, for something that scikit-learn imports and we seldom use


def _defer(name: str) -> None:
    """Make `import name` free, until something in it is used.

    The standard LazyLoader will not do: a second `import` statement is enough to trigger it.
    """

    def load(attribute: str) -> Any:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(importlib.import_module(name), attribute)

    stand_in = ModuleType(name)
    stand_in.__getattr__ = load  # type: ignore[method-assign, assignment]
    sys.modules.setdefault(name, stand_in)
