"""Few labels, huge values and settings that must not be ignored."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from commands import QUICK, dbn, runs_of
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline

from dbn import DBN, RBM, DBNClassifier, DBNRegressor, load
from dbn.data.columns.encoding import Encoding
from dbn.errors import InputError
from dbn.study.report.rendering import Table, inert

SMALL = {"hidden_layer_sizes": (8,), "cd_epochs": 2, "epochs": 30, "l2": 0.1, "random_state": 0}


@pytest.fixture
def rows(rng):
    X = 0.01 * rng.normal(size=(60, 3))
    return X, X[:, 0] > 0


@pytest.fixture
def file(rows, tmp_path):
    pd.DataFrame(rows[0], columns=list("abc")).assign(y=rows[1]).to_csv(
        tmp_path / "t.csv", index=False
    )
    return tmp_path / "t.csv"


@pytest.mark.parametrize("n_labels", [6, 10, 15])
def test_a_handful_of_labels(n_labels):
    X, y = load_wine(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, train_size=n_labels, stratify=y, random_state=0)
    assert DBNClassifier(random_state=0).fit(X, y).score(X_test, y_test) > 0.8


def test_two_rows_of_the_rare_class():
    X, y = load_breast_cancer(return_X_y=True)
    chosen = np.concatenate([np.flatnonzero(y == 0)[:2], np.flatnonzero(y == 1)[:98]])
    p = DBNClassifier(random_state=0).fit(X[chosen], y[chosen]).predict_proba(X)[:, 1]
    assert np.ptp(p) > 0.5
    assert roc_auc_score(y, p) > 0.9


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor])
def test_a_network_that_cannot_tell_its_rows_apart_says_so(rows, kind):
    assert not kind(**SMALL).fit(*rows).is_constant_
    with pytest.warns(UserWarning, match="same output"):
        assert kind(**SMALL | {"l2": 1e5, "epochs": 300}).fit(*rows).is_constant_


@pytest.mark.filterwarnings("ignore:The network gives")
def test_records_and_fit_show_what_was_chosen(file, tmp_path):
    told = dbn(f"fit --layers 5 --recipe semi {QUICK} --out", tmp_path / "m.dbn", file).stderr
    model = load(tmp_path / "m.dbn").estimator_
    assert f"{model.visible_units_} visible units and the penalty --l2 {model.l2_:g}" in told
    assert ("poor guide" in told) != model.self_trained_
    (run,) = runs_of(f"run --layers 5 {QUICK}", file)
    assert (run["l2"], run["chosen_visible_units"]) == ("auto", model.visible_units_)
    assert run["chosen_l2"] > 0
    assert "learned nothing" in dbn("run --layers 5 --l2 1e6 --epochs 300", file).stdout


@pytest.mark.parametrize("n_rows", [4, 60])
@pytest.mark.parametrize("value", [9.97e36, -1e39, 1e300])
def test_a_huge_value_is_refused_by_its_row(rows, value, n_rows):
    model, X = DBNClassifier(robust=False, **SMALL).fit(*rows), rows[0][:n_rows].copy()
    X[2] = value
    with pytest.raises(InputError, match="Row 2 "):
        model.predict_proba(X)


def test_sums_that_overflow_are_refused_by_their_row(rows):
    model = DBNRegressor((), scale=False, visible_units="gaussian", l2=0).fit(
        rows[0], rows[0][:, 0]
    )
    with pytest.raises(InputError, match="Row 1 "):
        model.predict(np.float32([[0, 0, 0], [3e38, 3e38, 3e38]]))


def test_a_wild_new_value_is_clipped_with_a_warning(file, tmp_path):
    dbn(f"fit --layers 5 {QUICK} --out", tmp_path / "m.dbn", file)
    (tmp_path / "new.csv").write_text("a,b,c\n0,999,0\n0,9.97e36,0\n")
    result = dbn("predict --proba", tmp_path / "m.dbn", tmp_path / "new.csv")
    assert len(set(result.stdout.split()[1:])) == 1
    assert "'b': some values lie far" in result.stderr


def test_predict_names_the_line_of_a_huge_value(file, tmp_path):
    dbn(f"fit --layers 5 --no-robust {QUICK} --out", tmp_path / "m.dbn", file)
    (tmp_path / "new.csv").write_text("a,b,c\n0,0,0\n9.97e36,9.97e36,0\n")
    result = dbn("predict", tmp_path / "m.dbn", tmp_path / "new.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Line 3 has a value too far" in result.stderr
    (tmp_path / "new.csv").write_text("a,b,c\n0,0,0\n0,-99999,0\n")
    assert (
        "'b': some values lie far"
        in dbn("predict", tmp_path / "m.dbn", tmp_path / "new.csv").stderr
    )


@pytest.mark.parametrize("factor", [2.0**530, 2.0**1020, 2.0**-600])
def test_the_scale_of_targets_and_weights_changes_nothing(rows, factor):
    X, y, weights = rows[0], 100 * rows[0][:, 0], np.linspace(1, 2, 60)
    plain = DBNRegressor(**SMALL).fit(X, y, weights)
    scaled = DBNRegressor(**SMALL).fit(X, factor * y, factor * weights)
    np.testing.assert_allclose(scaled.predict(X) / factor, plain.predict(X))
    assert scaled.score(X, factor * y, factor * weights) == pytest.approx(
        plain.score(X, y, weights)
    )


def test_the_largest_weights(rows):
    plain = DBNClassifier(**SMALL).fit(*rows).predict_proba(rows[0])
    heavy = DBNClassifier(class_weight={0: 1e308, 1: 1e308}, **SMALL)
    heavy.fit(*rows, sample_weight=np.full(60, 1e308))
    np.testing.assert_allclose(heavy.predict_proba(rows[0]), plain, atol=1e-6)


def test_pretrained_columns_in_another_order(rows):
    X = pd.DataFrame(rows[0], columns=list("abc"))
    with pytest.raises(InputError, match="same order"):
        DBNClassifier((4,), pretrained=DBN((4,)).fit(X)).fit(X[list("acb")], rows[1])


def test_a_thousand_is_not_the_category_one():
    table = pd.DataFrame({"size": ["1,000", "1", "1.000", "1.0", "1,00"] * 2}, dtype="category")
    assert Encoding.fit(table).columns[0].categories == ["1", "1,000", "1.000"]


@pytest.mark.parametrize("text", ["+E2", "-E1+E2", "=1", "@a", "\t=1", " +A1", "-1+1", "-e"])
def test_formulas_stay_text(text):
    assert inert(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-1", "+0.5", "-1e-5", "-0.20 ± 0.10", "-", "a=b"])
def test_numbers_stay_numbers(text):
    assert inert(text) == text


@pytest.mark.parametrize("style", ["markdown", "table", "latex"])
def test_names_cannot_start_a_line(style):
    name = "a\n# b|<i>[c](d)\x1b\udcff"
    text = Table(["data", "x"], [[name, "1"]], name, [name]).render(style)
    assert not [line for line in text.splitlines() if line.startswith("#")]
    assert text.replace("\n", "").isprintable()
    assert style != "markdown" or text.count(r"b\|\<i>[c]\(d)") == 3


def test_r2_on_one_test_row_is_undefined(file, tmp_path):
    line = f"run --target a --split S50-T02 --layers 5 {QUICK} --out {tmp_path / 'out'}"
    assert "R² is undefined" in dbn(line, file).stdout
    (run,) = runs_of(line, file)
    assert (run["n_test"], run["r2"]) == (1, None)
    assert "damaged" not in dbn("report", tmp_path / "out").stderr


def test_the_default_rbm_is_no_worse_than_scikit_learns():
    X, y = load_digits(return_X_y=True)
    images = (X / 16).reshape(-1, 8, 8)
    moved = [np.roll(images, step, axis) for step in (-1, 1) for axis in (1, 2)]
    X, y = np.concatenate([images, *moved]).reshape(-1, 64), np.tile(y, 5)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    ours, theirs = (
        make_pipeline(
            kind(100, learning_rate=0.06, random_state=0),
            LogisticRegression(C=6000, solver="newton-cg", tol=3e-4),
        )
        .fit(X, y)
        .score(X_test, y_test)
        for kind in (RBM, BernoulliRBM)
    )
    assert ours > theirs - 0.005


def test_partial_fit_refuses_a_falling_rate():
    with pytest.raises(InputError, match="partial_fit"):
        RBM(2, learning_rate_decay=True).partial_fit(np.eye(3))


@pytest.mark.parametrize("use", [lambda m, X: m.reconstruct(X), lambda m, X: m.sample()])
def test_a_fitted_stack_moves_to_another_device(rows, use):
    stack = DBN((4, 3), cd_epochs=1).fit(rows[0])
    heir = DBN((4, 3), pretrained=stack).fit(rows[0]).set_params(device="tpu", n_threads=1)
    assert {(rbm.device, rbm.n_threads) for rbm in heir.rbms_} == {("tpu", 1)}
    with pytest.raises(InputError, match="device"):
        use(heir, rows[0])
    assert np.isfinite(use(stack, rows[0])).all()


@pytest.mark.parametrize("settings", [{"n_iter": 10**9}, {"cd_steps": 10**20}, {"noise": 10**400}])
def test_absurd_settings_are_refused(settings):
    with pytest.raises(InputError, match="such as"):
        RBM(2, **settings).fit(np.eye(2))


@pytest.mark.parametrize(
    ("model", "n_rows"),
    [(DBNClassifier(cd_epochs=1, top_epochs=1, epochs=1, l2=0.1), 2000), (RBM(8, n_iter=1), 60)],
)
def test_hashed_features_take_memory_by_their_values(rng, model, n_rows):
    columns, starts = rng.integers(2**20, size=20 * n_rows), 20 * np.arange(n_rows + 1)
    X = sparse.csr_array((rng.random(len(columns)), columns, starts), (n_rows, 2**20))
    tracemalloc.start()
    model.fit(X, np.arange(n_rows) % 2)
    answers = model.predict(X) if hasattr(model, "predict") else model.transform(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(answers) == n_rows
    assert peak < 800e6
