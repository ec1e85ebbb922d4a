"""Whether the rows of a matrix are images, which get a larger network and less restraint."""

from typing import Any

import numpy as np

from dbn.backends.rows import Rows
from dbn.config.defaults import FEWEST_PIXELS

_MOST_ROWS, _MOST_VALUES = 500, 2**21
_ALIKE = 0.25  # the correlation of neighbours; it is 0.6 or more in digits and photographs


def look_like_images(X: Any) -> bool:
    """Many features that span one range from about 0, and are much like their neighbours.

    Categories and words are unlike their neighbours, and spectra and sensors differ in range.
    """
    if X.shape[1] < FEWEST_PIXELS:
        return False
    size = min(_MOST_ROWS, 2 + _MOST_VALUES // X.shape[1])
    which = np.sort(np.random.default_rng(0).permutation(X.shape[0])[:size])
    values = Rows(X).unscaled(which).astype(float)
    if values.min() < 0 or not values.any():
        return False
    values = values[:, np.ptp(values, axis=0) > 0] / values.max()
    spans_the_range = (values.min(axis=0) < 0.15) & (values.max(axis=0) > 0.7)
    if 2 * spans_the_range.sum() <= len(spans_the_range):
        return False
    values -= values.mean(axis=0)
    return bool(np.sum(values[:, 1:] * values[:, :-1]) > _ALIKE * np.sum(values**2))
