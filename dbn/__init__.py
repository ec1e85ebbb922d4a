"""Deep belief networks: RBMs trained by contrastive divergence, fine-tuned with Rprop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.opening import load_dataset
    from .io.loading import load
    from .rbm.rbm import RBM
    from .rbm.sample_check import check_samples
    from .stack.belief_network import DBN
    from .stack.classifier import DBNClassifier
    from .stack.regressor import DBNRegressor
    from .study.planning.sweeps import sweep
    from .tabular.imputer import RBMImputer
    from .tabular.table_rbm import TableRBM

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
    "DBN": "stack.belief_network",
    "RBM": "rbm.rbm",
    "DBNClassifier": "stack.classifier",
    "DBNRegressor": "stack.regressor",
    "RBMImputer": "tabular.imputer",
    "TableRBM": "tabular.table_rbm",
    "check_samples": "rbm.sample_check",
    "load": "io.loading",
    "load_dataset": "data.opening",
    "sweep": "study.planning.sweeps",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dbn' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
