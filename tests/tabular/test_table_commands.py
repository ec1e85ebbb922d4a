"""dbn fit --joint, impute, score and sample --given"""

import io

import pandas as pd
import pytest
from commands import dbn, prose
from test_table_rbm import pets, with_gaps


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pets")
    frame = with_gaps(pets(300, 0).astype({"food": "Int64"}), 0.1)
    frame.insert(0, "id", [f"{n:04}" for n in range(300)])
    frame.to_csv(folder / "pets.csv", index=False, float_format="%.2f")
    frame.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",")
    result = dbn("fit --joint --layers 48", folder / "pets.csv", "--out", folder / "pets.dbn")
    assert "'id' is an ID" in result.stderr
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def printed(line, **options):
    result = dbn(line)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), **options)


def test_present_cells_keep_their_spelling():
    given, filled = (
        pd.read_csv("pets.csv", dtype=str),
        printed("impute pets.dbn pets.csv", dtype=str),
    )
    pd.testing.assert_frame_equal(filled.mask(given.isna()), given)
    assert filled["kg"].str.fullmatch(r"-?\d+\.\d\d").all()
    assert filled["food"].str.fullmatch(r"-?\d+").all()


def test_other_files_in_and_out_hold_the_same(tmp_path):
    expected = printed("impute pets.dbn pets.csv", dtype={"id": str})
    with_commas = printed("impute pets.dbn commas.csv", sep=";", decimal=",", dtype={"id": str})
    dbn("impute pets.dbn pets.csv --out", tmp_path / "a.parquet")
    for found in (with_commas, pd.read_parquet(tmp_path / "a.parquet")):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_draws_intervals_and_probabilities():
    found = printed("impute pets.dbn pets.csv --interval 0.9 --proba")
    assert found["kg"].between(found["kg_low"], found["kg_high"]).all()
    assert ((found["kind_probability_Dog"] > 0.5) == (found["kind"] == "Dog")).all()
    draws = printed("impute pets.dbn pets.csv --draws 3")
    assert draws["draw"].value_counts().tolist() == [300] * 3
    assert draws.groupby("id")["kg"].nunique().max() == 3


def test_the_oddest_row_comes_first_with_its_cell(tmp_path):
    rows = pd.read_csv("pets.csv", dtype=str)
    rows.loc[17, "kg"] = "2500"
    rows.to_csv(path := tmp_path / "typo.csv", index=False)
    first = printed(f"score pets.dbn {path} --keep id --top 2", dtype={"id": str}).iloc[0]
    assert first[["id", "line", "rank", "outlier"]].tolist() == ["0017", 19, 1, 1]
    assert first["unusual_cells"].startswith("kg")


def test_samples_with_given_columns():
    samples = printed("sample pets.dbn -n 50 --given kind=dog --given home=flat")
    assert set(zip(samples["kind"], samples["home"], strict=True)) == {("Dog", "flat")}
    assert samples["kg"].median() > 20


def test_a_classifiers_samples_come_with_a_warning(tmp_path):
    dbn("fit pets.csv --target home --layers 4 --cd-epochs 1 --epochs 1 --out", tmp_path / "c.dbn")
    assert "dbn fit --joint" in prose(dbn("sample", tmp_path / "c.dbn").stderr)
    assert "dbn fit --joint" in prose(dbn("impute", tmp_path / "c.dbn", "pets.csv").stderr)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sample pets.dbn --given kind=fox", "Use one of: cat, Dog"),
        ("sample pets.dbn --given sex=F", "Use one of: kind, kg"),
        ("fit pets.csv --joint --target kind --out b.dbn", "takes no --target"),
        ("impute pets.csv pets.dbn", "The model comes first"),
        ("impute pets.dbn pets.csv --out pets.csv", "pets.csv"),
    ],
)
def test_mistakes(line, message):
    result = dbn(line)
    assert result.exit_code != 0
    assert message in prose(result.stderr)


def test_codes_with_leading_zeros_are_categories(tmp_path):
    (path := tmp_path / "zip.csv").write_text("zip,n\n" + "01234,1\n90210,2\n,1\n" * 9)
    result = dbn("fit --joint --n-updates 5", path, "--out", model := tmp_path / "zip.dbn")
    assert "Categories: zip." in result.stderr
    assert set(printed(f"impute {model} {path}", dtype=str)["zip"]) == {"01234", "90210"}
    assert printed(f"sample {model} -n 1 --given n=1,5")["n"].tolist() == [1.5]


def test_measurements_that_were_drawn_as_bits_come_with_a_warning(tmp_path):
    line = "fit pets.csv --target home --recipe generative --visible-units bernoulli --layers 4"
    dbn(f"{line} --drop id --n-updates 20 --epochs 1 --l2 1 --out", tmp_path / "g.dbn")
    assert "dbn fit --joint" in prose(dbn("sample -n 2", tmp_path / "g.dbn").stderr)
