"""The classifier and the regressor on DataFrames with text, dates and gaps."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import dbn
from paths import STORED
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

from dbn import DBNClassifier, DBNRegressor, load

SMALL = {"cd_epochs": 2, "epochs": 40, "l2": 0.01, "random_state": 0}


@pytest.fixture
def frame(rng):
    return pd.DataFrame(
        {
            "size": np.where(rng.random(120) < 0.1, np.nan, rng.random(120).round(3)),
            "shift": rng.choice(["day", "night", None], 120),
            "at": pd.to_datetime(rng.integers(10**9, 11 * 10**8, 120), unit="s"),
            "open": rng.random(120) < 0.5,
        }
    )


def test_a_frame_gives_the_model_of_its_file(frame, tmp_path):
    y = np.where((frame["shift"] == "day") | (frame["at"].dt.day_of_week > 4), "busy", "calm")
    frame.assign(y=y).to_csv(tmp_path / "a.csv", index=False)
    line = "fit --layers 8 --cd-epochs 2 --epochs 40 --l2 0.01"
    dbn(line, tmp_path / "a.csv", "--out", tmp_path / "file.dbn")
    expected = load(tmp_path / "file.dbn").predict_proba(frame)
    for given in (frame, frame.convert_dtypes(), frame.astype(object)):
        model = DBNClassifier((8,), **SMALL).fit(given, y)
        np.testing.assert_array_equal(model.predict_proba(given), expected)
    assert (model.score(frame, y), model.n_features_in_) == (1, 4)
    assert list(model.feature_names_in_) == list(model.sample(2)) == list(frame)
    model.save(tmp_path / "frame.dbn")
    for given in (frame.iloc[:, ::-1].assign(more=1), frame.to_numpy()):
        np.testing.assert_array_equal(load(tmp_path / "frame.dbn").predict_proba(given), expected)
    assert model.fit(np.eye(2), [0, 1]).predict(np.eye(2)).shape == (2,)


def test_a_regressor_in_cross_validation(frame):
    y = 10 * (frame["shift"] == "day") + 5 * frame["size"].isna()
    assert (
        cross_val_score(DBNRegressor((8,), **SMALL), frame.drop(columns="at"), y, cv=2).min() > 0.9
    )


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor])
def test_a_frame_of_numbers_is_an_array_whose_later_missing_values_get_medians(kind, rng):
    X, y = pd.DataFrame(rng.normal(size=(31, 2)), columns=["a", "b"]), np.arange(31) % 2
    model, plain = (kind((4,), **SMALL).fit(rows, y) for rows in (X, X.to_numpy()))
    new = pd.DataFrame({"a": [None, 1.0], "b": pd.array([2, None], "Int64")})
    expected = plain.transform([[X.a.median(), 2], [1, X.b.median()]])
    np.testing.assert_array_equal(model.transform(new), expected)
    check_dataframe_column_names_consistency(kind.__name__, kind((3,), **SMALL))


def test_mistakes_and_losses_are_named(frame):
    model, y = DBNClassifier((2,), **SMALL), frame.open
    with pytest.warns(UserWarning, match="'id' is an ID"):
        model.fit(frame.assign(id=[f"p{n}" for n in range(120)]), y)
    with pytest.raises(ValueError, match="lacks these columns of the training data: shift"):
        model.predict(frame.drop(columns="shift"))
    for bad, cause in [
        (frame.assign(size=["many", *range(119)]), r"Row 0 has 'many'.*\n.*astype\('category'\)"),
        (frame.assign(size=1e39), "must be below 3e38"),
        (frame.rename(columns={"size": "open"}), "named 'open'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(bad, y)


@pytest.mark.parametrize("name", ["frame", "medians", "sparse", "images"])
def test_stored_encodings_still_load(name):
    given, expected = json.loads((STORED / "models-1" / "encodings.json").read_text())[name]
    rows = pd.DataFrame(given) if isinstance(given, dict) else np.array(given)
    found = load(STORED / "models-1" / f"{name}.dbn").predict_proba(rows)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_unknown_categories_draw_a_warning(frame):
    model = DBNClassifier((3,), **SMALL).fit(frame, frame["open"])
    with pytest.warns(UserWarning, match="'shift'.*dusk"):
        model.predict(frame.assign(shift="dusk"))
