"""Scores from confidence and by class, and the baselines, against scikit-learn."""

import json

import numpy as np
import pytest
from commands import QUICK, dbn, prose, runs_of
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from dbn import sweep
from dbn.data.dataset import Dataset
from dbn.study import testing
from dbn.study.metrics import scores
from dbn.study.planning.splits import SplitCode
from dbn.study.running_score import ClassTally, ErrorTally

LINE = f"run penbased --split S01-U08-T05 --layers 9 {QUICK} --l2 1"


def scored(model, rng, shares, n_trained=None):
    y = rng.choice(len(shares), 300, p=shares)
    X = rng.normal(size=(300, 2)) + y[:, None]
    trains = (np.arange(300) < 150) & (y < (n_trained or len(shares)))
    model.fit(X[trains], y[trains])
    return (
        testing.tested(model, X[150:], np.arange(150, len(y)), Dataset("", X, y, None))[0],
        X[150:],
        y[150:],
    )


def test_the_plain_scores_are_scikit_learns(rng):
    truth, predicted = rng.choice([0, 1, 1, 1, 3], 90), rng.choice([0, 1, 2], 90)
    assert scores(truth, predicted, is_regression=False) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.recall_score(
                truth, predicted, labels=[0, 1, 3], average="macro"
            ),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
            "commonest_share": np.mean(truth == 1),
        }
    )
    truth, predicted = rng.normal(size=(2, 90))
    assert scores(truth, predicted, is_regression=True) == pytest.approx(
        {
            "r2": metrics.r2_score(truth, predicted),
            "rmse": metrics.root_mean_squared_error(truth, predicted),
            "mae": metrics.mean_absolute_error(truth, predicted),
        }
    )


def test_the_score_line_has_the_mae_and_the_share_of_a_dominant_class():
    errors, uneven, even = ErrorTally(), ClassTally(), ClassTally()
    errors.add(np.array([0.0, 10.0]), np.array([1.0, 7.0]))
    assert errors.summary() == "Score on 2 rows: R² 0.800, RMSE 2.236, MAE 2."
    uneven.add(np.array(["no"] * 19 + ["yes"]), np.array(["no"] * 20))
    assert uneven.summary().endswith("always answering “no” has an accuracy of 95.00%.")
    even.add(np.array(["no"] * 11 + ["yes"] * 9), np.array(["no"] * 20))
    assert "uneven" not in even.summary()


def test_uneven_classes_show_what_always_saying_no_scores(rng, tmp_path):
    rows = (f"{x:.3f},{'no' if n % 20 else 'yes'}\n" for n, x in enumerate(rng.random(400)))
    (file := tmp_path / "rare.csv").write_text("x,ill\n" + "".join(rows))
    shown = prose(dbn(f"run --split S75-T25 --stratify --layers 4 {QUICK} --l2 1", file).stdout)
    assert "always answering “no” has an accuracy of 95.00%. The DBN does no better." in shown
    assert "Test balanced accuracy (%)" in shown
    assert "balanced" not in dbn(LINE).stdout


def test_a_regression_shows_its_mae(rng, tmp_path):
    np.savetxt(
        file := tmp_path / "a.csv", rng.random((60, 2)), "%.3f", ",", header="x,y", comments=""
    )
    line = f"run --split S75-T25 --layers 4 {QUICK} --l2 1"
    (run,) = runs_of(line, file)
    assert f"{run['mae']:.4g}" in dbn(line, file).stdout.partition("Test MAE")[2]


def test_several_classes(rng):
    found, X, y = scored(model := LogisticRegression(), rng, [0.5, 0.3, 0.2])
    chances, predicted = model.predict_proba(X), model.predict(X)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, chances, multi_class="ovr"))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(y, chances))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, chances))
    assert found["confusion_matrix"] == metrics.confusion_matrix(y, predicted).tolist()
    ours = [found["per_class"][key] for key in ("precision", "recall", "f1", "support")]
    np.testing.assert_allclose(ours, metrics.precision_recall_fscore_support(y, predicted))


@pytest.mark.parametrize(("shares", "rarer"), [([0.8, 0.2], 1), ([0.2, 0.8], 0)])
def test_of_two_classes_the_rarer_is_sought(rng, shares, rarer):
    found, X, y = scored(model := SVC(), rng, shares)
    margin = model.decision_function(X)
    expected = metrics.average_precision_score(y == rarer, margin if rarer else -margin)
    assert found["average_precision"] == pytest.approx(expected)
    assert (found["auc"], found["log_loss"]) == (
        pytest.approx(metrics.roc_auc_score(y, margin)),
        None,
    )


def test_a_class_that_training_never_saw(rng):
    found, _, y = scored(LogisticRegression(), rng, [0.4, 0.4, 0.2], n_trained=2)
    assert found["log_loss"] == pytest.approx(np.mean(y == 2) * -np.log(1e-15), abs=1)
    assert [found["per_class"][key][2] for key in ("auc", "precision", "recall")] == [0.5, None, 0]


def test_a_lower_log_loss_is_a_gain():
    first, second = runs_of(f"sweep{LINE[3:]} --epochs 1,30 --compare --metric log-loss")
    assert second["column_gain"] == pytest.approx(first["log_loss"] - second["log_loss"])
    assert second["column_gain"] > 0


def test_one_test_row_has_no_auc():
    assert "test rows have one class" in dbn(f"{LINE} --split S01-T0.01 --metric auc").stdout


def test_a_stored_run_without_the_metric_is_made_again(tmp_path):
    (run,) = runs_of(f"{LINE} --out", tmp_path)
    content = json.loads((path := next(tmp_path.glob("runs/*"))).read_text())
    del content["record"]["auc"], content["checksum"]
    path.write_text(json.dumps(content))
    assert "auc" not in runs_of(f"{LINE} --out", tmp_path)[0]
    assert runs_of(f"{LINE} --metric auc --out", tmp_path)[0]["auc"] == run["auc"]


def test_the_further_baselines_are_scikit_learns(penbased):
    _, *runs = runs_of(f"{LINE} --seed 3 --baselines logistic,forest,boosting")
    labelled, _, test = SplitCode.parse("S01-T05").rows(penbased, 3)
    X, y = penbased.X / np.float32(100), penbased.y
    models = [
        LogisticRegression(max_iter=1000),
        RandomForestClassifier(random_state=3),
        HistGradientBoostingClassifier(min_samples_leaf=5),
    ]
    for run, model in zip(runs, models, strict=True):
        chances = model.fit(X[labelled], y[labelled]).predict_proba(X[test])
        assert run["accuracy"] == model.score(X[test], y[test])
        auc = metrics.roc_auc_score(y[test], chances, multi_class="ovr")
        precision = metrics.average_precision_score(y[test], chances)
        assert [run["auc"], run["average_precision"]] == pytest.approx([auc, precision], abs=1e-5)


def test_a_baseline_is_compared_by_paired_seeds():
    runs = runs_of(f"{LINE} --repeats 5 --baselines svc")
    ours, theirs = np.reshape([run["accuracy"] for run in runs], (2, 5))
    gain = runs[0]["baseline_gains"]["SVC"]
    assert gain["gain_interval"] == pytest.approx(
        stats.ttest_rel(ours, theirs).confidence_interval()
    )
    assert gain["verdict"] == "hurts"


def test_the_bare_flag_gives_three_baselines():
    plan = dbn("run penbased --baselines --split S01-T05 --layers 4 --dry-run").stdout
    assert "Baselines: SVC, MLP, label spreading." in plan


def test_baselines_of_a_regression(rng):
    X = rng.normal(size=(80, 2))
    short = {"layers": 3, "cd_epochs": 1, "epochs": 2, "l2": 1, "verbose": False}
    runs = sweep((X, X @ [300, 200] + 1e4), baselines=["logistic", "forest", "boosting"], **short)
    assert runs.model.tolist() == ["dbn", "ridge regression", "random forest", "gradient boosting"]
    assert runs.r2[1] > 0.99
    assert runs.r2[2:].min() > 0.7


def test_a_misspelt_baseline():
    assert "Is it forest?" in dbn("run penbased --baselines svc,forrest").stderr
