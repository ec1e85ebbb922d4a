"""The figures of what units respond to show the rows and patches that excite them."""

import numpy as np
import pytest

from dbn import DBN, DBNClassifier, load_dataset
from dbn.errors import InputError


def tiles_of(figure, side):
    """As (row, unit, height, width), from 0 to 1."""
    sheet = np.asarray(figure.axes[0].images[0].get_array()) / 255
    return sheet.reshape(-1, side + 1, sheet.shape[1] // (side + 1), side + 1).swapaxes(1, 2)[
        ..., :-1, :-1
    ]


@pytest.mark.parametrize("kind", [DBN, DBNClassifier])
def test_an_upper_layer_s_images_are_those_that_excite_it_most(kind):
    X, y = (part[:300] for part in load_dataset("optdigits8"))
    model = kind((20, 5), cd_epochs=5, random_state=0)
    model.set_params(**{"l2": 1} if kind is DBNClassifier else {}).fit(X, y)
    tiles, best = tiles_of(model.plot_units(X, image_shape=(8, 8)), 8), model.transform(X).argmax(0)
    np.testing.assert_allclose(tiles[1].reshape(5, 64), X[best] / 16, atol=0.01)
    assert tiles_of(model.plot_units(X, 1, "optdigits8"), 8).shape[:2] == (7, 20)
    with pytest.raises(InputError, match="no hidden layer 0"):
        model.plot_units(X, 0)


def test_a_table_s_unit_shows_the_feature_that_it_reads(rng):
    X = rng.normal(size=(500, 4))
    model = DBN((2,), cd_epochs=1, random_state=0).fit(X)
    model.rbms_[0].components_ = np.array([[0, 0, 1, 0], [-1, 0, 0, 0]], np.float32)
    shown = np.asarray(model.plot_units(X).axes[0].images[0].get_array())
    assert shown[0, 2] > 2 > -2 > shown[1, 0]
    assert np.sort(np.abs(shown).ravel())[-3] < 1


@pytest.mark.parametrize(("layer", "side"), [(1, 5), (2, 10)])
def test_a_convolution_s_patches_hold_what_it_finds(rng, layer, side):
    images = np.zeros((60, 30, 30))
    for image, (y, x) in zip(images, rng.integers(8, 20, (60, 2)), strict=True):
        image[y : y + 2, x : x + 2] = 1
    model = DBN(("c4", "c6"), cd_epochs=1, random_state=0).fit(images)
    patches = tiles_of(model.plot_units(images, layer), side)[1:]
    assert patches.shape[:2] == (6, 2 + 2 * layer)
    # A patch from a wrong place would seldom meet the spot.
    assert patches.any(axis=(2, 3)).mean() > 0.8
