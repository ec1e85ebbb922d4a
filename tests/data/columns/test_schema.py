"""One reading of a column, whichever file or model it meets."""

import numpy as np
import pandas as pd
import pytest
from commands import dbn
from table_cases import CASES, pieces_of, read, said, write

from dbn import DBNClassifier, TableRBM, load, load_dataset
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.schema import KINDS
from dbn.data.opening import open_data
from dbn.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::dbn.errors.DataWarning")

SMALL = {"cd_epochs": 2, "epochs": 10, "l2": 0.01, "random_state": 0}


def every_kind(rng, n=60):
    """Each column is named for its kind. Some of them lack values."""
    instants = pd.Series(
        pd.to_datetime(rng.integers(16 * 10**8, 17 * 10**8, n), unit="s", utc=True)
    )
    columns = {
        "Number": rng.normal(size=n).round(3),
        "Number whole": pd.array(rng.integers(50, size=n)),
        "Number long": pd.array(10**18 + rng.integers(1000, size=n)),
        "Category": rng.choice(["North", "NA", "None", "south"], n),
        "Category zip": rng.choice(["01234", "90210", "00501"], n),
        "Boolean": pd.array(rng.random(n) < 0.5),
        "Time": instants.dt.tz_localize(None).dt.floor("D"),
        "Time zoned": instants.dt.tz_convert("America/New_York"),
        "Time digits": instants.dt.strftime("%Y%m%d").astype("Int64"),
        "Clock": instants.dt.strftime("%H:%M"),
        "Duration": pd.to_timedelta(rng.integers(10**6, size=n), "s"),
    }
    frame = pd.DataFrame(columns)
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.2], frame.shape[1]))
    return frame.iloc[:, rng.permutation(frame.shape[1])]


def kinds(schema):
    return [type(column).__name__.removesuffix("Column") for column in schema.columns]


@pytest.mark.parametrize("seed", range(5))
def test_a_table_gives_one_model_as_csv_parquet_or_frame(seed, tmp_path):
    frame, y = every_kind(np.random.default_rng(seed)), np.arange(60) % 2
    frame = frame if seed > 1 else frame[["Number whole", "Number"][: seed + 1]].fillna(1)
    network = DBNClassifier((4,), **SMALL).fit(frame, y)
    table = TableRBM(8, n_updates=10, random_state=0).fit(frame)
    assert kinds(table.schema_) == kinds(Encoding.fit(frame)) == [n.split()[0] for n in frame]
    model, whole = tmp_path / "m.dbn", frame.assign(y=y)
    for path, save in [(tmp_path / "a.csv", whole.to_csv), (tmp_path / "a.pq", whole.to_parquet)]:
        save(path, index=False)
        dbn("fit --layers 4 --cd-epochs 2 --epochs 10 --l2 0.01", path, "--out", model)
        np.testing.assert_array_equal(
            load(model).predict_proba(frame), network.predict_proba(frame)
        )
        printed = dbn("predict --proba", model, path).stdout.split()[1:]
        found = [float(line.split(",")[2]) for line in printed]
        np.testing.assert_allclose(found, network.predict_proba(frame)[:, 1], atol=1e-7)
        dbn("fit --joint --drop y --layers 8 --n-updates 10", path, "--out", model)
        np.testing.assert_array_equal(load(model).score_samples(frame), table.score_samples(frame))


def test_the_property_covers_every_kind_but_blocks(rng):
    found = {type(column) for column in Encoding.fit(every_kind(rng)).columns}
    assert {kind.__name__ for kind in set(KINDS) - found} == {"ImageColumn", "SparseColumn"}


@pytest.mark.parametrize("values", [[3, 1, 2], ["3", "1", "2"]])
def test_the_type_category_is_categories(values):
    frame = pd.DataFrame({"code": pd.Categorical(values * 4), "x": np.arange(12.0)})
    model = DBNClassifier((2,), **SMALL).fit(frame, [0, 1, 0] * 4)
    assert model.encoding_.apply(frame)[:3, :3].tolist() == np.eye(3).tolist()


def test_hundreds_of_categories_are_coded_and_are_no_image(tmp_path):
    shops = [f"s{n}" for n in range(300)] * 2
    frame = pd.DataFrame({"shop": shops, "x": 0.5, "y": np.arange(600) % 2})
    assert len(np.unique(Encoding.fit(frame).apply(frame)[:, :300], axis=0)) == 300
    frame.to_csv(tmp_path / "a.csv", index=False)
    dbn("fit --cd-epochs 1 --epochs 1 --l2 1", tmp_path / "a.csv", "--out", tmp_path / "m.dbn")
    network = DBNClassifier(cd_epochs=1, epochs=1, l2=1).fit(frame[["shop", "x"]], frame.y)
    for model in (load(tmp_path / "m.dbn").estimator_, network):
        assert [weights.shape for weights in model.coefs_] == [(301, 256), (256, 2)]


def test_new_rows_have_the_training_files_decimal_mark():
    table = read(CASES / "de-train.tsv")
    (piece,) = pieces_of(CASES / "de-new.tsv", table)
    assert piece.features.betrag.tolist() == [8500, 7250, 900]
    assert table.encoding.apply(pd.DataFrame({"betrag": ["8.500"], "alter": 1}))[0, 0] == 8500


def test_the_same_instants_in_another_zone(rng):
    frame = every_kind(rng)[["Time zoned"]]
    elsewhere = frame.apply(lambda cells: cells.dt.tz_convert("Asia/Tokyo"))
    for training in (frame, frame.astype(str)):
        encoding = Encoding.fit(training)
        for new in (elsewhere, elsewhere.astype(str)):
            np.testing.assert_array_equal(encoding.apply(new), Encoding.fit(frame).apply(frame))


@pytest.mark.parametrize("seed", range(5))
def test_whole_numbers_are_a_quantity_where_their_order_matters(seed):
    rng = np.random.default_rng(seed)
    noise, letters = rng.normal(size=(800, 4)), rng.integers(1, 27, 800)
    life, ages = rng.integers(200, size=800), rng.normal(40, 6, 800).round()

    def is_regression(X, y):
        return read(pd.DataFrame(X).add_prefix("c").assign(y=y)).is_regression

    assert is_regression(noise + life[:, None] / 50, life.clip(0, 90))
    assert is_regression(noise + ages[:, None] * [0.2, 0, 0, 0], ages)
    looks = rng.normal(size=(27, 16))[letters] + rng.normal(size=(800, 16))
    assert not is_regression(looks, letters)
    assert not is_regression(looks, 100 + 10 * letters)
    assert not is_regression(noise, letters)
    for X, y in [(noise, ages), (noise + letters[:, None] / 5, letters)]:
        with pytest.raises(InputError, match="Pass --regression or --classification"):
            is_regression(X, y)


def test_ages_are_a_quantity():
    assert read(CASES / "whole-number-target.csv").is_regression


def test_na_is_a_class_once_it_is_declared():
    path = CASES / "na-class.csv"
    assert "pass --categorical 'region'" in said(path)
    table = read(path, categorical="region")
    assert set(table.target) == set(pieces_of(path, table)[0].target) == {"NA", "APAC", "EMEA"}


def test_missing_codes_hold_in_every_column_and_for_new_rows(tmp_path):
    path = write(tmp_path, "n,word,y\n" + "1,a,p\n-99,-98,q\n3.5,b,-99\n-99.0,a,q\n" * 3)
    X, y = load_dataset(path, missing=[-99, -98])
    assert [X.n.count(), X.word.count(), y.count()] == [6, 9, 9]
    encoding = read(path, missing=[-99, -98]).encoding
    coded, empty = (pd.DataFrame({"n": [cell], "word": [cell]}) for cell in (-98, None))
    np.testing.assert_array_equal(encoding.apply(coded), encoding.apply(empty))


def test_an_infinity_is_a_missing_value():
    path = CASES / "infinity.csv"
    assert "'rate' has infinities" in said(path)
    features = (table := read(path)).encoding.apply(table.features)
    assert (len(features), np.isfinite(features).all()) == (60, True)
    assert features[:, -1].tolist() == np.isinf(pd.read_csv(path).rate).tolist()


def test_many_plain_numbers_are_float32_only_if_that_rounds_none(monkeypatch):
    monkeypatch.setattr("dbn.data.columns.encoding._MOST_DENSE_VALUES", 0)
    for last, dtype in [(255, np.float32), (10**9 + 1, np.float64)]:
        frame = pd.DataFrame({"a": [3, 4], "b": [10**9 * (last > 255), last]})
        matrix = Encoding.fit(frame).apply(frame)
        assert (matrix.tolist(), matrix.dtype) == (frame.to_numpy().tolist(), dtype)


def test_long_integers_stay_apart():
    table = read(path := CASES / "long-integers.csv")
    assert len(np.unique(table.encoding.apply(table.features))) == pd.read_csv(path).ticks.nunique()


@pytest.mark.parametrize(("name", "is_id"), [("id", True), ("userID", True), ("width", False)])
def test_a_numeric_id_is_left_out(rng, name, is_id):
    frame = pd.DataFrame({name: rng.permutation(30) * 7, "x": rng.random(30), "y": [0, 1] * 15})
    assert (name not in read(frame).encoding.names) == is_id == ("is an ID" in said(frame))


def test_test_rows_change_no_width_and_columns_know_their_features():
    training = pd.DataFrame({"c": ["a", "b"] * 4, "x": [1.5, None] * 4, "y": [0, 1] * 4})
    other = pd.DataFrame({"c": [*"pqrs"] * 2, "x": 1, "y": 0})
    for test in (training, other):
        data = open_data(training, test, None, {})
        assert (data.width, data.n_numbers) == (4, 1)
        groups = data.feature_groups(np.arange(8))
        assert {name: list(places) for name, places in groups.items()} == {"c": [0, 1], "x": [2, 3]}


def test_the_names_of_classes_and_columns_are_part_of_the_digest():
    frame = pd.DataFrame({"x": [1.5, 2, 3, 4], "y": ["a", "b"] * 2})
    versions = [frame, frame.assign(y=["b", "a"] * 2), frame.assign(y=["a", "c"] * 2)]
    versions += [frame.rename(columns={"x": "z"}), frame.copy()]
    assert len({open_data(version, None, None, {}).digest for version in versions}) == 4
