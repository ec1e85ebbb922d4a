"""What the estimators that are fine-tuned share: they take tables, and become torch modules."""

from dataclasses import dataclass
from functools import wraps
from importlib.util import find_spec
from typing import Any

from sklearn.utils.validation import check_is_fitted

from dbn.config import rules
from dbn.data.columns.encoding import Encoding
from dbn.errors import InputError
from dbn.estimator import Data

from .frames import new_matrix, training_matrix
from .stack import StackEstimator


@dataclass(eq=False, repr=False, kw_only=True)
class TunedStack(StackEstimator):
    pretrain_layers: int | None = None

    @wraps(StackEstimator.sample)
    def sample(self, *arguments: Any, **options: Any) -> Any:
        if hasattr(self, "encoding_") and options.keys() & {"given", "start"}:
            raise InputError("To complete rows that have text or gaps, use TableRBM.")
        rows = super().sample(*arguments, **options)
        return self.encoding_.decode(rows) if hasattr(self, "encoding_") else rows

    def to_torch(self) -> Any:
        """A copy of the network as a torch module, to train on or to build into another.

        Returns
        -------
        torch.nn.Module
            It takes unscaled rows as a tensor, and its `encode` makes one of whatever `predict`
            takes. A classifier's gives logits, whose softmax is `predict_proba`, a
            regressor's gives targets, and an autoencoder's reconstructions. Its `features` is
            `transform`.

        Examples
        --------
        >>> from dbn import DBNClassifier
        >>> network = DBNClassifier((4,)).fit([[0], [1], [8], [9]], list("aabb")).to_torch()
        >>> tuple(network(network.encode([[2]])).shape)
        (1, 2)
        """
        check_is_fitted(self)
        return torch_network(self, getattr(self, "encoding_", None))

    def _training_data(self, X: Data) -> Data:
        return training_matrix(self, X, super()._training_data)

    def _new_data(self, X: Data) -> Data:
        return new_matrix(self, X, super()._new_data)

    def _n_pretrained(self) -> int | None:
        if self.pretrain_layers is not None:
            rules.whole(0, 1).check("pretrain_layers", self.pretrain_layers)
        return self.pretrain_layers

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")


def torch_network(model: TunedStack, encoding: Encoding | None) -> Any:
    if not find_spec("torch"):
        raise ImportError("to_torch needs torch. Run: pip install 'dbn-toolkit[torch]'.")
    from dbn.io.torch_network import TorchNetwork

    return TorchNetwork(model, encoding)
