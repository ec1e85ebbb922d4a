"""One model of a whole table, against tables whose rules are known."""

import numpy as np
import pandas as pd
import pytest
from paths import STORED
from scipy.stats import multivariate_normal
from sklearn.utils.estimator_checks import parametrize_with_checks

from dbn import RBMImputer, TableRBM, load
from dbn.errors import InputError
from dbn.tabular.residuals import Residuals

QUICK = {"n_components": 8, "n_updates": 20, "random_state": 0}


def pets(n_rows, seed):
    rng = np.random.default_rng(seed)
    is_dog = rng.random(n_rows) < 0.4
    kg = np.where(is_dog, 25, 5) + 1.5 * rng.standard_normal(n_rows)
    return pd.DataFrame(
        {
            "kind": np.where(is_dog, "Dog", "cat"),
            "kg": kg.round(1),
            "food": (20 * kg + 15 * rng.standard_normal(n_rows)).round().astype(int),
            "bills": np.where(rng.random(n_rows) < 0.6, 0, rng.exponential(90, n_rows).round(2)),
            "home": pd.Categorical(rng.choice(["flat", "house"], n_rows)),
        }
    )


def with_gaps(frame, share=0.2):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < share)


@pytest.fixture(scope="module")
def model():
    return TableRBM(64, random_state=0).fit(with_gaps(pets(2000, 0), 0.1))


@pytest.mark.filterwarnings("ignore:The column")
@parametrize_with_checks([TableRBM(8, n_updates=60), RBMImputer(8, n_updates=20)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_gaps_are_filled_by_the_tables_rules_and_nothing_else_changes(model):
    truth = pets(400, 2).set_axis(range(400, 0, -1))
    filled = model.impute(gaps := with_gaps(truth))
    pd.testing.assert_frame_equal(filled.mask(gaps.isna()), gaps)
    assert filled.notna().all(axis=None)
    assert (filled["food"] % 1 == 0).all()
    has_clue = gaps["food"].notna()
    assert (filled["kind"] == truth["kind"])[has_clue].all()
    misses = (filled["kg"] - truth["kg"])[has_clue & gaps["kg"].isna()]
    assert misses.std() < 0.9  # the best possible is 0.67, and the kind alone gives 1.5


def test_intervals_and_probabilities_are_calibrated(model):
    gaps = with_gaps(truth := pets(1500, 3))
    low, high = model.impute_interval(gaps, 0.8)
    is_inside = truth["kg"].between(low["kg"], high["kg"])
    assert is_inside[gaps["kg"].isna()].mean() == pytest.approx(0.8, abs=0.08)
    assert is_inside[gaps["kg"].notna()].all()
    homes = model.impute_proba(gaps)["home"][gaps["home"].isna()]
    np.testing.assert_allclose(homes.sum(axis=1), 1)
    assert abs(homes["flat"] - 0.5).mean() < 0.1


def test_draws_vary_as_real_values_do(model):
    gaps = pets(300, 4).assign(kg=np.nan, food=np.nan)
    first, second = model.impute_draws(gaps, 2)
    is_cat = gaps["kind"] == "cat"
    assert (first["kg"] - second["kg"])[is_cat].abs().median() == pytest.approx(1.43, rel=0.3)
    pd.testing.assert_frame_equal(first.drop(columns=["kg", "food"]), gaps.dropna(axis=1))


def test_samples_keep_ranges_point_masses_spellings_and_relations(model):
    data, samples = pets(2000, 0), model.sample(2000)
    assert set(samples["kind"]) == {"Dog", "cat"}
    assert samples["kg"].between(data["kg"].min(), data["kg"].max()).all()
    assert (samples["food"] % 1 == 0).all()
    assert (samples["bills"] == 0).mean() == pytest.approx(0.6, abs=0.05)
    assert (samples["kind"] == "Dog").mean() == pytest.approx(0.4, abs=0.06)
    assert samples["kg"].corr(samples["food"]) > 0.97


def test_samples_follow_what_is_given(model):
    assert model.sample(200, given={"kind": "dog"})["kg"].median() == pytest.approx(25, abs=0.6)
    each = model.sample(given=pd.DataFrame({"kg": [4.5, 26.0]}))
    assert each[["kind", "kg"]].to_numpy().tolist() == [["cat", 4.5], ["Dog", 26.0]]


@pytest.mark.parametrize(
    ("given", "message"),
    [({"weight": 3}, "kind, kg, food"), ({"kind": "fox"}, "cat, Dog"), ({"kg": "much"}, "kg")],
)
def test_what_cannot_be_given_names_the_choices(model, given, message):
    with pytest.raises(InputError, match=message):
        model.sample(given=given)


def test_outliers_and_their_cells(model):
    new = pets(2000, 5)
    assert (model.predict(new) == -1).mean() == pytest.approx(0.05, abs=0.03)
    odd = new[new["kind"] == "cat"][:3].reset_index(drop=True)
    odd.loc[0, "kind"], odd.loc[1, "bills"], odd.loc[2, "kind"] = "Dog", 1e9, "fox"
    assert model.predict(odd[1:]).tolist() == [-1, -1]
    assert model.surprises(odd).idxmax(axis=1).tolist() == ["kind", "bills", "kind"]
    assert model.score_samples(odd)[1] < model.score_samples(new).min()


def test_odd_columns_pass_through_with_a_note_and_an_empty_row_is_filled():
    frame = pets(60, 0).assign(id=range(60), text=[f"note {n}" for n in range(60)], no=None, one=7)
    with pytest.warns(UserWarning, match="The column"):
        table = TableRBM(**QUICK).fit(frame)
    assert [note.split("'")[1] for note in table.notes_] == ["id", "text", "no", "one"]
    filled = table.impute(frame.reindex([0, 99]))
    assert filled.columns[filled.loc[99].isna()].tolist() == ["id", "text", "no"]
    assert (filled.loc[99, "one"], filled.loc[0, "text"]) == (7, "note 0")


def test_types_are_kept():
    frame = pets(40, 0).assign(
        tame=[True, False] * 20, born=pd.date_range("2020-01-01", periods=40, tz="Europe/Oslo")
    )
    gaps = with_gaps(frame.convert_dtypes())
    table = TableRBM(**QUICK).fit(gaps)
    for result in (table.impute(gaps), table.sample(5)):
        assert result.dtypes.tolist() == gaps.dtypes.tolist()
        assert result.notna().all(axis=None)


def test_a_short_and_narrow_table_is_learnt():
    frame = pets(30, 0)[["kind", "kg"]]
    filled = RBMImputer(random_state=0).fit(frame).transform(frame.assign(kind=None))
    assert filled["kind"].tolist() == frame["kind"].tolist()


@pytest.mark.usefixtures("eager_threads")
def test_threads_change_nothing():
    gaps = with_gaps(pets(150, 0))
    one, three = (RBMImputer(80, n_updates=20, random_state=0, n_threads=n) for n in (1, 3))
    pd.testing.assert_frame_equal(one.fit_transform(gaps), three.fit_transform(gaps))


def test_a_loaded_model_is_the_same(model, tmp_path):
    model.save(tmp_path / "a.dbn")
    loaded, gaps = load(tmp_path / "a.dbn"), with_gaps(pets(20, 6))
    pd.testing.assert_frame_equal(loaded.impute(gaps), model.impute(gaps))
    pd.testing.assert_frame_equal(loaded.sample(5), model.sample(5))
    assert loaded.decision_function(gaps).tolist() == model.decision_function(gaps).tolist()


def test_stored_models_of_tables_still_load():
    rows = pd.read_csv(STORED / "models-1" / "joint.csv")
    table, imputer = (load(STORED / "models-1" / f"{name}.dbn") for name in ("joint", "imputer"))
    np.testing.assert_allclose(table.decision_function(rows), rows["decision"], atol=1e-3)
    assert imputer.transform(rows.assign(kind=None))["kind"].tolist() == rows["kind"].tolist()


def test_residuals_are_completed_as_a_normal_distribution_has_it(rng):
    mixing = rng.standard_normal((4, 4))
    covariance, row = mixing @ mixing.T, np.array([[1.0, np.nan, -0.5, np.nan]])
    means, deviations = Residuals(covariance).complete(row)
    gaps, known = [1, 3], [0, 2]
    gain = covariance[np.ix_(gaps, known)] @ np.linalg.inv(covariance[np.ix_(known, known)])
    left = covariance[np.ix_(gaps, gaps)] - gain @ covariance[np.ix_(known, gaps)]
    np.testing.assert_allclose(means[0, gaps], gain @ row[0, known])
    np.testing.assert_allclose(deviations[0, gaps], np.sqrt(np.diag(left)))
    rows = multivariate_normal(cov=covariance, seed=rng).rvs(5000)
    rows[rng.random(rows.shape) < 0.2] = np.nan
    np.testing.assert_allclose(Residuals.fit(rows).covariance, covariance, atol=0.2, rtol=0.1)


@pytest.mark.filterwarnings("ignore:The column")
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("other", [None, "EU"])
def test_na_among_words_is_a_word_unless_it_is_declared_missing(dtype, other):
    frame = pd.DataFrame({"region": ["NA", "EU", "AS", other] * 10}, dtype=dtype)
    assert (RBMImputer(**QUICK).fit_transform(frame)["region"][::4] == "NA").all()
    assert set(RBMImputer(missing="NA", **QUICK).fit_transform(frame)["region"]) == {"EU", "AS"}


def test_new_cells_look_like_the_others():
    days = pd.Series(pd.date_range("2020-01-10", periods=40))
    columns = {"dotted": days.dt.strftime("%d.%m.%Y"), "american": days.dt.strftime("%m/%d/%Y")}
    columns |= {"date": days.dt.date, "wait": days - days[0], "band": pd.cut(np.arange(40.0), 3)}
    gaps = with_gaps(pd.DataFrame(columns)).assign(few=pd.arrays.SparseArray([1.5, np.nan] * 20))
    with pytest.warns(UserWarning, match="constant"):
        filled = RBMImputer(**QUICK).fit_transform(gaps)
    assert filled.notna().all(axis=None)
    assert filled.dtypes[:-1].tolist() == gaps.dtypes[:-1].tolist()
    assert filled["date"].map(type).nunique() == 1
    for name, spelling in [("dotted", "%d.%m.%Y"), ("american", "%m/%d/%Y")]:
        assert pd.to_datetime(filled[name], format=spelling).isin(days).all()
