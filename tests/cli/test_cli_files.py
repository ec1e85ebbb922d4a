"""run, fit and predict on users' files."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import dbn, prose, runs_of
from sklearn import metrics

from dbn import load
from dbn.config.recipes import resolve
from dbn.data.opening import open_data
from dbn.study.metrics import scores
from dbn.study.planning.splits import SplitCode
from dbn.study.report.rendering import inert
from dbn.study.tracks.dbn.runs import DBNRun

SMALL = "--layers 12 --cd-epochs 3 --epochs 60"


@pytest.fixture
def frame(rng, tmp_path, monkeypatch):
    """The state follows from the shift and the heat together. Written as table.csv."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        {
            "id": [f"row-{n}" for n in range(400)],
            "machine": [f"m{n}" for n in rng.integers(12, size=400)],
            "shift": rng.choice(["day", "night"], 400),
            "heat": 1e9 + rng.choice([-30, 30], 400) + rng.normal(0, 3, 400).round(2),
            "load": np.where(rng.random(400) < 0.1, np.nan, rng.random(400)),
        }
    )
    frame["state"] = np.where((frame.heat > 1e9) & (frame["shift"] == "day"), "=fault()", "ok")
    frame.assign(state=frame.state.mask(frame.index % 4 == 0)).to_csv("table.csv", index=False)
    return frame


def table_of(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def test_fit_and_predict(frame):
    said = dbn(f"fit table.csv --drop machine --out model.dbn {SMALL}").stderr
    for fact in ("400 rows", "2 numeric and 1 categorical", "100 rows without a label", "'id'"):
        assert fact in said
    new = frame[::-1].drop(columns="id").iloc[:, ::-1].rename(columns=str.upper)
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    result = dbn("predict model.dbn new.csv --proba")
    output = table_of(result)
    assert output.prediction.tolist() == [inert(state) for state in frame.state[::-1]]
    assert list(output) == ["prediction", "probability_=fault()", "probability_ok"]
    assert "Score on 400 rows: accuracy (%) 100.00" in result.stderr
    model = load("model.dbn")
    np.testing.assert_allclose(model.predict_proba(frame)[::-1], output.iloc[:, 1:])
    assert model.score(frame, frame.state) == 1


def test_predicting_on_new_categories_and_gaps(frame):
    dbn(f"fit table.csv --drop machine --out model.dbn {SMALL}")
    Path("new.csv").write_text("shift,heat,load\nevening,999999970,\nNA,NA,NA\nday,1000000030,1\n")
    result = dbn("predict model.dbn new.csv")
    assert table_of(result).prediction.tolist()[::2] == ["ok", "'=fault()"]
    assert "evening" in result.stderr
    assert "Score" not in result.stderr


def test_headerless_files_with_the_target_first(frame):
    numbers = frame.assign(state=(frame.state == "ok") * 1)[["state", "shift", "heat"]]
    numbers.to_csv("train.data", index=False, header=False)
    numbers.iloc[:5, 1:].to_csv("new.data", index=False, header=False)
    dbn(f"fit train.data --target 1 --out model.dbn {SMALL}")
    assert table_of(dbn("predict model.dbn new.data")).prediction.tolist() == [*numbers.state[:5]]


def test_codes_keep_their_leading_zeros(frame):
    coded = frame.assign(state=np.where(frame.state == "ok", "01", "10"))
    coded.to_csv("coded.csv", index=False)
    dbn(f"fit coded.csv --drop machine --out model.dbn {SMALL}")
    (resaved := pd.read_csv("coded.csv")).to_csv("resaved.csv", index=False)
    result = dbn("predict model.dbn resaved.csv")
    assert result.stdout.split()[1:] == coded.state.tolist()
    assert "accuracy (%) 100.00" in result.stderr
    with pytest.raises(ValueError, match="string and number"):
        load("model.dbn").score(resaved, resaved.state)


def test_what_may_be_a_slip_is_pointed_out(frame):
    frame.assign(state=frame.index % 3 - 1).to_csv("marked.csv", index=False)
    assert "-1 is a class" in dbn(f"fit marked.csv --out model.dbn {SMALL}").stderr
    Path("new.csv").write_text("machine,shift,heat,load\nm1,day,1,\n,,,\nm2,day,2,\n")
    said = dbn("predict model.dbn new.csv").stderr
    assert "3 rows, 6 missing values, 1 rows without" in said
    assert "'load': no row has a value" in said
    assert "is the training file" in dbn(f"run table.csv --test table.csv {SMALL}").stderr


def test_a_result_says_what_was_made_of_the_columns(frame):
    line = f"run table.csv --target 3 --drop STATE,id --group machine {SMALL} --out results"
    (run,) = runs_of(line)
    assert (run["target"], run["dropped"], run["group"]) == ("shift", ["id", "state"], "machine")
    caption = prose(dbn("report results").stdout.split("\n\n")[0])
    assert sorted(run["classes"]) == ["day", "night"]
    assert all(f in caption for f in ("target shift", "without id + state", "grouped by machine"))
    assert f"{100 * run['macro_f1']:.2f}" in dbn("report results --metric macro-f1").stdout
    assert dbn("report results --metric r2").exit_code == 2


def test_regression(frame):
    assert "regression" in dbn(f"fit table.csv --target heat --out model.dbn {SMALL}").stderr
    result = dbn("predict model.dbn table.csv")
    expected = metrics.r2_score(frame.heat, table_of(result).prediction)
    assert f"R² {expected:.3f}" in result.stderr
    assert dbn("predict model.dbn table.csv --proba").exit_code == 2
    line = f"run table.csv --target heat --split S75-U75-T25,S75-T25 --repeats 2 {SMALL}"
    runs = runs_of(f"{line} --split S75-U75-T25 --repeats 1 --baselines")
    assert {run["model"] for run in runs} == {"dbn", "SVR", "MLP"}
    assert runs[0]["r2"] > 0.1
    assert runs[0]["rmse"] < 30
    text = dbn(f"{line} --metric rmse --out results").stdout
    assert re.findall(r"(?:Test|Fall in) (\S+?)[:,]? ", text) == ["RMSE", "R²", "MAE", "RMSE"]
    assert dbn("report results").stdout == text


def test_a_study_of_a_file(frame):
    line = f"run table.csv --split S50-U50-T20,S50-T20 {SMALL}"
    pretrained, plain = runs_of(line)
    assert [pretrained[f"n_{part}"] for part in ("supervised", "unsupervised", "test")] == [
        150,
        250,
        60,
    ]
    assert (plain["n_unsupervised"], plain["dataset"]) == (0, "table.csv")
    assert pretrained["accuracy"] > 0.9
    assert f"{100 * plain['macro_f1']:.2f}" in dbn(f"{line} --metric macro-f1").stdout
    others = frame[:70].assign(id=frame.id + "b", heat=frame.heat + 0.005)
    others.iloc[:, ::-1].to_csv("test.csv", index=False)
    (run,) = runs_of(f"run table.csv --test test.csv {SMALL}")
    assert (run["n_supervised"], run["n_unsupervised"], run["n_test"]) == (300, 400, 70)
    assert run["accuracy"] > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_group_stays_on_one_side(frame, seed):
    data = open_data("table.csv", None, None, {"group": "machine"})
    rows = SplitCode.parse("S75-U75-T25").rows(data, seed)
    labelled_first = pd.read_csv("table.csv").sort_values("state", key=pd.isna, kind="stable")
    machines = [set(labelled_first.machine.iloc[part]) for part in rows]
    assert not (machines[0] | machines[1]) & machines[2]
    assert 55 < len(rows.test) < 95
    assert "machine" not in data.X


def test_preprocessing_learns_nothing_from_test_rows(frame):
    data = open_data("table.csv", None, None, {})
    settings = {"cd_epochs": 1, "epochs": 3}
    run = DBNRun(
        dataset="",
        split=SplitCode.parse("S50-T25"),
        seed=0,
        layers=(4,),
        settings=resolve(settings),
    )
    changed = data.X.assign(shift=data.X["shift"].cat.add_categories("evening"))
    changed.loc[run.rows(data).test, ["shift", "load"]] = ["evening", 1e6]
    models = [run.fine_tune(d, None, 1).model for d in (data, replace(data, X=changed))]
    np.testing.assert_equal(models[0].coefs_, models[1].coefs_)
    assert replace(data, X=changed).digest != data.digest


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit table.csv --out table.csv", "is not a model"),
        ("fit table.csv --out nowhere/model.dbn", "Cannot write"),
        ("fit table.csv --target colour --out m.dbn", "one of: id, machine"),
        ("fit table.csv --drop machine,shift,heat,load --out m.dbn", "none can be learned"),
        ("fit table.csv --regression --out m.dbn", "Line 3"),
        ("predict table.csv table.csv", "not a dbn model"),
        ("fit table.csv --target stat --out m.dbn", "one of: state, id"),
        ("run missing.csv", "does not exist"),
        ("run photos/", "does not exist"),
        ("run table.csv --metric r2", "does not suit"),
        ("run table.csv --test table.csv --group machine", "shares groups"),
        ("run penbased --target 3", "go with a file"),
    ],
)
def test_mistakes(frame, line, cause):
    before = Path("table.csv").read_bytes()
    result = dbn(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr.splitlines()[-1]
    assert Path("table.csv").read_bytes() == before


def test_scores_are_those_of_scikit_learn(rng):
    truth, predicted = rng.choice([0, 1, 1, 2], 200), rng.choice([0, 1, 3], 200)
    with pytest.warns(UserWarning, match="not in y_true"):
        balanced = metrics.balanced_accuracy_score(truth, predicted)
    expected = [
        metrics.accuracy_score(truth, predicted),
        balanced,
        metrics.f1_score(truth, predicted, average="macro"),
        (truth == 1).mean(),
    ]
    assert [*scores(truth, predicted, False).values()] == pytest.approx(expected)
    expected = [
        metrics.r2_score(truth, predicted),
        metrics.root_mean_squared_error(truth, predicted),
        metrics.mean_absolute_error(truth, predicted),
    ]
    assert [*scores(truth, predicted, True).values()] == pytest.approx(expected)


def test_only_formulas_are_made_inert():
    formulas, plain = (
        ["=1+1", "@a", "+a", "-2+3", "-cmd|x"],
        ["a=b", "-1", "-0.5 ± 0.1", "+", "-1e-05"],
    )
    assert [inert(text) for text in formulas + plain] == [f"'{text}" for text in formulas] + plain
