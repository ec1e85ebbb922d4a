"""dbn fit --joint, impute, score and sample --given"""

import io

import numpy as np
import pandas as pd
import pytest
from commands import dbn, prose
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from pyarrow import parquet
from table_cases import CASES
from test_table_rbm import pets, with_gaps

from dbn import load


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


@pytest.mark.parametrize("name", ["mixed-gaps", "long-integers"])
def test_real_columns_are_drawn_beside_sampled_ones(tmp_path, name, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (figures.append(f), save(f, *a, **k)))
    model, path = modelled(CASES / f"{name}.csv", tmp_path).split()
    assert dbn(f"sample {model} --beside {path} --out", tmp_path / "a.png").exit_code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert len(figures[0].axes) == len(load(model).schema_.columns)
    steps = [p for axes in figures[0].axes for p in axes.patches if isinstance(p, StepPatch)]
    assert len(steps) >= 4
    sums = [step.get_data().values.sum() for step in steps]
    np.testing.assert_allclose(sums[1::2], 1)
    if name == "mixed-gaps":  # whose empty cells must not look like a match
        assert min(sums[::2]) < 0.99
        assert any("% and 0%" in " ".join(a.get_title().split()) for a in figures[0].axes)


def test_a_classifiers_samples_come_with_a_warning(tmp_path):
    dbn("fit pets.csv --target home --layers 4 --cd-epochs 1 --epochs 1 --out", tmp_path / "c.dbn")
    assert "dbn fit --joint" in prose(dbn("sample", tmp_path / "c.dbn").stderr)
    assert set(printed(f"sample {tmp_path / 'c.dbn'}")["kind"].dropna()) == {"Dog", "cat"}
    assert "dbn fit --joint" in prose(dbn("impute", tmp_path / "c.dbn", "pets.csv").stderr)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sample pets.dbn --given kind=fox", "Use one of: cat, Dog"),
        ("sample pets.dbn --given sex=F", "Use one of: kind, kg"),
        ("fit pets.csv --joint --target kind --out b.dbn", "takes no --target"),
        ("sample pets.dbn --beside pets.csv", "such as columns.png"),
        ("sample pets.dbn --out a.png", "pass --beside"),
        ("impute pets.csv pets.dbn", "The model comes first"),
        ("impute pets.dbn pets.csv --out pets.csv --overwrite", "is an input"),
        ("impute pets.dbn commas.csv --out pets.csv", "pass --overwrite"),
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


def modelled(path, folder, options=""):
    result = dbn(
        f"fit --joint --layers 8 --n-updates 30 {options}", path, "--out", folder / "m.dbn"
    )
    assert result.exit_code == 0, result.stderr
    return f"{folder / 'm.dbn'} {path}"


@pytest.mark.parametrize("options", ["", "--categorical big,dec,ts,f32,d,b,s"])
def test_parquet_keeps_every_present_cell_and_type(tmp_path, options):
    arguments = modelled(CASES / "types.parquet", tmp_path, f"--no-rules {options}")
    dbn(f"impute {arguments} --out", out := tmp_path / "a.parquet")
    given, filled = parquet.read_table(CASES / "types.parquet"), parquet.read_table(out)
    assert filled.schema.equals(given.schema)
    for name in given.column_names:
        assert filled[name].filter(given[name].is_valid()).equals(given[name].drop_null())
    assert [name for name in given.column_names if filled[name].null_count] in ([], ["big"])
    assert len(pd.read_parquet(out)) == len(given)


def test_long_integers_from_text_reach_parquet_whole(tmp_path):
    dbn(f"impute {modelled(CASES / 'bigints.csv', tmp_path)} --out", out := tmp_path / "a.parquet")
    given, filled = pd.read_csv(CASES / "bigints.csv", dtype=str), pd.read_parquet(out)
    assert filled.card.dtype.kind == "i"
    assert filled.card.astype(str)[given.card.notna()].tolist() == given.card.dropna().tolist()


def test_fills_are_spelt_like_their_columns(tmp_path):
    given = pd.read_csv(path := CASES / "mixed-gaps.csv", dtype=str)
    filled = printed(f"impute {modelled(path, tmp_path)}", dtype=str)
    for name, spelling in {
        "when": r"2024-\d\d-\d\dT\d\d:\d\d:\d\d\+05:30",
        "day": r"\d\d/\d\d/2024",
        "money": r"-?(\d+,)?\d{1,3}\.\d\d",
        "flag": "TRUE|FALSE",
        "zip": r"\d{5}",
        "tm": r"\d\d:\d\d",
    }.items():
        assert filled[name].str.fullmatch(spelling).all(), name
        assert filled[name].mask(given[name].isna()).equals(given[name])


def test_a_row_for_each_row_under_the_files_own_header(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,a\n" + "1,x\n2,y\n" * 5)
    arguments = modelled(path, tmp_path)
    path.write_text("a,a\n1,x\n,\n2,y\n")
    header, *rows = dbn(f"impute {arguments}").stdout.split()
    assert (header, [len(row) for row in rows]) == ("a,a", [3, 3, 3])
    assert printed(f"score {arguments}")["line"].tolist() == [2, 3, 4]


def test_a_present_phone_number_stays_as_it_was(tmp_path):
    (path := tmp_path / "a.csv").write_text("to,n\n" + "+44 7700 900123,1\n+1 (555) 010-99,2\n" * 5)
    assert dbn(f"impute {modelled(path, tmp_path)}").stdout == path.read_text()


@pytest.mark.parametrize("options", ["", "--draws 1"])
def test_only_new_cells_are_guarded_against_formulas(tmp_path, options):
    text = "to,-k\n" + "+44 7700,=1+1\n@ana,=1+1\n-ve,=1+1\n" * 4 + "+44 77 ext 2,"
    (path := tmp_path / "a.csv").write_text(text + "\n")
    arguments = f"{modelled(path, tmp_path, '--drop to')} {options}"
    filled = printed(f"impute {arguments}")[["to", "-k"]]
    assert filled.equals(pd.read_csv(io.StringIO(text + "'=1+1")))
    pd.read_csv(path).to_parquet(typed := tmp_path / "a.parquet")
    filled = printed(f"impute {arguments.replace(str(path), str(typed))}")
    assert set(filled["'-k"]) == {"'=1+1"}
    pd.read_csv(path)[:-1].assign(**{"-k": "@k"}).to_excel(
        typed := tmp_path / "a.xlsx", index=False
    )
    assert "'@ana" in dbn(f"impute {arguments.replace(str(path), str(typed))}").stdout


def test_declared_codes_are_filled(tmp_path):
    filled = printed(
        f"impute {modelled(CASES / 'missing-codes.csv', tmp_path, '--missing -99,-98')}"
    )
    assert filled.hours.between(25, 50).all()
    assert (filled >= 0).all(axis=None)


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("clock", r"([01]\d|2[0-3]):[0-5]\d"),
        ("digit-dates", r"20\d\d(0\d|1[0-2])([0-2]\d|3[01])"),
        ("long-integers", r"10{14}\d{4}"),
    ],
)
def test_samples_are_of_their_columns_kind(tmp_path, name, spelling):
    model = modelled(CASES / f"{name}.csv", tmp_path).split()[0]
    cells = printed(f"sample {model} -n 200", dtype=str).iloc[:, 0]
    assert cells.nunique() > 50
    assert cells.str.fullmatch(spelling).all()
