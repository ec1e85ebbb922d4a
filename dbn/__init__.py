"""Deep belief networks: RBMs trained by contrastive divergence, fine-tuned with Rprop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.opening import load_dataset
    from .estimators.belief_network import DBN
    from .estimators.classifier import DBNClassifier
    from .estimators.imputer import RBMImputer
    from .estimators.loading import load
    from .estimators.rbm import RBM
    from .estimators.regressor import DBNRegressor
    from .estimators.table_rbm import TableRBM
    from .generative.sample_check import check_samples
    from .study.sweeps import sweep

__version__ = "0.1.0"
__all__ = [
    "DBN",
    "RBM",
    "DBNClassifier",
    "DBNRegressor",
    "RBMImputer",
    "TableRBM",
    "check_samples",
    "load",
    "load_dataset",
    "sweep",
]

# Imported on first use: scikit-learn takes seconds, and `dbn --help` does not need it.
_MODULES = {
    "DBN": "estimators.belief_network",
    "RBM": "estimators.rbm",
    "DBNClassifier": "estimators.classifier",
    "DBNRegressor": "estimators.regressor",
    "RBMImputer": "estimators.imputer",
    "TableRBM": "estimators.table_rbm",
    "check_samples": "generative.sample_check",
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
