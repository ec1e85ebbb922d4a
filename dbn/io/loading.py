"""Reading a model file."""

import os
from pathlib import Path
from typing import Any

from dbn.stack import belief_network, classifier, regressor, series_model, table_model  # noqa: F401  (they declare what files may hold)
from dbn.stack.autoencoding import estimator  # noqa: F401  (it declares what files may hold)
from dbn.tabular import imputer, in_time, table_rbm  # noqa: F401  (they declare what files may hold)

from .model_files import read_model


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``dbn fit`` wrote. It runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        A model file of this or an earlier version.

    Returns
    -------
    estimator
        On the CPU. A model from ``dbn fit`` takes a raw table, and its network is `estimator_`.

    Raises
    ------
    ValueError
        If the file is damaged, foreign, or from a newer version.

    Examples
    --------
    >>> from dbn import RBM, load
    >>> RBM(3, random_state=0).fit([[0, 1], [1, 0]]).save("rbm.dbn")
    >>> load("rbm.dbn").components_.shape
    (3, 2)
    """
    return read_model(Path(path))
