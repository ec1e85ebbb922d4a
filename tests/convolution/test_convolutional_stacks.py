"""Convolutions in the estimators."""

import numpy as np
import onnxruntime
import pytest
from paths import STORED
from sklearn.base import clone
from sklearn.datasets import load_digits

from dbn import DBN, DBNClassifier, DBNRegressor, load, load_dataset
from dbn.backends import get_backend
from dbn.backends.rows import Rows
from dbn.config.shapes import ImageShape, geometries, image_shape_of
from dbn.convolution.patches import SHARE_ON
from dbn.data.images import images_of
from dbn.data.named.loader import load_named
from dbn.errors import InputError
from dbn.io.onnx.network import to_onnx
from dbn.rbm.sparsity import sparse_biases

QUICK = {"cd_epochs": 1, "l2": 1.0, "epochs": 30, "random_state": 0}


@pytest.fixture(autouse=True)
def few_patches(monkeypatch):
    monkeypatch.setattr("dbn.convolution.patches._PATCHES", 6000)


def stripes(shape, n_rows=120, seed=0):
    """Coarse or fine stripes along the last axis, at any phase: no pixel tells the class."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    waves = np.sin(np.outer(0.7 + y, np.arange(shape[-1])) + rng.uniform(0, 7, (n_rows, 1)))
    waves = waves.reshape(n_rows, *[1] * (len(shape) - 1), -1)
    return (waves + rng.normal(0, 0.3, (n_rows, *shape))).astype(np.float32), y


@pytest.mark.parametrize("shape", [(12, 12), (7, 19), (3, 10, 14), (64,), (2, 1, 90), (3, 16)])
def test_any_shape_learns_and_leaves_by_every_way(shape, tmp_path):
    (X, y), (X_new, y_new) = stripes(shape), stripes(shape, seed=1)
    X, X_new = X.reshape(len(X), -1), X_new.reshape(len(X), -1)
    model = DBNClassifier(("c24", "c12", 10), image_shape=shape, **QUICK).fit(X, y)
    assert model.score(X_new, y_new) > 0.9
    expected = model.predict_proba(X_new)
    model.save(tmp_path / "model.dbn")
    np.testing.assert_array_equal(load(tmp_path / "model.dbn").predict_proba(X_new), expected)
    np.testing.assert_allclose(model.to_torch()(X_new).softmax(1).detach(), expected, atol=1e-3)
    session = onnxruntime.InferenceSession(to_onnx(model, None))
    (given,) = session.get_inputs()
    rows = X_new.astype(float if "double" in given.type else np.float32)
    (found,) = session.run(["probabilities"], {given.name: rows})
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_channels_may_come_first_or_last():
    X, y = stripes((3, 10, 14))
    first, last = (DBNClassifier(("c8",), **QUICK).fit(x, y) for x in (X, X.transpose(0, 2, 3, 1)))
    expected, turned = first.predict_proba(X), X.transpose(0, 2, 3, 1)
    np.testing.assert_allclose(last.predict_proba(turned), expected, atol=1e-3)
    np.testing.assert_allclose(last.to_torch()(turned).softmax(1).detach(), expected, atol=1e-3)
    with pytest.raises(InputError, match="Resize or transpose"):
        first.predict(turned)
    with pytest.raises(InputError, match="Resize or transpose"):
        clone(first).set_params(image_shape=(3, 10, 14)).fit(turned, y)


def test_images_with_a_shape_are_convolved_by_default():
    X, _ = stripes((6, 6), 20)
    names = [c.geometry.name for c in DBN(cd_epochs=1).fit(X).convolutions]
    assert names == ["c128k5", "c256k2"]
    assert not DBN(cd_epochs=1).fit(X.reshape(20, -1)).convolutions


def test_learned_filters_beat_random_ones_and_a_dense_stack():
    data = load_named("mnist10k")
    X, y = images_of(data, np.arange(2500)), data.y[:2500]
    settings = {"l2": 1.0, "random_state": 0}
    learned, twin, dense = (
        DBNClassifier(layers, pretrain_layers=depth, **settings)
        .fit(X[:200], y[:200])
        .score(X[200:], y[200:])
        for layers, depth in [(("c12", "c24"), None), (("c12", "c24"), 0), ((100,), 0)]
    )
    assert learned > twin > dense + 0.05


def test_brightness_is_not_lost():
    rng = np.random.default_rng(0)
    levels = rng.uniform(50, 200, 200)
    X = levels[:, None, None] + rng.normal(0, 5, (200, 8, 8))
    model = DBNRegressor(("c4",), cd_epochs=1, random_state=0).fit(X[:100], levels[:100])
    assert model.score(X[100:], levels[100:]) > 0.99


def test_two_labels_for_each_class_are_learned_from():
    X, y = load_digits(return_X_y=True)
    model = DBNClassifier(("c16",), random_state=0).fit(X[:20], y[:20])
    assert model.score(X[20:], y[20:]) > 0.6


@pytest.mark.filterwarnings("ignore:The network gives")
@pytest.mark.parametrize("X", [np.zeros((6, 5, 5)), np.eye(2)[:, None] * np.ones((2, 2, 2))])
def test_blank_and_tiny_images_give_finite_answers(X):
    model = DBNClassifier(("c3", "c3"), cd_epochs=1).fit(X, np.arange(len(X)) % 2)
    assert np.isfinite(model.predict_proba(X + 1)).all()


def test_threads_change_no_bit():
    X, y = stripes((16, 16), 400)
    one, two = (DBNClassifier("c32-c32", n_threads=n, **QUICK).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


def test_a_stack_goes_on_from_fewer_convolutions():
    X, y = stripes((12, 12))
    lower = DBN(("c6",), cd_epochs=1, random_state=0).fit(X)
    for depth in (None, 1, 0):
        alone = DBNClassifier(("c6", "c8"), pretrain_layers=depth, **QUICK)
        built_on = clone(alone).set_params(pretrained=lower).fit(X, y)
        np.testing.assert_array_equal(built_on.predict_proba(X), alone.fit(X, y).predict_proba(X))
        assert alone._depths() == (2, 2 if depth is None else depth)
    assert lower.transform(X).shape == (120, len(lower.get_feature_names_out()))
    with pytest.raises(InputError, match="other convolutions"):
        DBNClassifier(("c7",), pretrained=lower).fit(X, y)


@pytest.mark.parametrize("change", [{"learning_rate": 0.05}, {"pretrain": "autoencoder"}])
def test_settings_of_pretraining_reach_the_filters(change):
    X, _ = stripes((8, 8))
    usual, other = (DBN(("c4",), cd_epochs=1, random_state=0, **c).fit(X) for c in ({}, change))
    assert not np.allclose(*(m.convolutions[0].filters_.weights for m in (usual, other)))


def test_the_sparsity_target_is_met():
    rng = np.random.default_rng(0)
    X, weights = (rng.standard_normal(shape, np.float32) for shape in [(1000, 6), (6, 4)])
    biases = sparse_biases(get_backend("cpu"), weights, Rows(X), SHARE_ON)
    np.testing.assert_allclose(np.mean(X @ weights + biases > 0, axis=0), SHARE_ON, atol=0.003)


def test_what_has_no_meaning_is_refused_by_name():
    X, _ = stripes((8, 8))
    model = DBN(("c4", 5), cd_epochs=1).fit(X)
    for call in (
        model.sample,
        *(lambda f=f: f(X) for f in (model.log_likelihood, model.score, model.reconstruct)),
    ):
        with pytest.raises(InputError, match="Convolution"):
            call()


@pytest.mark.parametrize(
    ("layers", "shape", "X", "cause"),
    [
        (("c4k9",), None, np.ones((4, 8, 8)), "c4k9 does not fit: the input is 8×8"),
        (("c4", "c4k5"), None, np.ones((4, 8, 8)), "maps that reach it are 4×4"),
        (("c4k1",), None, np.ones((4, 8, 8)), "one value"),
        (("c4",), None, np.ones((4, 10)), "no square"),
        (("c4",), (3, 4), np.ones((4, 10)), "12 values"),
        (("c4",), (0, 4), np.ones((4, 10)), "no shape"),
        ((5, "c4"), None, np.ones((4, 9)), "come first"),
        (("c0",), None, np.ones((4, 9)), "come first"),
        (("c4",), None, [np.ones((8, 8)), np.ones((8, 9))], "differ in shape"),
    ],
)
def test_mistakes(layers, shape, X, cause):
    with pytest.raises(InputError, match=cause):
        DBN(layers, image_shape=shape).fit(X)


@pytest.mark.parametrize(
    ("given", "shape"),
    [
        ("28x20", (1, 28, 20, False)),
        ("3 X 8 × 8", (3, 8, 8, False)),
        ((8, 9, 3), (3, 8, 9, True)),
        ((8, 9, 1), (1, 8, 9, False)),
        ((3, 3, 3), (3, 3, 3, False)),
        ((6, 1, 50), (6, 1, 50, False)),
        (50, (1, 1, 50, False)),
    ],
)
def test_shapes_are_read(given, shape):
    assert image_shape_of(given, np.prod(shape[:3])) == ImageShape(*shape)


def test_unsized_kernels_shrink_to_fit():
    found = geometries(["c4"] * 3, ImageShape(1, 3, 40))
    assert [geometry.kernel for geometry in found] == [(3, 5), (1, 2), (1, 2)]


def test_a_stored_model_answers_as_it_did():
    X, _ = load_dataset("optdigits8")
    found = load(STORED / "images-2" / "digits.dbn").predict_proba(X[:5])
    np.testing.assert_allclose(found, np.loadtxt(STORED / "images-2" / "shares.csv"), atol=1e-4)
