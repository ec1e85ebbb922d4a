"""How unexpected each cell is, given the rest of its row. Nothing is sampled."""

import numpy as np
from scipy.special import expit, log_softmax

from dbn.backends.interface import Backend, Doubles, Layer
from dbn.backends.rows import Rows
from dbn.data.columns.kinds import UNKNOWN
from dbn.rbm.inference.gibbs import hidden_field, visible_field
from dbn.units import LINEAR

from .bins import Bins
from .model import JointModel
from .residuals import Residuals

_MEAN_FIELD_STEPS = 4
_NOISE = 0.01  # variance, so that a hair's breadth off an exact relation is no alarm
_TRIMMED, _TRIMMINGS, _LARGEST_SQUARE = 0.18, 3, 25
_CORES_SHARE = 0.25
_GUILTY, _MOST_CULPRITS = 8.0, 3  # nats, and cells of a row
_FURTHEST = 1e6  # standard deviations


def surprisals(backend: Backend, model: JointModel, values: Doubles) -> Doubles:
    """In nats, and NaN for a missing value.

    A cell's has up to three parts: the improbability of its code, for its bin's width; its
    departure from what the other numbers lead one to expect; and its distance from the range.
    """
    return np.vstack([_of(backend, model, values[piece]) for piece in model.pieces(len(values))])


def joint_surprisals(
    backend: Backend, model: JointModel, core: JointModel | None, values: Doubles
) -> Doubles:
    """A model learns a cluster of outliers as ordinary, so one of the central rows has a say."""
    found = surprisals(backend, model, values)
    return found + _CORES_SHARE * (surprisals(backend, core, values) - found) if core else found


def central_rows(model: JointModel, values: Doubles) -> np.ndarray:
    """Those whose numbers lie nearest to the central rows' means."""
    scaled = np.ma.masked_invalid([values[:, i] / bins.scale for i, bins in model.numeric]).T
    is_central = np.ones(len(values), bool)
    for _ in range(_TRIMMINGS):
        central = scaled[is_central]
        squares = ((scaled - central.mean(axis=0)) / central.std(axis=0).clip(0.5)) ** 2
        distances = squares.clip(0, _LARGEST_SQUARE).mean(axis=1).filled(0)
        is_central = distances <= np.quantile(distances, 1 - _TRIMMED)
    return is_central


def is_far(model: JointModel, values: Doubles) -> np.ndarray:
    """Whether a row has a number that lies outside the training range by more than its length."""
    found = np.zeros(len(values), bool)
    for i, bins in model.numeric:
        found |= bins.beyond(values[:, i]) > bins.span
    return found


def _blamed(residuals: Residuals, departures: Doubles) -> Doubles:
    """Beside one wild cell, all others look wrong. It gets what they lose once it is set aside."""
    found, departures = residuals.surprisals(departures, _NOISE), departures.copy()
    for _ in range(min(_MOST_CULPRITS, departures.shape[1] - 1)):
        suspects = np.where(np.isnan(departures), 0, found)
        (rows,) = np.nonzero(suspects.max(axis=1) > _GUILTY)
        culprits = suspects[rows].argmax(axis=1)
        departures[rows, culprits] = np.nan
        again = residuals.surprisals(departures[rows], _NOISE)
        relief = np.where(np.isnan(departures[rows]), 0, found[rows] - again).clip(0)
        found[rows] -= relief
        found[rows, culprits] += relief.sum(axis=1)
    return found


def _of(backend: Backend, model: JointModel, values: Doubles) -> Doubles:
    layout, machine = model.layout, model.machine
    weights, bias, _ = vars(model.parameters).values()
    codes = layout.encode(values)
    visible, is_missing = layout.units(codes), layout.spread(codes < 0)
    for _ in range(_MEAN_FIELD_STEPS if is_missing.any() else 1):
        field = hidden_field(backend, machine, Rows(visible))
        means = layout.layer.mean(visible_field(backend, machine, expit(field)))
        visible = np.where(is_missing, means, visible)

    result = np.empty(values.shape)
    for i, (_, start, stop) in enumerate(layout.layer.spans):
        # The hidden units, as they would be if this cell were not known.
        own = weights[start:stop]
        others = expit(field - own[codes[:, i]] + layout.shares[start:stop] @ own)
        logs = log_softmax(
            backend.forward([Layer(own.T, bias[start:stop], LINEAR)], Rows(others)), 1
        )
        result[:, i] = -logs[np.arange(len(codes)), codes[:, i]]
        if not isinstance(column := model.columns[i], Bins):
            result[values[:, i] == UNKNOWN, i] = column.surprisal_of_unknown
    departures = model.departures(layout.split(means), values).clip(-_FURTHEST, _FURTHEST)
    for own, (i, bins) in zip(_blamed(model.residuals, departures).T, model.numeric, strict=True):
        outside = np.minimum(bins.beyond(values[:, i]) / bins.scale, _FURTHEST)
        result[:, i] += bins.log_widths()[codes[:, i]] + own + outside * (outside + 2)
    return np.where(np.isnan(values), np.nan, result)
