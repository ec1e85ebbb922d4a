"""The generative recipe as users meet it: weights, monitoring, classes, checks and mistakes."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from dbn import DBN, RBM, DBNClassifier, check_samples, load, progress
from dbn.errors import InputError

QUICK = {"n_updates": 1500, "tempering": 10, "random_state": 0}
PATTERNS = np.kron(np.eye(3), np.ones(4))


@pytest.fixture
def blocks(rng):
    y = np.arange(900) % 3
    return np.abs(PATTERNS[y] - (rng.random((900, 12)) < 0.03)), y


def nearest(rows):
    return np.abs(rows[:, None] - PATTERNS).sum(axis=2).argmin(axis=1)


def test_it_is_an_ordinary_rbm_that_beats_the_plain_one(blocks):
    X, rbm = blocks[0], RBM.generative(8, random_state=0)
    assert type(rbm) is RBM
    entropy = np.log(3) - 12 * (0.03 * np.log(0.03) + 0.97 * np.log(0.97))
    score = clone(rbm).fit(X[:600]).score(X[600:])
    assert score > max(-entropy - 0.35, RBM(8, random_state=0).fit(X[:600]).score(X[600:]))


def test_row_weights_set_the_shares(blocks):
    X, y = blocks
    rbm = RBM.generative(8, **QUICK).fit(X, sample_weight=np.array([3e300, 1e300, 0])[y])
    masses = np.exp(rbm.log_likelihood(PATTERNS))
    np.testing.assert_allclose(masses / masses.sum(), [0.75, 0.25, 0], atol=0.08)
    with pytest.raises(InputError, match="none negative"):
        rbm.fit(X, sample_weight=-y)


def test_held_out_scores_are_the_likelihoods_that_a_callback_sees(blocks):
    X, seen = blocks[0], {}

    def callback(rbm, epoch):
        seen[epoch] = rbm.score(X[600:])
        return epoch == 5

    rbm = RBM(8, n_iter=9, random_state=0).fit(X[:600], X_val=X[600:], callback=callback)
    assert rbm.validation_epochs_ == list(seen) == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(rbm.validation_scores_, list(seen.values()))
    np.testing.assert_array_equal(
        rbm.components_, clone(rbm).set_params(n_iter=5).fit(X[:600]).components_
    )


def test_early_stopping_keeps_the_best_weights(rng):
    X, held_out = rng.random((2, 20, 12)) < 0.3
    rbm = RBM(30, n_iter=2000, early_stopping=True, n_iter_no_change=3, random_state=0)
    assert len(rbm.fit(X, X_val=held_out).reconstruction_errors_) < 1000
    assert rbm.score(held_out) == pytest.approx(max(rbm.validation_scores_))
    assert np.argmax(rbm.validation_scores_) == len(rbm.validation_scores_) - 4
    assert len(rbm.fit(X, sample_weight=np.arange(20)).reconstruction_errors_) < 2000


def test_a_grid_search_finds_that_more_units_help(blocks):
    search = GridSearchCV(RBM.generative(**QUICK), {"n_components": [1, 6]}, cv=2).fit(blocks[0])
    assert search.best_params_ == {"n_components": 6}


@pytest.mark.parametrize("kind", [DBN, DBNClassifier])
def test_a_stack_draws_a_chosen_class(blocks, kind, tmp_path):
    X, y = blocks
    kind((8, 12), recipe="generative", **QUICK).fit(X, np.array(list("abc"))[y]).save(
        tmp_path / "a.dbn"
    )
    stack = load(tmp_path / "a.dbn")
    for number, label in enumerate("abc"):
        assert np.mean(nearest(stack.sample(100, label=label, n_steps=100)) == number) > 0.85
    with pytest.raises(InputError, match="Use one of: a, b, c"):
        stack.sample(label="d")
    with pytest.raises(InputError, match="recipe='generative'"):
        kind((4,), cd_epochs=1).fit(X, y).sample(label=0)


@pytest.mark.parametrize("layers", [None, (8, 12)])
def test_given_cells_and_a_start_choose_the_cluster(blocks, layers):
    X, y = blocks
    model = DBN(layers, recipe="generative", **QUICK) if layers else RBM.generative(8, **QUICK)
    frame = pd.DataFrame(X * (5 if layers else 1)).add_prefix("x")
    given = frame[:200].drop(columns=[f"x{n}" for n in range(1, 12, 2)])
    filled = model.fit(frame).sample(given=given.iloc[:, ::-1], n_steps=50)
    np.testing.assert_array_equal(filled[:, ::2], given)
    assert np.mean(filled == frame[:200].to_numpy()) > 0.92
    near = model.sample(start=frame[:200], n_steps=1)
    assert np.mean(nearest(near / near.max()) == y[:200]) > 0.8


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_categorical_columns_go_in_and_come_out_as_codes(rng, storage, tmp_path):
    first = rng.integers(4, size=600)
    X = np.column_stack([first, first % 2, 3 - first])
    RBM.generative(8, visible_units="categorical", learning_rate=0.5, **QUICK).fit(storage(X)).save(
        tmp_path / "a.dbn"
    )
    rbm = load(tmp_path / "a.dbn")
    assert (rbm.n_categories_.tolist(), rbm.components_.shape) == ([4, 2, 4], (8, 10))
    np.testing.assert_array_equal(rbm.reconstruct(storage(X)), X)
    for rows in (rbm.sample(200), rbm.gibbs(X)):
        assert np.mean(rows[:, 0] + rows[:, 2] == 3) > 0.85
    model = DBNClassifier((8,), visible_units="categorical", random_state=0).fit(X, first == 2)
    assert model.score(X, first == 2) == 1
    with pytest.warns(UserWarning, match="Column 1 has the code 2"):
        model.predict([[0, 2, 0]])


@pytest.mark.parametrize(
    ("units", "value", "advice"),
    [
        ("bernoulli", -1, "'spin'"),
        ("bernoulli", 3, "'categorical'"),
        ("bernoulli", 2.5, "'gaussian'"),
        ("spin", 0, "'bernoulli'"),
        ("categorical", -1, "'spin'"),
        ("categorical", 0.5, "'bernoulli'"),
        ("categorical", 1e9, "'gaussian'"),
    ],
)
def test_unsuitable_values_name_the_column_and_the_units_that_suit(units, value, advice):
    frame = pd.DataFrame({"a": [1, 1], "b": [1, value]})
    rbm, message = RBM.generative(2, visible_units=units, n_iter=1), f"Column 'b' has .*{advice}"
    with pytest.raises(InputError, match=message):
        rbm.fit(frame)
    rbm.fit(frame.assign(b=1))
    for use in (rbm.score, rbm.transform, lambda rows: rbm.sample(given=rows)):
        with pytest.raises(InputError, match=message):
            use(frame)
    if units == "bernoulli":
        with pytest.warns(UserWarning, match=message):
            RBM(2).fit(frame)


def test_what_does_not_fit_is_refused():
    rbm = RBM(2, visible_units="categorical", n_categories=[2, 5]).fit([[0, 1], [1, 0]])
    assert np.isfinite(rbm.score([[0, 4]]))
    for options, message in [
        ({"given": [0, 1, np.nan]}, "the model has 2 columns"),
        ({"given": [2, np.nan]}, "Column 0 has the code 2"),
        ({"given": ["a", 1]}, "rows of numbers"),
        ({"start": [0, np.nan]}, "not finite"),
        ({"n_samples": 3, "given": [[0, 1]] * 2}, "2 rows for 3 samples"),
    ]:
        with pytest.raises(InputError, match=message):
            rbm.sample(**options)


def test_a_terminal_gets_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_A_BAR", 0)
    rbm = RBM(2).fit(np.eye(3))
    rbm.log_likelihood(rbm.sample(2), method="reverse_ais", n_steps=9)
    assert all(title in terminal.getvalue() for title in ("Training", "Sampling", "Reverse AIS"))


def test_the_check_tells_fresh_rows_from_copies_and_from_shuffled_columns(rng):
    X, held_out, fresh = rng.normal(size=(3, 1500, 1)) + 0.5 * rng.normal(size=(3, 1500, 5))
    good = check_samples(fresh, X, held_out)
    assert max(good.mean_error, good.correlation_error, good.component_error) < 0.07
    for check in (good, check_samples(fresh, X)):
        assert (check.closer_share, check.copied_share) == (pytest.approx(0.5, abs=0.04), 0)
    assert check_samples(X + 0.02 * fresh, X).closer_share > 0.95
    assert check_samples(rng.permuted(X, axis=0), X).correlation_error == pytest.approx(
        0.8, abs=0.05
    )
    assert check_samples(fresh + X.std(), X).mean_error == pytest.approx(1, abs=0.07)
    assert len(good.plot().axes) == 4
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "p", None)})
    assert "100.0% of the samples equal" in str(check_samples(frame[:99], frame))
    with pytest.raises(InputError, match="columns"):
        check_samples(X[:, :2], X)


def test_the_check_takes_bits_of_any_type_and_tables_of_nothing_but_text(rng):
    bits = rng.random((50, 30)) < 0.5
    for samples, data in [(bits.astype(np.float32), bits), (bits.astype(str), bits.astype(str))]:
        check = check_samples(samples, data)
        assert (check.copied_share, check.mean_error) == (1, pytest.approx(0))


def test_the_check_takes_codes_for_categories(rng):
    data = rng.choice([0, 2], (500, 6))
    samples = rng.choice(4, (500, 6), p=[0.375, 0.375, 0.125, 0.125])
    assert check_samples(samples, data).mean_error < 0.15
    assert check_samples(samples, data, categorical=True).mean_error > 0.4
    assert check_samples(samples, pd.DataFrame(data).astype("category")).mean_error > 0.4


def test_a_given_series_goes_by_its_names():
    rbm = RBM(2).fit(pd.DataFrame(np.eye(3), columns=list("abc")))
    assert rbm.sample(given=pd.Series({"c": 1, "b": 0, "a": 0})).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("names", [[0.0, 1.0, 2.0, np.nan], ["a", "b", "c", None]])
def test_a_stack_takes_rows_without_labels(blocks, names):
    X, y = blocks
    labels = [names[label if row < 90 else 3] for row, label in enumerate(y)]
    stack = DBN((12,), recipe="generative", **QUICK | {"n_updates": 9000}).fit(X, labels)
    assert stack.label_rbm_.classes_.tolist() == names[:3]
    assert stack.sample(50, label=names[1], n_steps=200)[:, 4:8].mean() > 0.7
    assert stack.score(X) == pytest.approx(stack.rbms_[0].score(X))


def test_scores_take_weights(blocks):
    rbm, X = RBM(3, n_iter=1).fit(blocks[0]), blocks[0][:2]
    assert rbm.score(X, sample_weight=[2, 1]) == pytest.approx(rbm.score(X[[0, 0, 1]]))


def test_codes_are_not_taken_for_quantities_without_a_word(rng):
    with pytest.warns(UserWarning, match="to categorical"):
        DBN((2,), recipe="generative", n_updates=1, tempering=0).fit(rng.integers(4, size=(30, 3)))
