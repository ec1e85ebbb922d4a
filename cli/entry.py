"""The `dbn` program. It imports nothing slow before it is ready for Ctrl-C."""

import atexit
import gc
import sys
import threading
from importlib import import_module
from types import ModuleType
from typing import Any

from .interrupts import stop_now, watch_for_ctrl_c

_OBJECTS_PER_COLLECTION = 100_000


def main() -> None:
    interrupted = watch_for_ctrl_c()
    # Imports make half a million objects and little garbage. Python would search them all many
    # times over, and again as it exits.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    import_on_first_use("scipy.stats")  # most of scikit-learn's import, and seldom called
    try:
        import_module("dbn_cli.main").run_commands()
    except SystemExit:
        raise
    except BaseException as error:
        # An import that is interrupted may raise something else.
        if isinstance(error, KeyboardInterrupt) or interrupted.wait(0.05):
            stop_now()
        raise


def import_on_first_use(name: str) -> None:
    """Unlike `importlib.util.LazyLoader`, this outlasts another package's `import name`."""
    stand_in, lock = ModuleType(name), threading.Lock()

    def load(attribute: str) -> Any:
        if attribute == "__file__":  # `inspect` asks every module for it
            raise AttributeError(attribute)
        with lock:
            if sys.modules.get(name) is stand_in:
                del sys.modules[name]
        return getattr(import_module(name), attribute)

    vars(stand_in)["__getattr__"] = load
    sys.modules.setdefault(name, stand_in)
