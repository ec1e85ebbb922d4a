"""DBNAutoencoder, against PCA, torch's autograd and plain NumPy."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from dbn import DBN, DBNAutoencoder, Windows, load
from dbn.backends import get_backend
from dbn.backends.interface import Layer, MinibatchSettings, Targets
from dbn.backends.rows import Rows
from dbn.errors import InputError
from dbn.stack.autoencoding.unrolling import along_principal_axes
from dbn.units import BERNOULLI, LINEAR

QUICK = {"cd_epochs": 3, "epochs": 10, "l2": 1, "random_state": 0}
IMAGES = load_digits().images


def helix(rng, n_rows):
    t = rng.uniform(0, 5, n_rows)
    return np.column_stack([np.cos(t), 50 * np.sin(t), 1e6 + t]) + 0.01 * rng.normal(
        size=(n_rows, 3)
    )


def pca_errors(X, X_test, n_codes):
    rows, new = ((part - X.mean(axis=0)) / X.std(axis=0) for part in (X, X_test))
    pca = PCA(n_codes).fit(rows)
    return np.square(pca.inverse_transform(pca.transform(new)) - new).sum(axis=1)


@parametrize_with_checks([DBNAutoencoder((6, 2), cd_epochs=2, epochs=3)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("depth", [None, 0])
def test_one_code_follows_a_curve_that_pca_cannot(rng, depth):
    X, X_test = helix(rng, 400), helix(rng, 200)
    model = DBNAutoencoder((32, 1), pretrain_layers=depth, random_state=0).fit(X)
    assert len(model.rbms_) == (depth is None)
    assert model.error_over_pca_ < 0.2
    assert -model.score(X_test) < 0.2 * pca_errors(X, X_test, 1).mean()


@pytest.mark.parametrize("layers", [(3,), (32, 3)])
def test_on_linear_data_it_is_pca(rng, layers):
    X, X_test = np.split(rng.normal(size=(300, 3)) @ rng.normal(size=(3, 12)), 2)
    X, X_test = (part + 0.1 * rng.normal(size=part.shape) for part in (X, X_test))
    model = DBNAutoencoder(layers, epochs=30, random_state=0).fit(X)
    assert model.is_linear_
    errors = model.reconstruction_errors(X_test)
    np.testing.assert_allclose(errors, pca_errors(X, X_test, 3), rtol=1e-3)
    forced = DBNAutoencoder(layers, epochs=3, linear_path=False, random_state=0).fit(X)
    assert len(forced.coefs_) == 2 * len(layers)


def test_images_go_through_the_layers_that_it_shows():
    model = DBNAutoencoder((30, 20, 4), **QUICK).fit(IMAGES[:1000])
    new = IMAGES[1000:].reshape(-1, 64)
    values = Rows(new, model.scaling_).take(slice(None)).astype(float)
    for depth, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        values = values @ weights + bias
        if depth == 2:
            np.testing.assert_allclose(model.transform(IMAGES[1000:]), values, atol=1e-4)
        else:
            values = expit(values)
    np.testing.assert_allclose(model.reconstruct(new), 16 * values, atol=1e-3)
    errors = np.square(values - new / 16).sum(axis=1)
    np.testing.assert_allclose(model.reconstruction_errors(new), errors, rtol=1e-3)
    pca = PCA(4).fit(IMAGES[:1000].reshape(-1, 64) / 16)
    assert (
        errors.mean()
        < np.square(pca.inverse_transform(pca.transform(new / 16)) - new / 16).sum(1).mean()
    )


def random_network(rng, top):
    shapes, units = [(5, 4), (4, 2), (2, 4), (4, 5)], [BERNOULLI, LINEAR, BERNOULLI, top]
    return [
        Layer(rng.standard_normal(s, np.float32), rng.standard_normal(s[1], np.float32), u)
        for s, u in zip(shapes, units, strict=True)
    ]


@pytest.mark.parametrize(("loss", "top"), [("squared_error", BERNOULLI), ("regression", LINEAR)])
def test_the_gradient_through_a_linear_code_is_autograd_s(rng, loss, top):
    layers, X = random_network(rng, top), rng.random((8, 5), np.float32)
    settings = MinibatchSettings(loss, optimizer="sgd", batch_size=8)
    trainer = get_backend("cpu", 1).minibatch_trainer(layers, Rows(X), settings)
    trainer.epoch(np.arange(8), Targets(X), np.ones(1))
    tensors = [[torch.tensor(a, requires_grad=True) for a in layer.arrays] for layer in layers]
    values = torch.tensor(X)
    for (weights, bias), layer in zip(tensors, layers, strict=True):
        values = values @ weights + bias
        values = values.sigmoid() if layer.units == BERNOULLI else values
    ((values - torch.tensor(X)).square().sum() / 16).backward()
    for own, layer in zip(tensors, trainer.layers(), strict=True):
        for tensor, array in zip(own, layer.arrays, strict=True):
            np.testing.assert_allclose(array, (tensor - tensor.grad).detach(), atol=1e-5)


def test_turning_the_codes_changes_no_reconstruction(rng):
    backend, layers = get_backend("cpu", 1), random_network(rng, LINEAR)
    turned = along_principal_axes(backend, layers, rows := Rows(rng.normal(size=(200, 5))))
    np.testing.assert_allclose(*(backend.forward(n, rows) for n in (turned, layers)), atol=1e-5)
    codes = backend.forward(turned[:2], rows)
    (first, between), (_, second) = np.cov(codes.T, bias=True)
    assert (first, between, *codes.mean(axis=0)) == pytest.approx((1, 0, 0, 0), abs=1e-4)
    assert second < 1


def test_the_twin_differs_only_in_where_it_starts():
    fits = [
        DBNAutoencoder((40, 20, 8), pretrain_layers=depth, **QUICK | {"epochs": 0, "cd_epochs": 30})
        for depth in (None, 1, 0)
    ]
    errors = [-model.fit(IMAGES).score(IMAGES) for model in fits]
    assert [len(model.rbms_) for model in fits] == [2, 1, 0]
    assert fits[0].settings_ == fits[2].settings_
    assert errors[0] < errors[2] < np.var(IMAGES / 16, axis=0).sum()


def test_a_pretrained_stack_is_taken_over():
    X = IMAGES.reshape(-1, 64)
    stack = DBN((20,), cd_epochs=3, random_state=0).fit(X)
    own = DBNAutoencoder((20, 22), **QUICK).fit(X)
    taken = DBNAutoencoder(pretrained=FrozenEstimator(stack), **QUICK).fit(X)
    np.testing.assert_array_equal(own.transform(X), taken.transform(X))


def test_threads_and_storage_change_nothing(eager_threads, tmp_path):
    X = IMAGES[:300].reshape(-1, 64)
    settings = QUICK | {"l2": "auto", "epochs": 3, "linear_path": False}
    one, two = (DBNAutoencoder((40, 3), n_threads=n, **settings).fit(X) for n in (1, 2))
    one.save(tmp_path / "coder.dbn")
    for other in (two, load(tmp_path / "coder.dbn")):
        np.testing.assert_array_equal(one.reconstruct(X), other.reconstruct(X))
    np.testing.assert_array_equal(one.reconstruct(sparse.csr_array(X)), one.reconstruct(X))


def test_a_table_comes_back_as_a_table(rng):
    kinds = rng.choice(["oak", "elm", "ash"], 300)
    height = np.select([kinds == "oak", kinds == "elm"], [30, 20], 10) + rng.normal(size=300)
    table = pd.DataFrame({"kind": kinds, "height": height, "site": 7.0}, range(500, 800))
    table.loc[500:509, "height"] = np.nan
    rebuilt = DBNAutoencoder((32, 2), random_state=0).fit(table).reconstruct(table)
    assert rebuilt.kind.equals(table.kind)
    assert rebuilt.height.isna().equals(table.height.isna())
    assert (rebuilt.height - table.height).abs().mean() < 0.5
    assert (rebuilt.site == 7).all()


def test_a_date_counts_for_no_more_than_a_number(rng):
    size = rng.normal(size=400)
    table = pd.DataFrame({"at": pd.to_datetime(rng.integers(0, 10**9, 400), unit="s")})
    table = table.assign(town=rng.choice(list("abcdefgh"), 400), length=size, weight=2 * size)
    model = DBNAutoencoder((1,)).fit(table)
    assert abs(np.corrcoef(model.transform(table)[:, 0], size)[0, 1]) > 0.99
    assert -model.score(table) == pytest.approx(2, abs=0.05)


def test_a_wild_cell_has_a_large_error_and_spoils_no_other_row(rng):
    X, X_test = helix(rng, 400), helix(rng, 100)
    X[7, 1] = 1e9
    model = DBNAutoencoder((32, 1), random_state=0).fit(X)
    assert model.reconstruction_errors(X)[7] > 1e12
    assert np.abs(model.reconstruct(X_test) - X_test)[:, 1].mean() < 5


def test_an_odd_training_row_is_not_learned_by_heart(rng):
    X = helix(rng, 300)
    X[20] = X[20] + np.array([0, 250, 0])
    model = DBNAutoencoder((256, 2), l2=0.1, random_state=0).fit(X)
    assert model.isolated_rows_.tolist() == [20]
    assert model.reconstruction_errors(X).argmax() == 20


def test_copies_do_not_vouch_for_the_network(rng):
    X = np.tile(rng.normal(size=(40, 8)), (3, 1))
    model = DBNAutoencoder((64, 2), random_state=0).fit(X)
    assert model.is_linear_
    assert model.error_over_pca_ > 0.9


def test_neighbours_in_a_log_do_not_vouch_for_the_network(rng):
    X = np.repeat(rng.normal(size=(25, 8)), 8, axis=0) + 0.05 * rng.normal(size=(200, 8))
    assert DBNAutoencoder((64, 2), random_state=0).fit(X).error_over_pca_ > 0.9


def test_too_few_rows_to_check_get_pca(rng):
    assert DBNAutoencoder((16, 2)).fit(rng.normal(size=(9, 4))).is_linear_


@pytest.mark.parametrize("layers", [(1,), (16, 1)])
def test_cells_are_missing_only_where_they_were(rng, layers):
    table = pd.DataFrame(rng.normal(size=(200, 3))).add_prefix("x").mask(rng.random((200, 3)) < 0.4)
    model = DBNAutoencoder(layers, **QUICK).fit(table := table.assign(size=rng.normal(size=200)))
    assert model.reconstruct(table).isna().equals(table.isna())
    assert model.inverse_transform(model.transform(table)).notna().all(axis=None)


def test_a_change_in_a_constant_feature_counts(rng):
    X = np.column_stack([helix(rng, 50), np.full(50, 4.0)])
    model = DBNAutoencoder((8, 2), **QUICK).fit(X)
    changed = model.reconstruction_errors(X + 3 * np.eye(4)[3]) - model.reconstruction_errors(X)
    np.testing.assert_allclose(changed, 9)


@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (3, 40), (12, 2), (30, 5)])
@pytest.mark.parametrize("is_constant", [False, True])
def test_tiny_tables(rng, shape, is_constant):
    X = np.full(shape, 2.0) if is_constant else rng.normal(size=shape)
    model = DBNAutoencoder(cd_epochs=5, random_state=0).fit(X)
    assert np.square(model.reconstruct(X) - X).mean() <= X.var(axis=0).mean() + 1e-3


def test_windows_in_a_pipeline(rng):
    log = pd.DataFrame({"level": np.sin(np.arange(400) / 3) + 0.05 * rng.normal(size=400)})
    pipeline = make_pipeline(Windows(12, summary=False), DBNAutoencoder((16, 3), **QUICK)).fit(log)
    broken = log.copy()
    broken.loc[200, "level"] += 2
    errors = pipeline[-1].reconstruction_errors(pipeline[0].transform(broken))
    assert 200 <= errors.argmax() < 212


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"hidden_layer_sizes": ("c8", 2)}, "no way back down"),
        ({"hidden_layer_sizes": ()}, "the last is the code"),
        ({"hidden_layer_sizes": (10**6, 10**6, 2)}, "memory"),
        ({"recipe": "semi"}, "has none"),
        ({"visible_units": "categorical"}, "DataFrame"),
        ({"epochs": -1}, "epochs"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(InputError, match=words):
        DBNAutoencoder(**settings).fit(IMAGES[:20])


def test_rows_are_no_codes():
    model = DBNAutoencoder((2,)).fit(IMAGES)
    with pytest.raises(InputError, match="A code has 2 numbers"):
        model.inverse_transform(np.zeros((1, 64)))
