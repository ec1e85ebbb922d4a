"""What all the estimators share."""

import os
import re
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .backends import get_backend
from .backends.interface import Backend
from .config import rules
from .errors import InputError
from .io.model_files import write_model

Data = Any  # an array-like, a DataFrame or a sparse matrix, of shape (rows, features)

INPUT_STATE: tuple[str, ...] = ("n_features_in_", "feature_names_in_")


class Saveable:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `dbn.load` reads, in this and later versions.

        A pickle is good for one version only.

        Parameters
        ----------
        path : str or path-like
            A file that is there is replaced only once the new one is whole.

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(2).fit([[0, 1], [1, 0]]).save("model.dbn")
        """
        check_is_fitted(self)
        write_model(self, Path(path))


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Saveable, BaseEstimator):
    """Dataclasses write the constructors, which only store their arguments."""

    random_state: int | np.random.RandomState | None = None
    device: str = "cpu"
    n_threads: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _backend(self) -> Backend:
        if self.n_threads is not None:
            rules.whole(1, 4).check("n_threads", self.n_threads)
        return get_backend(self.device, self.n_threads)

    def _seed(self, instead: Any = None) -> int:
        state = self.random_state if instead is None else instead
        if not isinstance(state, Integral):
            return int(check_random_state(state).randint(2**31))
        if int(state) < 0:
            raise InputError(f"random_state must be 0 or more, such as 0; got {state}.")
        return int(state)

    def _training_data(self, X: Data) -> Data:
        self._forget()
        try:
            return validate_data(self, X, accept_sparse="csr")
        except ValueError as error:
            if not (cause := re.match(".*(contains NaN|strings|convert string).*", str(error))):
                raise
            raise InputError(
                f"{cause[0].rstrip('.')}. TableRBM takes gaps and text, and categorical units take "
                "the codes from OrdinalEncoder."
            ) from None

    def _forget(self) -> None:
        """So that a failure cannot leave parts of two models."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _new_data(self, X: Data) -> Data:
        if self._is_plain_and_small(X):
            return X
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _is_plain_and_small(self, X: Data) -> bool:
        """For a few rows, scikit-learn's validation takes longer than the network."""
        return (
            type(X) is np.ndarray
            and X.dtype.kind == "f"
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and 0 < len(X) <= 100
            and not hasattr(self, "feature_names_in_")
            and self.__sklearn_is_fitted__()
            and bool(np.isfinite(X).all())
        )

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError
