"""Drawing rows from an RBM or a stack of them, freely or with some cells given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn import progress
from dbn.backends.rows import Rows, Scaling
from dbn.config import rules
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.ranges import unscaled
from dbn.seeds import Branch, generator
from dbn.suitability import Values
from dbn.units import NO_ENERGY

from .boltzmann import BoltzmannLayer, check_room
from .inference import gibbs
from .label_rbm import LabelRBM
from .tied import TiedLayer


@dataclass(frozen=True)
class Request:
    """The arguments of `sample`."""

    n_samples: int
    given: Data | None
    start: Data | None
    n_steps: int
    tempering: int | None
    means: bool
    seed: int
    class_number: int | None = None


def draw(
    model: Any, layers: Sequence[TiedLayer], scaling: Scaling | None, request: Request
) -> NDArray[np.float64]:
    """Gibbs sampling in the top RBM, then one pass down. Given cells clamp the lowest RBM."""
    rules.whole(1, 100).check("n_samples", request.n_samples)
    rules.repetitions(1, 1000).check("n_steps", request.n_steps)
    rbms = [layer for layer in layers if isinstance(layer, BoltzmannLayer)]
    rbms = rbms if request.given is None else rbms[:1]
    tempering = _tempering(rbms, request.tempering)
    given, start = (_rows(model, rbms[0], scaling, request, name) for name in ("given", "start"))
    n_rows = max(request.n_samples, *(len(rows) for rows in (given, start, ()) if rows is not None))
    check_room(rbms, n_rows)

    top, rng = rbms[-1], generator(request.seed, Branch.SAMPLING)
    backend, machines = top._backend(), [rbm._machine() for rbm in rbms]
    clamped, states = None, None
    if given is not None:
        given = _repeated(given, n_rows, "given")
        is_given = ~np.isnan(given)
        units = slice(None) if scaling is None or scaling.columns is None else scaling.columns
        clamped = _scaled(np.nan_to_num(given), rbms[0], scaling), is_given[:, units]
    if start is not None:
        states = _scaled(_repeated(start, n_rows, "start"), rbms[0], scaling)
        for machine in machines[:-1]:
            states = gibbs.draw_hidden(backend, machine, states, rng)
    if isinstance(top, LabelRBM):
        assert request.class_number is not None
        clamped = top.clamped_to(request.class_number, n_rows)
        states = None if states is None else np.pad(states, ((0, 0), (0, top.n_classes)))
        machines[-1] = top.without_labels()
    with progress.bar("Sampling", request.n_steps):
        hidden = top._run_chains(n_rows, request.n_steps, tempering, rng, states, clamped)
    drawn = gibbs.pass_down(backend, machines, hidden, bool(request.means), rng)
    rows = unscaled(drawn, scaling, _width(model))
    return rows if given is None else np.where(is_given, given, rows)


def _tempering(rbms: Sequence[BoltzmannLayer], asked: int | None) -> int:
    if not rbms:
        raise InputError("Only RBMs can be sampled, and this model has none. Pretrain with them.")
    top = rbms[-1]
    if not top._hidden.is_bounded and not top._visible.is_bounded:
        raise InputError(
            "Rectified units on unbounded ones cannot be sampled, since their Gibbs chains grow "
            "without limit. Use Bernoulli hidden units."
        )
    rules.repetitions(0, 100).check("tempering", steps := top.tempering if asked is None else asked)
    if steps and not top._hidden.has_energy:
        raise InputError(NO_ENERGY)
    return steps


def _rows(
    model: Any, lowest: TiedLayer, scaling: Scaling | None, request: Request, name: str
) -> NDArray[np.float64] | None:
    if (table := getattr(request, name)) is None:
        return None
    names, width = getattr(model, "feature_names_in_", None), _width(model)
    hint = "NaN marks the cells to draw"
    if isinstance(table, pd.Series) and not isinstance(table.index, pd.RangeIndex):
        table = table.to_frame().T
    if names is not None and isinstance(table, pd.DataFrame):
        if len(strangers := table.columns.difference(names)):
            raise InputError(f"{name} has the column {strangers[0]!r}, which the model lacks.")
        table = table.reindex(columns=names)
    try:
        table = table.toarray() if hasattr(table, "toarray") else table
        rows = np.atleast_2d(
            np.asarray(table.astype(float) if hasattr(table, "iloc") else table, float)
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} must be rows of numbers. In given, {hint}.") from None
    if rows.shape[1:] != (width,) or not len(rows):
        raise InputError(
            f"{name} has the shape {rows.shape}, and the model has {width} columns. Give whole "
            f"rows; in given, {hint}."
        )
    if np.isinf(rows).any() or (name == "start" and np.isnan(rows).any()):
        raise InputError(f"{name} has a value that is not finite. Only in given, {hint}.")
    if scaling is None or scaling.is_one_hot:
        counts = lowest._n_categories if scaling else None
        Values(rows, names, f"In given, {hint}. ").require(lowest.visible_units, counts)
    return rows


def _width(model: Any) -> int:
    if hasattr(model, "encoding_"):
        return model.encoding_.width
    return model._n_features if isinstance(model, TiedLayer) else model.n_features_in_


def _repeated(rows: NDArray[np.float64], n_rows: int, name: str) -> NDArray[np.float64]:
    if len(rows) not in (1, n_rows):
        raise InputError(
            f"{name} has {len(rows)} rows for {n_rows} samples. Give one row, or one for each."
        )
    return np.broadcast_to(rows, (n_rows, rows.shape[1]))


def _scaled(rows: NDArray[np.float64], lowest: TiedLayer, scaling: Scaling | None) -> NDArray[Any]:
    return Rows(rows, scaling).take(slice(None)).clip(*lowest._visible.bounds)
