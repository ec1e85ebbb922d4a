"""Drawing rows from an RBM or a stack of them, freely or with some cells given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn import progress
from dbn.backends.interface import Machine, RBMParameters
from dbn.backends.rows import Rows, Scaling
from dbn.config import rules
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.ranges import unscaled
from dbn.seeds import Branch, generator
from dbn.units import NO_ENERGY, UnitLayer, Units

from .inference import gibbs
from .inference.sampling import Trained, require_room
from .suitability import Values


@dataclass(frozen=True)
class Request:
    """The arguments of `sample`."""

    n_samples: int
    given: Data | None
    start: Data | None
    n_steps: int
    tempering: int
    means: bool
    seed: int
    class_number: int | None = None  # the top RBM's last visible units are then the classes


@dataclass(frozen=True)
class Columns:
    """The user's, and how they become the lowest visible units."""

    width: int
    names: Any
    scaling: Scaling | None


def draw(
    below: Sequence[Machine], top: Trained, columns: Columns, request: Request
) -> NDArray[np.float64]:
    """Gibbs sampling in the top RBM, then one pass down. Only a lone RBM can be given cells."""
    _check(top.machine, request)
    machines, scaling = [*below, top.machine], columns.scaling
    units = machines[0].visible.spans[0].units
    given, start = (_rows(getattr(request, n), n, columns, units) for n in ("given", "start"))
    n_rows = max(request.n_samples, *(len(rows) for rows in (given, start, ()) if rows is not None))
    require_room(machines, n_rows)

    def scaled(rows: NDArray[np.float64]) -> NDArray[Any]:
        return Rows(rows, scaling).take(slice(None)).clip(*units.bounds)

    rng, clamped, states = generator(request.seed, Branch.SAMPLING), None, None
    if given is not None:
        given = _repeated(given, n_rows, "given")
        is_given = ~np.isnan(given)
        sources = slice(None) if scaling is None or scaling.columns is None else scaling.columns
        clamped = scaled(np.nan_to_num(given)), is_given[:, sources]
    if start is not None:
        states = scaled(_repeated(start, n_rows, "start"))
        for machine in below:
            states = gibbs.draw_hidden(top.backend, machine, states, rng)
    if request.class_number is not None:
        _, first, stop = top.machine.visible.spans[-1]
        classes = np.tile(np.arange(stop) - first, (n_rows, 1))
        clamped = (classes == request.class_number).astype(np.float32), classes >= 0
        states = None if states is None else np.pad(states, ((0, 0), (0, stop - first)))
        machines[-1] = _without_classes(top.machine)
    with progress.bar("Sampling", request.n_steps):
        hidden = top.run_chains(n_rows, request.n_steps, request.tempering, rng, states, clamped)
    drawn = gibbs.pass_down(top.backend, machines, hidden, bool(request.means), rng)
    rows = unscaled(drawn, scaling, columns.width)
    return rows if given is None else np.where(is_given, given, rows)


def _check(top: Machine, request: Request) -> None:
    rules.whole(1, 100).check("n_samples", request.n_samples)
    rules.repetitions(1, 1000).check("n_steps", request.n_steps)
    if not top.hidden.is_bounded and not top.visible.spans[0].units.is_bounded:
        raise InputError(
            "Rectified units on unbounded ones cannot be sampled, since their Gibbs chains grow "
            "without limit. Use Bernoulli hidden units."
        )
    rules.repetitions(0, 100).check("tempering", request.tempering)
    if request.tempering and not top.hidden.has_energy:
        raise InputError(NO_ENERGY)


def _without_classes(machine: Machine) -> Machine:
    """It has the same p(v | h) for the other units."""
    *spans, (_, first, _) = machine.visible.spans
    weights, visible_bias, hidden_bias = vars(machine.parameters).values()
    parameters = RBMParameters(weights[:first], visible_bias[:first], hidden_bias)
    return replace(machine, parameters=parameters, visible=UnitLayer(tuple(spans)))


def _rows(table: Any, name: str, columns: Columns, units: Units) -> NDArray[np.float64] | None:
    if table is None:
        return None
    names, width, scaling = columns.names, columns.width, columns.scaling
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
        counts = Rows(rows, scaling).n_categories
        Values(rows, names, f"In given, {hint}. ").require(units.name, counts)
    return rows


def _repeated(rows: NDArray[np.float64], n_rows: int, name: str) -> NDArray[np.float64]:
    if len(rows) not in (1, n_rows):
        raise InputError(
            f"{name} has {len(rows)} rows for {n_rows} samples. Give one row, or one for each."
        )
    return np.broadcast_to(rows, (n_rows, rows.shape[1]))
