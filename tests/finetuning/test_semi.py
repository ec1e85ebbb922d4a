"""The recipe semi, and the optimisers and regularisers as estimators and commands offer them."""

import numpy as np
import pytest
import torch
from commands import dbn, runs_of
from sklearn.datasets import make_moons

from dbn import DBNClassifier, DBNRegressor, load
from dbn.backends import get_backend
from dbn.backends.interface import Layer
from dbn.backends.rows import Rows
from dbn.errors import InputError
from dbn.finetuning.semi.neighbours import neighbour_distance, neighbour_graph
from dbn.finetuning.semi.self_training import class_shares
from dbn.study.tracks.diagnosis.theory import distance

SEMI = {"recipe": "semi", "unlabeled": -1, "cd_epochs": 2, "random_state": 0}
SMALL = "--layers 12 --cd-epochs 1 --epochs 2 --top-epochs 0"


def with_labels(y, n):
    return np.where(np.arange(len(y)) < n, y, -1)


def layers_of(model):
    return list(map(Layer, model.coefs_, model.intercepts_))


def test_labels_travel_along_the_moons():
    X, y = make_moons(900, noise=0.05, random_state=0)
    order = np.argsort(np.abs(X[:, 0] - y), kind="stable")  # labels only at each moon's middle
    X, y = X[order], y[order]
    semi = DBNClassifier((32, 16), **SEMI).fit(X, with_labels(y, 20))
    standard = DBNClassifier((32, 16), **SEMI | {"recipe": "standard"}).fit(X, with_labels(y, 20))
    assert semi.self_trained_
    assert semi.score(X, y) > 0.95 > 0.9 > standard.score(X, y)


def test_it_is_exactly_standard_where_neighbours_mislead(rng):
    X = rng.normal(size=(300, 30))
    y = with_labels(X[:, 0] > 0, 100)
    semi, standard = (
        DBNClassifier((8,), epochs=40, **SEMI | {"recipe": name}).fit(X, y)
        for name in ("semi", "standard")
    )
    assert not semi.self_trained_
    np.testing.assert_equal(semi.coefs_, standard.coefs_)


def test_units_and_threads_change_nothing(digits, eager_threads, tmp_path):
    X, y = digits[0][:600].astype(float), with_labels(digits[1][:600].astype(int), 200)
    one = DBNClassifier((40,), epochs=3, n_threads=1, **SEMI).fit(X, y)
    many = DBNClassifier((40,), epochs=3, n_threads=3, **SEMI).fit(1024 * X, y)
    np.testing.assert_equal(one.coefs_, many.coefs_)
    one.save(tmp_path / "semi.dbn")
    assert load(tmp_path / "semi.dbn").self_trained_


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.eye(2), [0, 1]),
        (np.eye(3), [0, -1, -1]),
        (np.ones((30, 2)), [0, 1, -1] * 10),
        (np.tile(np.eye(2), (40, 1)), [0, 1] * 10 + [-1] * 60),
        (np.arange(40.0)[:, None], [0] * 10 + [-1] * 20 + [1] * 10),
    ],
)
def test_degenerate_tables_train(X, y):
    model = DBNClassifier((4,), epochs=2, **SEMI).fit(X, y, sample_weight=np.arange(len(y)) + 1)
    assert np.isfinite(model.predict_proba(X)).all()


def test_the_graph_walks_to_near_rows(rng):
    clusters = np.arange(60) % 3
    X = (10 * np.eye(3)[clusters] + rng.normal(size=(60, 3))).astype(np.float32)
    graph = neighbour_graph(get_backend("cpu", 1), Rows(X), 1).toarray()
    np.testing.assert_allclose(graph.sum(axis=1), 1, rtol=1e-5)
    assert not graph[clusters[:, None] != clusters].any()
    grid = np.repeat(2.5 * np.arange(20.0)[:, None], 3, axis=0)
    assert neighbour_distance(Rows(grid)) == pytest.approx(2.5)


def test_class_shares_keep_real_imbalance_and_drop_chance():
    np.testing.assert_allclose(class_shares(np.array([9.0, 12, 9])), 1 / 3, atol=1e-6)
    np.testing.assert_allclose(class_shares(np.array([180.0, 20])), [0.9, 0.1], atol=0.01)


def test_a_verdict_needs_the_twin_that_keeps_its_unlabelled_rows():
    line = f"run optdigits8 --recipe semi --split S05-U15-T25,S05-T25 --repeats 2 {SMALL}"
    assert "--pretrain-layers all,0" in dbn(line).stdout
    runs = runs_of(f"{line} --pretrain-layers all,0")
    kinds = [(run["n_unsupervised"], run["pretrain_layers"], "gain" in run) for run in runs]
    assert kinds[::2] == [(843, 1, True), (843, 0, False), (0, 0, False)]
    gain = np.mean([runs[seed]["accuracy"] - runs[2 + seed]["accuracy"] for seed in (0, 1)])
    assert runs[0]["gain"] == pytest.approx(gain)
    assert runs[2]["accuracy"] != runs[4]["accuracy"]
    assert "S05-U15-T25, 0 pretrained" in dbn(f"{line} --pretrain-layers all,0").stdout


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_other_optimisers_learn(digits, optimizer):
    X, y, X_test, y_test = digits
    settings = {"optimizer": optimizer, "cd_epochs": 5, "top_epochs": 2, "epochs": 40}
    assert DBNClassifier((30,), **settings, random_state=0).fit(X, y).score(X_test, y_test) > 0.88
    regressor = DBNRegressor((30,), **settings, l2=0, random_state=0).fit(X, X[:, 0] / 3)
    assert regressor.score(X_test, X_test[:, 0] / 3) > 0.95


@pytest.mark.parametrize("changes", [{}, {"corruption": 0.2, "visible_units": "gaussian"}], ids=str)
def test_autoencoders_pretrain_and_are_stored(digits, changes, tmp_path):
    X, y, X_test, y_test = digits
    settings = {"pretrain": "autoencoder", "cd_epochs": 10, "epochs": 50, "l2": 0.01, **changes}
    model = DBNClassifier((30, 20), **settings, random_state=0).fit(X, y)
    errors = model.rbms_[0].reconstruction_errors_
    assert errors[-1] < 0.7 * errors[0]
    model.save(tmp_path / "model.dbn")
    assert load(tmp_path / "model.dbn").score(X_test, y_test) > 0.9
    with pytest.raises(InputError, match="Only RBMs"):
        model.sample()


@pytest.mark.parametrize("optimizer", ["rprop", "adam"])
@pytest.mark.parametrize("radius", [0, 0.5])
def test_layers_stay_within_the_radius(digits, optimizer, radius):
    settings = {"optimizer": optimizer, "cd_epochs": 2, "epochs": 15, "top_epochs": 0, "l2": 0}
    model = DBNClassifier((12, 8), radius=radius, **settings, random_state=0)
    model.fit(digits[0][:200], digits[1][:200])
    for layer, rbm in zip(layers_of(model), model.rbms_, strict=False):
        start = Layer(rbm.components_.T, rbm.intercept_hidden_)
        assert distance(layer, start) == pytest.approx(radius, rel=1e-3)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_radius_0_with_an_output_penalty_solves_equation_4(digits):
    X, y = digits[0][:100], digits[1][:100]
    settings = {"radius": 0, "output_penalty": 0.01, "l2": 0, "pretrain_layers": 0, "epochs": 600}
    model = DBNClassifier((8,), **settings, random_state=0).fit(X, y)
    scaled = Rows(X, model.scaling_).take(slice(None))
    features = torch.sigmoid(torch.tensor(scaled @ model.coefs_[0] + model.intercepts_[0]))
    v, bias = (torch.tensor(a, requires_grad=True) for a in layers_of(model)[1].arrays)
    loss = torch.nn.functional.cross_entropy(features @ v + bias, torch.tensor(y).long())
    (loss + 0.01 * v.square().sum()).backward()
    assert v.grad.abs().max() < 1e-4 < 0.01 * v.abs().max()


@pytest.mark.parametrize(
    ("optimizer", "n_rows", "epochs"), [("rprop", 300, 40), ("adam", 3000, 8), ("sgd", 3000, 8)]
)
def test_csm_makes_features_follow_the_labels(penbased, optimizer, n_rows, epochs):
    """Sorted by class, neighbouring rows would never be told apart."""
    rows = np.argsort(penbased.y[:n_rows], kind="stable")
    X, y = penbased.X[rows] / 100, penbased.y[rows]

    def penalty(weight):
        settings = {
            "optimizer": optimizer,
            "pretrain_layers": 0,
            "epochs": epochs,
            "random_state": 0,
            "l2": 0.01,
            "visible_units": "bernoulli",
            "scaled_initialisation": False,  # its sparse features have a low penalty already
        }
        model = DBNClassifier((30,), csm=weight, **settings).fit(X, y)
        features = model.transform(X)
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        return np.mean(((y[:, None] == y) - features @ features.T) ** 2)

    assert penalty(10) < penalty(0) / 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--recipe semi --optimizer rprop", "mini-batches"),
        ("--fine-tuning-rate 0.1", "Rprop has no"),
        ("--corruption 0.2", "autoencoder"),
        ("--pretrain autoencoder --corruption 1", "below 1"),
        ("--pretrain autoencoder --persistent", "RBMs only"),
        ("--csm -1", "0 or more"),
        ("--radius nan", "0 or more"),
        ("--pretrain-layers some", "all,0"),
    ],
)
def test_wrong_settings_are_named(options, cause):
    result = dbn(f"run penbased {options}")
    assert (result.exit_code, cause in result.stderr) == (2, True)


@pytest.mark.parametrize("settings", [{"recipe": "semi"}, {"csm": 1}], ids=str)
def test_what_needs_classes_refuses_a_regression(settings):
    with pytest.raises(InputError, match="regression"):
        DBNRegressor(**settings).fit(np.eye(3), [0.5, 1, 2])
