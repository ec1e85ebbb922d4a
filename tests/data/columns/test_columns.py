"""Rows and columns that are not what they seem: totals, indices, leaks, dates and free text."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
from table_cases import CASES, cells, pieces_of, read, said, write

from dbn.data.columns.cells import is_mostly_numbers
from dbn.data.columns.encoding import Encoding
from dbn.data.opening import open_data
from dbn.errors import InputError


@pytest.fixture
def noise(rng):
    columns = {"u": rng.random(60).round(2), "n": rng.integers(50, size=60)}
    return pd.DataFrame({"place": rng.choice(["x", "z"], 60), **columns, "y": ["a", "b"] * 30})


def saved(folder, frame, name="table.csv"):
    (frame.to_excel if name.endswith("xlsx") else frame.to_csv)(folder / name, index=False)
    return folder / name


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "words", [["Total"], ["GRAND TOTAL:"], ["Итого"], [None], ["Sum", "Mean"]], ids=str
)
def test_totals_are_left_out(noise, tmp_path, words, name):
    sums = [noise[["u", "n"]].agg("mean" if word == "Mean" else "sum") for word in words]
    totals = pd.DataFrame(sums).assign(place=words)
    table = read(saved(tmp_path, pd.concat([noise, totals]), name))
    assert cells(table) == noise.to_numpy().tolist()
    assert "62, which sums up" in " ".join(table.notes)


def test_a_total_in_a_numeric_column_and_one_that_does_not_add_up(noise, tmp_path):
    text = noise.iloc[:, 1:].to_csv(index=False)
    assert len(read(write(tmp_path, f"{text}Total,{noise.n.sum()},\n")).target) == 60
    path = write(tmp_path, noise.to_csv(index=False) + "Total,7,7,a\n")
    assert "Warning: Line 62 has 'Total'" in said(path)
    assert "Total'" not in said(saved(tmp_path, noise.assign(place=["Partial", "Total"] * 30)))


def test_new_rows_lose_their_dashes_but_not_a_category_called_average(noise, tmp_path):
    text = "place,u,n\n-,-,\nx,0.1,7\nz,0.9,7\nx,0.2,7\nAverage,0.8,7\n"
    (piece,) = pieces_of(write(tmp_path, text), read(noise))
    assert piece.features.u.tolist() == [0.1, 0.9, 0.2, 0.8]


@pytest.mark.parametrize("name", ["Unnamed: 0", "Unnamed: 0.1", "", "...1", "index", "level_0"])
def test_an_old_index_is_left_out(noise, tmp_path, rng, name):
    noise.insert(0, name, rng.permutation(60))
    assert list(read(path := saved(tmp_path, noise)).features) == ["place", "u", "n"]
    assert "a saved row index" in said(path)


def test_an_index_of_joined_tables_and_columns_that_only_look_like_one(noise, tmp_path):
    assert list(read(CASES / "old_index.csv").features) == ["u", "v"]
    pd.concat([noise, noise]).to_csv(path := tmp_path / "a.csv")
    assert list(read(path).features) == ["place", "u", "n"]
    renamed = noise.rename(columns={"u": "Unnamed: 1", "n": "index"})
    assert len(read(saved(tmp_path, renamed)).features.columns) == 3


@pytest.mark.parametrize("target", ["3-5", "x3-x5", "x3..x5", "3:5", "x5, x3,4"])
def test_one_hot_labels(target, tmp_path):
    path = CASES / "onehot_labels.data"
    assert "Warning: 'x3', 'x4', 'x5' mark one class for each row" in said(path)
    assert "--target 3-5" in said(path)
    table, numbers = read(path, target=target), np.loadtxt(path)
    assert cells(table) == [[*row[:2], f"x{3 + row[2:].argmax()}"] for row in numbers]
    assert cells(pieces_of(path, table)[0]) == cells(table)
    assert pieces_of(write(tmp_path, "0.5 2\n1.5 3\n"), table)[0].target is None


def test_one_hot_labels_from_pandas_and_other_bits(noise, tmp_path, rng):
    frame = pd.get_dummies(noise.assign(y=list("abc") * 20), columns=["y"])
    path = saved(tmp_path, frame)
    assert "--target 4-6" in said(path)
    assert read(path, target="y_a..y_c").target.tolist() == ["y_a", "y_b", "y_c"] * 20
    with pytest.raises(InputError, match="only 0 and 1, unlike 'n'"):
        read(path, target="3-6")
    path = saved(tmp_path, pd.DataFrame(rng.integers(2, size=(60, 30))).add_prefix("b"))
    assert "Warning" not in said(path)
    with pytest.raises(InputError, match="marks several classes"):
        read(path, target="20-30")


def test_a_feature_that_gives_away_the_target(noise, rng):
    y = rng.integers(4, size=60)
    leaks = {
        "code": np.array([7, 2, 9, 4])[y],
        "word": np.array(list("pqrs"))[y],
        "band": y + rng.random(60) / 2,
    }
    for name, values in leaks.items():
        frame = noise.assign(y=y.astype(str))
        frame.insert(0, name, values)
        assert f"Warning: {name!r} alone gives away the target" in said(frame)
    assert "'paid' alone" in said(noise.assign(paid=noise.u.where(noise.y == "a")), target="y")
    assert "'u' alone" in said(noise.assign(y=np.exp(noise.u)))
    assert "alone" not in said(noise.assign(id=[f"p{n}" for n in range(60)]), target="y")


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_diabetes])
def test_good_features_are_no_leak(load):
    assert "Warning" not in said(load(as_frame=True).frame)


def test_what_is_lost_of_a_column_is_said(noise):
    assert "Warning: The column 'note' seldom has a value twice" in said(CASES / "free_text.csv")
    assert "seldom" not in said(noise)
    assert "'blight' is empty" in (text := said(CASES / "empty_column.arff"))
    assert "IDs" not in text
    assert "'unlabeled' is a class" in said(noise.assign(y=["a", "b", "unlabeled"] * 20))


def test_all_columns_with_words_are_named_at_once():
    with pytest.raises(InputError, match=r"'floors'.*\n.*'rooms'.*--categorical floors,rooms"):
        read(CASES / "two_word_columns.csv")
    assert read(CASES / "two_word_columns.csv", categorical=["floors", "rooms"]).features.size


STAMPS = pd.Series(
    pd.to_datetime(["2024-03-14 06:00", "2024-01-02 18:00", None, "1969-12-28 00:00"])
)


@pytest.mark.parametrize(
    "spelling",
    [
        None,
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M+05:30",
        "%d.%m.%Y %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%b %d, %Y, %H:%M",
        "%a, %d %b %Y %H:%M:%S CET",
    ],
)
def test_a_timestamp_is_a_quantity_with_weekday_and_hour(spelling):
    frame = pd.DataFrame({"at": STAMPS.dt.strftime(spelling) if spelling else STAMPS})
    matrix = (encoding := Encoding.fit(frame)).apply(frame)
    np.testing.assert_allclose(matrix[:, 0], (STAMPS - STAMPS[1]).dt.total_seconds().fillna(0))
    assert matrix[:, 1:8].tolist() == [
        [day == n for n in range(7)] for day in STAMPS.dt.day_of_week
    ]
    expected = [[1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 1, 0]]
    np.testing.assert_allclose(matrix[:, 8:], expected, atol=1e-6)
    assert encoding.decode(matrix)["at"].dt.tz_localize(None)[:3].tolist() == STAMPS[:3].tolist()


def test_the_order_of_day_and_month_is_never_guessed(tmp_path, small_pieces):
    def training(*days):
        return write(tmp_path, "day,y\n" + "".join(f"{d},a\n{d},b\n" for d in days))

    def months(table, *days):
        path = write(tmp_path, "day,n\n" + "".join(f"{day},1\n" for day in days), "new.csv")
        return [m for piece in pieces_of(path, table) for m in piece.features.day.dt.month]

    british, iso = read(training("14/03/2024", "01/02/2024")), read(training("2024-03-14"))
    assert months(british, "01/02/2024") == [2]
    assert months(british, "01/13/2024", *["01/02/2024"] * 9) == [1] * 10
    with pytest.raises(InputError, match="another order than earlier dates"):
        months(british, *["01/02/2024"] * 9, "01/13/2024")
    with pytest.raises(InputError, match=r"Line 2 has '01/02/2024'.*day or the month"):
        months(iso, "01/02/2024")
    with pytest.raises(InputError, match="Line 3 has '45352' among the dates"):
        months(iso, "2024-01-01", "45352")
    assert "'day' is read as text" in said(training("01/02/2024", "01/03/2024"))
    assert "1 categorical" in said(training("2024-03-14", "soon", "2024-01-01"), categorical="day")


def test_every_split_reads_dates_alike(tmp_path):
    path = write(tmp_path, "day,y\n01/02/2024,a\n01/03/2024,b\n14/03/2024,a\n")
    data = open_data(path, path, None, {})
    days = data.features(np.arange(6), fitted_on=np.arange(2))[:, 0] / 86400
    assert np.diff(days).tolist() == [29, 13, -42, 29, 13]


def test_many_categories_stay_sparse(rng):
    codes = rng.integers(100, size=(30_000, 3))
    frame = pd.DataFrame(codes).map("v{}".format).assign(x=rng.random(30_000))
    frame.iloc[::7, 1::2] = None
    matrix = (encoding := Encoding.fit(frame)).apply_compactly(frame)
    assert (sparse.issparse(matrix), matrix.shape, matrix.dtype) == (True, (30_000, 303), "f4")
    assert matrix.nnz == 4 * 30_000 + frame.x.isna().sum()
    np.testing.assert_array_equal(matrix[:500].toarray(), encoding.apply(frame[:500]))


def test_cells_with_digits_inside_are_words_without_being_parsed(monkeypatch):
    monkeypatch.setattr("dbn.data.columns.cells.to_numbers", None)
    assert not is_mostly_numbers(pd.Series(["{2}", "1}{0", "A1", "NA", None]))


@pytest.mark.parametrize(
    ("texts", "are_numbers"),
    [
        (["5 kg", "7 kg", "9 kg", "none yet"], True),
        (["5%", "5%", "<1", "low"], True),
        (["5 kg", "7 kg", "5 kg", "7 kg"], False),
        (["1st", "2nd", "3rd", "4th"], False),
        (["1" + " 000" * 10_000 + " kg and more", "5 kg", "x"], False),
    ],
)
def test_numbers_with_units_are_told_from_categories(texts, are_numbers):
    assert is_mostly_numbers(pd.Series(texts)) is are_numbers
