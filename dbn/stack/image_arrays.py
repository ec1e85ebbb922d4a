"""An array or a list of images as an estimator's input."""

from typing import Any

import numpy as np

from dbn.config.shapes import ImageShape
from dbn.errors import InputError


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


def require_sides(X: Any, shape: ImageShape) -> None:
    if (sides := sides_of(X)) and tuple(side for side in sides if side > 1) != shape.sides:
        raise InputError(
            f"These images have the shape {sides}, and the model's have {shape.sides}. Resize or "
            "transpose them."
        )
