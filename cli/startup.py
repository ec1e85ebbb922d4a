"""Importing scikit-learn in half the time."""

import importlib
import sys
from types import ModuleType

# scikit-learn imports these for a few helpers that a run on a named data set never calls.
_DEFERRED = ("scipy.stats", "pandas")


def import_scikit_learn() -> None:
    """Hand it stand-ins that import the real module on first use.

    The standard LazyLoader will not do: an `import` statement is enough to trigger it.
    """
    stand_ins = {name: _StandIn(name) for name in _DEFERRED if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        importlib.import_module("sklearn")
    finally:
        for name in stand_ins:
            _withdraw(name)


class _StandIn(ModuleType):
    def __getattr__(self, attribute: str) -> object:
        _withdraw(self.__name__)
        return getattr(importlib.import_module(self.__name__), attribute)


def _withdraw(name: str) -> None:
    if isinstance(sys.modules.get(name), _StandIn):
        del sys.modules[name]
