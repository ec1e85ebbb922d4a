"""What a model sees of one column's window, and which of these views suit a column."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from dbn.data.columns.kinds import Values

_QUIETEST = 1e-3  # of a spectrum's mean; the logarithm of anything less is noise
_SHORTEST = 8  # steps of a window that can show noise to be white
_WHITE = 0.15  # the largest autocorrelation
_DRIFT = 5  # times the variance that noise gives a window's mean
_UNSTEADY = 1.5  # times the deviation that chance gives a window's spread


def _shape(windows: Values) -> Values:
    return windows - windows.mean(axis=1, keepdims=True)


def _ramp(length: int) -> Values:
    """Of length 1."""
    ramp = np.arange(length) - (length - 1) / 2
    return ramp / max(np.sqrt(np.sum(ramp**2)), 1e-9)


def _slope(windows: Values) -> Values:
    return np.einsum("rw,w->r", _shape(windows), _ramp(windows.shape[1]))[:, None]


def _log_spectrum(windows: Values) -> Values:
    """Through a Hann window, without which a strong tone would leak into every frequency."""
    taper = np.hanning(windows.shape[1] + 2)[1:-1]
    sizes = np.abs(fft.rfft(_shape(windows) * taper)) / taper.sum()
    return np.log(sizes + _QUIETEST * sizes.mean(axis=1, keepdims=True) + 1e-30)


# From (rows, steps) to (rows, features). Model files hold these names.
VIEWS: dict[str, Callable[[Values], Values]] = {
    "mean": lambda windows: windows.mean(axis=1, keepdims=True),
    "last": lambda windows: windows[:, -1:],
    "slope": _slope,
    "spread": lambda windows: windows.std(axis=1, keepdims=True),
    "steps": lambda windows: windows,
    "shape": _shape,  # apart from its level, a shape is known again at any other
    "changes": lambda windows: windows[:, :-1] - windows[:, -1:],
    "spectrum": _log_spectrum,
}
SUMMARY = ["mean", "slope", "last"]


def summaries(windows: dict[str, Values], is_forced: bool) -> dict[str, list[str]]:
    """The views of those columns whose steps would only be noise to learn by heart.

    That is so where most columns drift slowly under white noise, as with wear. No label is asked.
    """
    noises = {name: _noise_in(values) for name, values in windows.items()}
    white = {name: noise for name, noise in noises.items() if is_forced or _is_white(noise)}
    drifting = [
        name
        for name, noise in white.items()
        if is_forced or windows[name].mean(axis=1).var() * noise.shape[1] > _DRIFT * noise.var()
    ]
    if 2 * len(drifting) <= len(windows):
        return {}
    return {
        name: (SUMMARY if name in drifting else ["last"]) + ["spread"] * _is_unsteady(noise)
        for name, noise in white.items()
    }


def _noise_in(windows: Values) -> Values:
    return _shape(windows) - _slope(windows) * _ramp(windows.shape[1])


def _is_white(noise: Values) -> bool:
    """Taking out a line leaves white noise an autocorrelation of about -2 / steps."""
    if (length := noise.shape[1]) < _SHORTEST or not noise.any():
        return False
    sums = fft.irfft(np.sum(np.abs(fft.rfft(noise, 2 * length)) ** 2, axis=0))
    correlations = sums[1 : length // 2] / sums[0]
    return bool(correlations.max() < _WHITE and correlations.min() > -_WHITE - 2 / length)


def _is_unsteady(noise: Values) -> bool:
    spreads = noise.std(axis=1)
    return bool(spreads.std() * np.sqrt(2 * noise.shape[1]) > _UNSTEADY * spreads.mean())
