"""The shape of images or signals, and the sizes of the convolutional layers on them."""

import math
import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from dbn.errors import InputError

CONVOLUTION = re.compile(r"c([1-9][0-9]{0,4})(?:k([1-9][0-9]{0,4}))?")
NO_SHAPE = (
    "A convolution needs images or signals. Give the shape that the features make, as in --shape "
    "28x28, or cut a log with --window."
)

_MOST_CHANNELS_LAST = 4
_KERNELS, _SIGNAL_KERNELS = (5, 2), (32, 8)  # in the first layer, and above it
_POOLING, _SIGNAL_POOLING = (4, 2), (8, 4)  # length and stride
_GRID = 3


class ImageShape(NamedTuple):
    """Of a row's first features. A signal has a height of 1."""

    channels: int
    height: int
    width: int
    has_channels_last: bool = False
    n_beside: int = 0  # further features, which are not convolved

    @property
    def n_values(self) -> int:
        return self.channels * self.height * self.width

    @property
    def sides(self) -> tuple[int, ...]:
        """In the order of a row's values, without those of length 1."""
        sides = (*self[1:3], self.channels) if self.has_channels_last else self[:3]
        return tuple(side for side in sides if side > 1)

    def require(self, sides: Sequence[int]) -> None:
        """Of the images in an array. A row of values has one side, and may be any image."""
        if len(own := tuple(side for side in sides if side > 1)) > 1 and own != self.sides:
            raise InputError(
                f"These images have the shape {tuple(sides)}, and the model's have {self.sides}. "
                "Resize or transpose them."
            )

    def __str__(self) -> str:
        return f"{self.height}×{self.width}" if self.height > 1 else f"{self.width} steps"


class Geometry(NamedTuple):
    """Of a convolutional layer. It gives pooled maps, unless it is on top, and then features."""

    inputs: ImageShape
    n_filters: int
    kernel: tuple[int, int]
    is_first: bool
    is_top: bool

    @property
    def name(self) -> str:
        return f"c{self.n_filters}k{self.kernel[1]}"

    @property
    def patch_size(self) -> int:
        return self.inputs.channels * math.prod(self.kernel)

    @property
    def maps(self) -> tuple[int, int]:
        return self.inputs.height - self.kernel[0] + 1, self.inputs.width - self.kernel[1] + 1

    @property
    def grid(self) -> tuple[int, int]:
        """The places at which each map becomes a feature."""
        return min(_GRID, self.maps[0]), min(_GRID, self.maps[1])

    @property
    def pooling(self) -> list[tuple[int, int]]:
        """Length and stride along each side, on the way to the next layer. Small maps are kept."""
        length, stride = _SIGNAL_POOLING if self.inputs.height == 1 else _POOLING
        return [(length, stride) if side >= 2 * length else (1, 1) for side in self.maps]

    @property
    def outputs(self) -> ImageShape:
        """The first layer adds each channel's mean and root mean square, which patches lose."""
        pairs = zip(self.maps, self.pooling, strict=True)
        height, width = ((side - length) // stride + 1 for side, (length, stride) in pairs)
        n_features = self.n_filters * math.prod(self.grid) + self.inputs.n_beside
        n_features += 2 * self.inputs.channels * self.is_first
        return ImageShape(0 if self.is_top else self.n_filters, height, width, True, n_features)

    @property
    def size(self) -> int:
        return self.outputs.n_values + self.outputs.n_beside

    @property
    def work(self) -> float:
        """Of a row's way through it."""
        return 2.0 * math.prod(self.maps) * (self.patch_size + 20) * self.n_filters


def convolutions_in(layers: Iterable[Any]) -> list[str]:
    return [layer for layer in layers if isinstance(layer, str)]


def image_shape_of(given: Any, n_features: int) -> ImageShape:
    """From sizes, or text such as 28x28. None is a square."""
    if given is None:
        if math.isqrt(n_features) ** 2 != n_features:
            raise InputError(
                f"A convolution needs images or signals, and {n_features:,} features make no "
                "square image. Give their shape, as --shape 20x30 or image_shape=(20, 30)."
            )
        given = (math.isqrt(n_features),) * 2
    shape = given if isinstance(given, ImageShape) else _from_sizes(given)
    if shape.n_values + shape.n_beside != n_features:
        raise InputError(
            f"The shape {given} has {shape.n_values:,} values, and a row has {n_features:,} "
            "features. Give the true shape, and leave out columns that are no pixels."
        )
    return shape


def _from_sizes(given: Any) -> ImageShape:
    sizes: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    if isinstance(given, str):
        sizes = [int(s) if s.strip().isdecimal() else s for s in re.split("[xX×,]", given)]
    if not (0 < len(sizes) <= 3 and all(isinstance(s, Integral) and int(s) > 0 for s in sizes)):
        raise InputError(
            f"{given!r} is no shape. Give a length, a height and a width, or those with the "
            "channels first or last, as in 1024, 28x28 or 3x32x32."
        )
    first, middle, last = map(int, [1, 1, *sizes][-3:])
    if len(sizes) == 3 and last == 1:
        return ImageShape(1, first, middle)
    if len(sizes) == 3 and last <= _MOST_CHANNELS_LAST < max(first, middle) and middle > last:
        return ImageShape(last, first, middle, has_channels_last=True)
    return ImageShape(first, 1, middle) if last == 1 else ImageShape(first, middle, last)


def geometries(names: Sequence[str], shape: ImageShape) -> list[Geometry]:
    """A kernel whose size is not given shrinks to fit."""
    found, is_signal = list[Geometry](), shape.height == 1
    for depth, name in enumerate(names):
        parts = CONVOLUTION.fullmatch(name)
        assert parts
        sides = shape.height, shape.width
        if parts[2]:
            kernel = 1 if is_signal else int(parts[2]), int(parts[2])
        else:
            usual = (_SIGNAL_KERNELS if is_signal else _KERNELS)[bool(depth)]
            if is_signal and not depth:
                usual = min(usual, max(3, shape.width // 4))
            kernel = min(usual, sides[0]), min(usual, sides[1])
        if kernel[0] > sides[0] or kernel[1] > sides[1]:
            what = f"the maps that reach it are {shape}" if depth else f"the input is {shape}"
            raise InputError(f"The kernel of {name} does not fit: {what}. Use a smaller one.")
        if shape.channels * math.prod(kernel) < 2:
            remedy = "Use k2 or more" if shape.n_values > 1 else "Use dense --layers"
            raise InputError(f"A patch of {name} is one value, with no contrast. {remedy}.")
        found.append(Geometry(shape, int(parts[1]), kernel, not depth, depth == len(names) - 1))
        shape = found[-1].outputs
    return found
