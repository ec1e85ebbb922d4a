"""An array or a list of images as an estimator's input."""

import math
from typing import Any

import numpy as np

from dbn.data.layouts import Layout
from dbn.errors import InputError

_MEASURED_ROWS, _OTHER_SCALE = 32, 100


def sides_of(X: Any) -> tuple[int, ...]:
    """Of each image. Plain rows have none."""
    if isinstance(X, list) and len(X) and isinstance(X[0], np.ndarray) and X[0].ndim > 1:
        if len(shapes := {np.shape(image) for image in X}) > 1:
            raise InputError(
                f"The images differ in shape, as {min(shapes)} and {max(shapes)}. Resize them to "
                "one, as load_dataset does with a folder."
            )
        return X[0].shape
    return tuple(X.shape[1:]) if len(getattr(X, "shape", ())) > 2 else ()


def flattened(X: Any) -> Any:
    return np.reshape(X, (len(X), -1)) if sides_of(X) else X


def brightest(X: Any) -> float:
    """Of a few rows' pixels."""
    return float(abs(X[:: 1 + X.shape[0] // _MEASURED_ROWS]).max())


def other_range(X: Any, usual: float | None) -> str | None:
    """What to say of pixels from 0 to 1 where those of 0 to 255 are due, or the other way round."""
    if usual and (seen := brightest(X)) and not 1 / _OTHER_SCALE < seen / usual < _OTHER_SCALE:
        return f"These pixels reach {seen:.3g}, and training's {usual:.3g}. Scale them alike."
    return None


def layout_for(model: Any, given: Any, n_features: int) -> Layout | None:
    """To draw its rows by. None if they are no pictures."""
    if given is None and not (given := getattr(model, "image_shape_", None)):
        side = math.isqrt(n_features)
        given = (side, side) if model._is_for_images and side**2 == n_features else (n_features,)
    layout = Layout.of(given, n_features)
    return layout if layout.shape.height > 1 else None
