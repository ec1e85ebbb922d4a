"""A data set as the study sees it."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dbn.config.defaults import FEWEST_PIXELS, hidden_layers
from dbn.config.shapes import ImageShape

from .pixels import look_like_images

RowNumbers = NDArray[np.intp]


class Course(NamedTuple):
    times: NDArray[Any]  # dates or numbers
    series: NDArray[np.str_]  # each row's group by name, or empty


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows run: labelled ones, the separate test set, and those beyond `y` with no label."""

    name: str
    X: Any
    y: NDArray[Any]  # class numbers, or floats for regression
    largest: float | None  # features run from 0 to this, where that is known
    pixels: NDArray[np.bool_] | None = None  # for images: where in the picture the features lie
    n_separate_test: int = 0
    groups: NDArray[np.intp] | None = None  # rows of one group stay on one side of a split
    is_imitation: bool = False
    channels: int = 1  # of images; the features run through one channel after the other
    is_convolved: bool = False  # by default
    roles: dict[str, Any] = field(default_factory=dict)  # of a file's columns, for a run's record
    class_names: tuple[str, ...] = ()  # by class number, where the numbers are not the names
    sorted_classes: tuple[int, ...] = ()  # the numbers in order of their names, if they are not
    originals: RowNumbers | None = None  # a row stays with the one that it is a copy of
    # With times, the latest rows are tested: those of each group, if there are any.
    times: NDArray[np.int64] | None = None  # ranks or steps
    horizon: int = 1  # training rows lie at least so long before the first test row

    def features(self, rows: RowNumbers, fitted_on: RowNumbers) -> NDArray[Any]:
        """These rows as a dense or sparse matrix. What that takes is learned from `fitted_on`."""
        return self.X[rows]

    @property
    def image_shape(self) -> ImageShape | None:
        """Of the features of `for_convolutions`."""
        return None if self.pixels is None else ImageShape(self.channels, *self.pixels.shape)

    @cached_property
    def for_convolutions(self) -> Self:
        """With whole images: pixels that the data set leaves out are zero."""
        if self.pixels is None or self.pixels.all():
            return self
        X = np.zeros((len(self.X), self.channels * self.pixels.size), self.X.dtype)
        X[:, np.tile(self.pixels.ravel(), self.channels)] = self.X
        return replace(self, X=X, pixels=np.ones_like(self.pixels))

    def dense_features(self, rows: RowNumbers, fitted_on: RowNumbers) -> NDArray[Any]:
        features: Any = self.features(rows, fitted_on)
        return features.toarray() if hasattr(features, "toarray") else features

    def feature_groups(self, fitted_on: RowNumbers) -> dict[str, RowNumbers]:
        """For each column of a user's table, the places of its `features`. Others have no names."""
        return {}

    def ties(self, rows: RowNumbers) -> dict[str, Any]:
        """For a `fit` on these rows."""
        groups = self.originals if self.groups is None else self.groups
        given = {"groups": groups, "times": self.times}
        return {name: values[rows] for name, values in given.items() if values is not None}

    def targets(self, rows: RowNumbers) -> NDArray[Any]:
        """What a model learns of these rows."""
        return self.y[rows]

    def answers(self, rows: RowNumbers, outputs: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `targets`."""
        return outputs

    def usual_layers(self, recipe: str) -> tuple[Any, ...] | None:
        """None is the recipe's own."""
        shape = self.image_shape if self.is_convolved else None
        return shape and hidden_layers(None, recipe, self.n_numbers, self.are_images, shape)

    def with_window(self, window: int | None) -> Self:
        return self

    def course(self, rows: RowNumbers) -> Course | None:
        """Where these rows lie in time, if they have an order."""
        return None

    def subset(self, rows: RowNumbers) -> Self:
        """`rows` are sorted, and none is a separate test row."""
        ties = {name: getattr(self, name) for name in ("groups", "times", "originals")}
        ties = {name: values[rows] for name, values in ties.items() if values is not None}
        if "originals" in ties:
            _, firsts, codes = np.unique(ties["originals"], return_index=True, return_inverse=True)
            ties["originals"] = firsts[codes]
        return replace(
            self, X=self.X.take(rows, axis=0), y=self.y[rows[rows < len(self.y)]], **ties
        )

    @property
    def width(self) -> int:
        return self.X.shape[1]

    @property
    def n_numbers(self) -> int:
        """The features that are numbers in the data itself, whichever rows a run trains on."""
        return self.width

    @cached_property
    def are_images(self) -> bool:
        """Rows of a separate test file have no say."""
        if self.pixels is not None or self.n_numbers < FEWEST_PIXELS:
            return self.pixels is not None
        rows = np.arange(len(self.y) - self.n_separate_test)
        return look_like_images(self.features(rows[:: 1 + len(rows) // 1000], rows))

    @property
    def is_regression(self) -> bool:
        return self.y.dtype.kind == "f"

    @cached_property
    def n_outputs(self) -> int:
        return 1 if self.is_regression else len(np.unique(self.y))

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(repr((self.X.shape, self.largest, self.n_separate_test)).encode())
        if self.pixels is not None and self.largest is None:  # a user's images
            content.update(repr(self.pixels.shape).encode())
        if names := self._names():  # records hold them
            content.update(json.dumps(names).encode())
        for array in (self._fingerprint(), self.y, self.groups, self.times, self.originals):
            if array is not None:
                content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()[:16]

    def _names(self) -> list[str]:
        return list(self.class_names)

    def _fingerprint(self) -> NDArray[Any]:
        return self.X
