import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.estimator_checks import parametrize_with_checks

from dbn import DBN, RBM, DBNClassifier, DBNRegressor
from dbn.errors import DivergenceError, InputError

QUICK = {"cd_epochs": 3, "top_epochs": 5, "epochs": 10, "random_state": 0}


def expected_failures(estimator):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    failures = dict.fromkeys(checks, "repeated rows change the random batches of CD")
    if isinstance(estimator, RBM):
        reason = "score_samples flips a feature chosen by row position, as BernoulliRBM's does"
        checks = ["check_methods_subset_invariance", "check_methods_sample_order_invariance"]
        failures |= dict.fromkeys(checks, reason)
    return failures


@pytest.mark.filterwarnings("ignore:Bernoulli units model values")
@parametrize_with_checks(
    [
        RBM(5, n_iter=2),
        DBN((6, 4), cd_epochs=2),
        *(kind((12,), cd_epochs=2, epochs=40) for kind in (DBNClassifier, DBNRegressor)),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("recipe", ["standard", "paper"])
def test_learns_unscaled_digits(digits, recipe):
    X, y, X_test, y_test = digits
    model = DBNClassifier((40,), recipe=recipe, cd_epochs=20, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    assert model.loss_curve_[-1] < model.top_loss_curve_[-1] < model.top_loss_curve_[0]
    errors = model.rbms_[0].reconstruction_errors_
    assert len(errors) == 20
    assert errors[-1] < errors[0]
    probabilities = model.predict_proba(X_test)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(X_test))


@pytest.mark.parametrize("pretrain_layers", [None, 0])
def test_six_hidden_layers_train(digits, pretrain_layers):
    X, y, X_test, y_test = digits
    model = DBNClassifier((40,) * 6, pretrain_layers=pretrain_layers, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.93


@pytest.mark.parametrize(("asked", "n_rbms"), [(None, 3), (0, 0), (1, 1), (3, 3), (9, 3)])
def test_top_layer_trains_alone_only_after_full_pretraining(digits, asked, n_rbms):
    model = DBNClassifier((9, 8, 7), pretrain_layers=asked, **QUICK).fit(*digits[:2])
    assert len(model.rbms_) == n_rbms
    assert len(model.top_loss_curve_) == (5 if n_rbms == 3 else 0)
    assert len(model.loss_curve_) == 10


def test_top_phase_leaves_the_pretrained_layers_alone(digits):
    model = DBNClassifier((9, 8), **QUICK | {"epochs": 0, "temperature": 1}).fit(*digits[:2])
    for rbm, weights in zip(model.rbms_, model.coefs_[:2], strict=True):
        np.testing.assert_array_equal(rbm.components_.T, weights)


def test_each_rbm_trains_on_the_probabilities_of_the_one_below(digits):
    X = digits[0] / 100
    stack = DBN((9, 8), visible_units="bernoulli", cd_epochs=3, random_state=0).fit(X)
    first, second = stack.rbms_
    again = clone(second).fit(first.transform(X))
    np.testing.assert_array_equal(again.components_, second.components_)
    np.testing.assert_array_equal(stack.transform(X), second.transform(first.transform(X)))


@pytest.mark.parametrize("shared", [(), (9,), (9, 8), (9, 8, 7)])
def test_starting_from_a_fitted_stack_equals_training_it(digits, shared):
    X, y = digits[:2]
    stack = FrozenEstimator(DBN(shared, cd_epochs=3, random_state=0).fit(X))
    resumed = clone(DBNClassifier((9, 8), pretrained=stack, **QUICK)).fit(X, y)
    np.testing.assert_equal(resumed.coefs_, DBNClassifier((9, 8), **QUICK).fit(X, y).coefs_)


def test_unsuitable_stacks_are_refused(digits):
    X, y = digits[:2]
    stack = DBN((9,), cd_epochs=1).fit(X)
    with pytest.raises(InputError, match="FrozenEstimator"):
        clone(DBNClassifier((9,), pretrained=stack)).fit(X, y)
    with pytest.raises(InputError, match="differ"):
        DBNClassifier((10,), pretrained=stack).fit(X, y)
    with pytest.raises(InputError, match="differ"):
        DBNClassifier((9,), pretrained=stack).fit(X[:, :5], y)


@pytest.mark.parametrize(("marker", "convert"), [(-1, int), (np.nan, float), ("", str), (-1, str)])
def test_unlabelled_rows_only_pretrain(digits, marker, convert):
    X, labels = digits[0], [convert(label) for label in digits[1][:200]]
    y = labels + [marker] * (len(X) - 200)
    model = DBNClassifier((9,), unlabeled=marker, **QUICK).fit(X, y)
    stack = DBN((9,), cd_epochs=3, random_state=0).fit(X)
    expected = DBNClassifier((9,), pretrained=stack, **QUICK).fit(X[:200], labels)
    np.testing.assert_equal(model.coefs_, expected.coefs_)
    assert model.score(X, y) == expected.score(X[:200], labels)


def test_minus_one_is_a_class_by_default(digits):
    model = DBNClassifier((9,), **QUICK).fit(digits[0], np.where(digits[1] < 5, -1, 1))
    assert model.classes_.tolist() == [-1, 1]


def test_no_labels_at_all(digits):
    with pytest.raises(InputError, match="Every row"):
        DBNClassifier(unlabeled=-1).fit(digits[0], np.full(1500, -1))


@pytest.mark.parametrize("units", ["bernoulli", "gaussian"])
def test_scaling_survives_a_large_offset(digits, units):
    X, y = digits[0].astype(float), digits[1]
    model = DBNClassifier((9,), visible_units=units, **QUICK)
    plain, shifted = (model.fit(data, y).predict_proba(data) for data in (X, X + 1e9))
    np.testing.assert_allclose(plain, shifted, atol=1e-4)


@pytest.mark.parametrize("recipe", ["standard", "paper"])
def test_overflow_in_fine_tuning_is_an_error(digits, recipe):
    X = digits[0] * 1e300
    model = DBNClassifier((9,), recipe=recipe, scale=False, pretrain_layers=0, **QUICK)
    with pytest.raises(InputError, match="Row 0 "):
        model.fit(X, digits[1])


def test_a_failed_refit_leaves_no_half_model(digits):
    X, y = digits[:2]
    model = DBNClassifier((9,), **QUICK).fit(X, y)
    with pytest.raises(DivergenceError):
        model.set_params(learning_rate=1e9).fit(X[:, :5], y)
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X[:, :5])


@pytest.mark.parametrize("layers", [(0,), (10, -1), (1.5,), (10**9, 10**9)], ids=str)
def test_bad_layers(digits, layers):
    with pytest.raises(InputError, match=r"example|such as"):
        DBNClassifier(layers).fit(*digits[:2])


def test_layers_as_text(digits):
    model = DBNClassifier("6-4", **QUICK).fit(*digits[:2])
    assert [len(bias) for bias in model.intercepts_[:2]] == [6, 4]
    with pytest.raises(InputError, match="joined by hyphens"):
        DBNClassifier("6,4").fit(*digits[:2])


def test_few_rows_are_validated_like_many(digits):
    X = digits[0].astype(float)
    model = pickle.loads(pickle.dumps(DBNClassifier((9,), **QUICK).fit(X, digits[1])))
    np.testing.assert_array_equal(model.predict_proba(X[:1]), model.predict_proba(X)[:1])
    for bad, cause in [(X[:1] * np.nan, "NaN"), (X[:1, :5], "features"), (X[0], "2D")]:
        with pytest.raises(ValueError, match=cause):
            model.predict(bad)


def test_the_library_does_not_import_torch():
    script = "import dbn, sys; dbn.RBM(2).fit([[0.0, 1.0]]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([1, "1", 2, 2], "beside numbers"),
        (np.array([1, "1", 2, 2], object), "beside numbers"),
        ([[0, 1], [1, 0], [1, 1], [0, 0]], "several labels"),
        ([["a"], ["a", "b"], ["b"], []], "several labels"),
        ([{"a"}, {"a", "b"}, {"b"}, {"a"}], "several labels"),
    ],
)
@pytest.mark.parametrize("marker", [None, np.nan])
def test_labels_of_two_types_or_several_in_a_row(y, cause, marker):
    with pytest.raises(ValueError, match=cause):
        DBNClassifier((2,), unlabeled=marker).fit(np.eye(4), y)


def test_the_rbm_that_sees_the_labels_trains_for_cd_epochs():
    stack = DBN((3,), recipe="generative", cd_epochs=1, tempering=0).fit(np.eye(4), [0, 0, 1, 1])
    assert len(stack.label_rbm_.reconstruction_errors_) == 1


def test_a_code_that_training_did_not_see_turns_no_unit_on():
    X, y = np.array([[0, 0], [1, 1], [0, 1], [1, 0]] * 5), [0, 1, 0, 1] * 5
    model = DBNClassifier((6,), visible_units="categorical", cd_epochs=2, l2=0.1).fit(X, y)
    with pytest.warns(UserWarning, match="code 7"):
        found = model.transform([[1, 7]])[0]
    np.testing.assert_allclose(found, expit(model.coefs_[0][1] + model.intercepts_[0]), atol=1e-5)
