"""Deep belief networks: RBMs trained by contrastive divergence, fine-tuned with Rprop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .models.classifier import DBNClassifier
    from .models.files import load
    from .models.rbm import RBM
    from .models.regressor import DBNRegressor
    from .models.stack import DBN

__version__ = "0.1.0"
__all__ = ["DBN", "RBM", "DBNClassifier", "DBNRegressor", "load"]

# Imported on first use: scikit-learn takes seconds, and `dbn --help` does not need it.
_MODULES = {
    "DBN": "stack",
    "RBM": "rbm",
    "DBNClassifier": "classifier",
    "DBNRegressor": "regressor",
    "load": "files",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dbn' has no attribute {name!r}")
    return getattr(import_module(f".models.{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
