"""Deep belief networks: RBMs trained by contrastive divergence, fine-tuned with Rprop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.opening import load_dataset
    from .estimators.classifier import DBNClassifier
    from .estimators.loading import load
    from .estimators.rbm import RBM
    from .estimators.regressor import DBNRegressor
    from .estimators.stack import DBN
    from .study.sweeps import sweep

__version__ = "0.1.0"
__all__ = ["DBN", "RBM", "DBNClassifier", "DBNRegressor", "load", "load_dataset", "sweep"]

# Imported on first use: scikit-learn takes seconds, and `dbn --help` does not need it.
_MODULES = {
    "DBN": "estimators.stack",
    "RBM": "estimators.rbm",
    "DBNClassifier": "estimators.classifier",
    "DBNRegressor": "estimators.regressor",
    "load": "estimators.loading",
    "load_dataset": "data.opening",
    "sweep": "study.sweeps",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dbn' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
