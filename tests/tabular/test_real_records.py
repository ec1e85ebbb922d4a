"""Identifiers, codes, wild cells and values beyond the range, under default settings."""

import io

import numpy as np
import pandas as pd
import pytest
from commands import dbn
from paths import STORED
from sklearn.metrics import roc_auc_score
from table_cases import CASES

from dbn import RBMImputer, TableRBM, load
from dbn.errors import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::dbn.errors.DataWarning")

QUICK = {"n_components": 16, "n_updates": 30, "random_state": 0}


@pytest.fixture
def joint(tmp_path):
    """Fits a case. That returns a function which runs a command on the model."""

    def fit(name, options=""):
        fitted = dbn(f"fit --joint {options}", CASES / f"{name}.csv", "--out", tmp_path / "m.dbn")
        assert fitted.exit_code == 0, fitted.stderr

        def run(command, rows=None):
            result = dbn(command, tmp_path / "m.dbn", *[CASES / f"{rows}.csv"] * bool(rows))
            assert result.exit_code == 0, result.stderr
            return pd.read_csv(io.StringIO(result.stdout))

        run.said = fitted.stderr
        return run

    return fit


def case(name):
    return pd.read_csv(CASES / f"{name}.csv")


def test_no_phone_number_is_sampled(joint):
    assert list(joint("phones")("sample -n 500")) == ["h", "w", "age", "s", "salary"]


IDENTIFIERS = {
    "x": lambda n: 2_000_000_000 + n * 7_654_321 % 10**9,
    "y": lambda n: f"({200 + n}) 555-01{n:02}",
    "z": lambda n: f"user{n}@example.org",
    "u": lambda n: f"{n:08x}-1a2b-4c3d-8e4f-0123456789ab",
    "v": lambda n: f"10.0.3.{n}",
    "patient_id": lambda n: f"P{n}",
    "CustomerID": lambda n: 500 + n,
    "Last name": lambda n: "Mc" + chr(65 + n % 26) + "a" * (n // 26),
    "account no.": lambda n: 40_000 + 17 * n,
}


@pytest.mark.parametrize("n_each", [1, 8])
def test_identifiers_are_neither_stored_nor_given_out(n_each, rng, tmp_path):
    people = rng.permutation(np.repeat(np.arange(60), n_each)).tolist()
    for name, spell in IDENTIFIERS.items():
        frame = pd.DataFrame({name: map(spell, people), "kg": rng.normal(70, 9, len(people))})
        RBMImputer(**QUICK).fit(frame).save(tmp_path / "m.dbn")
        assert (model := load(tmp_path / "m.dbn")).schema_.names == ["kg"], name
        assert model.transform(frame.assign(**{name: None}))[name].isna().all()


def test_nor_does_a_files_type_for_categories_keep_them(rng, tmp_path):
    mails = pd.Categorical([f"user{n % 20}@example.org" for n in range(100)])
    pd.DataFrame({"to": mails, "kg": rng.random(100)}).to_parquet(path := tmp_path / "a.parquet")
    dbn("fit --joint --n-updates 5", path, "--out", tmp_path / "m.dbn")
    assert dbn("sample", tmp_path / "m.dbn").stdout.startswith("kg\n")


def test_nor_is_any_text_that_few_rows_share(rng):
    frame = pd.DataFrame({"who": [f"N{n // 2}JB" for n in range(200)], "kg": rng.random(200)})
    assert list(TableRBM(**QUICK).fit(frame).sample()) == ["kg"]


def test_quantities_and_kinds_are_no_identifiers(rng):
    size = rng.uniform(1, 9, 300)
    frame = pd.DataFrame(
        {
            "size": size,
            "price": (1e6 * size + rng.integers(10**5, size=300)).round(),
            "budget": rng.integers(1000, 9999, 300) * 1000,
            "people": rng.lognormal(15, 2, 300).round(),
            "created_at": rng.integers(1.6e9, 1.7e9, 300),
            "phone": rng.choice(["yes", "no"], 300),
            "state_name": rng.choice(list("abcdefghijklmnop"), 300),
            "key": rng.integers(12, size=300),
        }
    )
    model = TableRBM(**QUICK).fit(frame)
    assert model.schema_.names == list(frame)
    assert model.sample(1000)["price"].isin(frame["price"]).sum() < 3


def test_rare_values_among_common_ones_are_not_given_out(rng, tmp_path):
    contacts = ["none"] * 150 + ["post"] * 100 + [f"Ask for Ann {n}" for n in range(40)]
    frame = pd.DataFrame({"how": contacts + ["ann@example.org"] * 10, "kg": rng.random(300)})
    (model := TableRBM(**QUICK).fit(frame)).save(tmp_path / "m.dbn")
    assert set(model.sample(2000)["how"]) == {"none", "post"}
    assert b"nn" not in (tmp_path / "m.dbn").read_bytes().partition(b"categories")[2][:200]
    assert model.surprises(frame)["how"].max() < 3
    assert TableRBM(categorical=["how"], **QUICK).fit(frame).sample(2000)["how"].nunique() > 20


def test_a_wild_cell_spoils_no_fill(joint):
    run = joint("weights-sentinel")
    assert run("impute", "weights-gaps")["w"].between(50, 90).all()
    assert run("sample -n 3000")["w"].max() < 150
    assert "999999" in run.said


def test_undeclared_codes_are_kept_and_not_learnt(joint):
    given, filled = case("missing-codes"), joint("missing-codes")("impute", "missing-codes")
    assert filled["hours"][given["hours"].isna()].between(25, 50).all()
    assert filled["mood"][given["mood"].isna()].between(1, 5).all()
    assert filled.mask(given.isna()).equals(given)


@pytest.mark.parametrize("strays", [[7012.0], [-4000.0, 650.0], [999.9] * 40, [-1.0] * 30])
def test_strays_change_little(strays):
    clean = case("weights-sentinel").query("w < 999")
    dirty = clean.assign(w=[*strays, *clean["w"][len(strays) :]])
    with pytest.warns(DataWarning, match="not learnt"):
        model = RBMImputer(random_state=0).fit(dirty)
    misses = model.transform(clean.assign(w=np.nan))["w"] - clean["w"]
    assert (misses**2).mean() < clean["w"].var()
    heights = model.transform(dirty.assign(h=np.nan))["h"]
    assert (heights - clean["h"].mean())[: len(strays)].abs().max() < clean["h"].std()


def test_an_open_ended_date_is_a_code(rng):
    days = (np.datetime64("2020-01-01") + rng.integers(900, size=100)).astype(str)
    frame = pd.DataFrame({"until": [*days, *["9999-12-31"] * 50], "kg": rng.random(150)})
    assert TableRBM(**QUICK).fit(frame).sample(200)["until"].dt.year.between(2020, 2022).all()


def test_beyond_the_range(joint):
    found = joint("beyond-range")("impute --interval 0.9", "beyond-range-new")
    assert found[["cost", "cost_low", "cost_high"]].to_numpy().tolist() == [[10] * 3, [60] * 3]


def test_a_noisy_line_is_followed_beyond_the_range_and_nothing_else_is(rng):
    litres = rng.uniform(1, 10, 200)
    frame = pd.DataFrame({"litres": litres, "cost": 2 * litres + rng.normal(0, 1, 200)})
    model = TableRBM(random_state=0).fit(frame.assign(age=rng.uniform(20, 60, 200)))
    new = pd.DataFrame({"litres": [30, 500, 999999], "cost": np.nan, "age": np.nan})
    filled, (low, high) = model.impute(new), model.impute_interval(new)
    assert filled["cost"][0] == pytest.approx(60, rel=0.1)
    assert ((low["cost"] < [60, 1000, 11]) & (high["cost"] > [60, 1000, 11])).all()
    assert filled["age"].between(30, 50).all()
    assert high["cost"][2] < 25


def test_later_rows_are_ordinary(joint):
    assert 1 <= joint("later-rows")("score", "later-rows-new")["outlier"].sum() <= 12


def test_so_they_are_for_a_stored_model():
    model, rows = load(STORED / "f658260/table.dbn"), pd.read_csv(STORED / "f658260/new.csv")
    assert model.surprises(rows.assign(seen="2021-06-01T12:00:00+02:00"))["seen"].max() == 0


def test_a_mistyped_century_is_not():
    model, new = TableRBM(**QUICK).fit(case("later-rows")), case("later-rows-new")[:1]
    assert model.predict(new.assign(logged="2203-02-07 16:00:00")).tolist() == [-1]


@pytest.mark.parametrize("scale", [1, 1000])
def test_the_usual_zero_is_no_unusual_cell(rng, scale, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(1200, 3)).round(2), columns=list("abc"))
    has_gain = frame["a"] + rng.normal(size=1200) > 2.1
    frame["gain"] = (scale * rng.lognormal(1, 1, 1200)).round() * has_gain
    frame.loc[1150:, "a"] = -80  # beside which any other cell looks odd
    frame[:600].to_csv(tmp_path / "a.csv", index=False)
    frame[600:].to_csv(tmp_path / "b.csv", index=False)
    dbn("fit --joint", tmp_path / "a.csv", "--out", tmp_path / "m.dbn")
    found = pd.read_csv(io.StringIO(dbn("score", tmp_path / "m.dbn", tmp_path / "b.csv").stdout))
    is_named = found["unusual_cells"].fillna("").str.contains("gain").to_numpy()
    assert is_named.any()
    assert not is_named[frame["gain"][600:] == 0].any()


def test_sparse_ratings_beat_the_column_means(joint):
    given, truth = case("ratings"), case("ratings-truth")
    errors = [
        (filled - truth)[given.isna()].pow(2).stack().mean()
        for filled in (joint("ratings")("impute", "ratings"), given.fillna(given.mean().round()))
    ]
    assert errors[0] < errors[1]


def test_very_sparse_ratings_do(rng):
    taste = rng.normal(size=(300, 2)) @ rng.normal(0, 0.5, (2, 40)) + rng.normal(0, 0.5, (300, 1))
    truth = pd.DataFrame((3 + taste + rng.normal(0, 0.6, taste.shape)).round().clip(1, 5))
    given = truth.mask(rng.random(truth.shape) < 0.85)
    filled = RBMImputer(64, random_state=0).fit_transform(given)
    ours, means = (
        np.mean((t - truth).to_numpy() ** 2) for t in (filled, given.fillna(given.mean()))
    )
    assert ours < 0.9 * means


def test_dates_keep_their_order(joint):
    run = joint("date-order")
    assert "Rule: borrowed is never after returned." in run.said
    samples, real = (t.apply(pd.to_datetime) for t in (run("sample -n 1000"), case("date-order")))
    days, real_days = ((t["returned"] - t["borrowed"]).dt.days for t in (samples, real))
    assert days.between(real_days.min(), real_days.max()).all()
    found = run("score", "date-order-new")
    assert found["outlier"].tolist() == [1] * 10
    assert set(found["broken_rules"]) == {"borrowed is never after returned"}


def test_no_renter_has_a_mortgage(joint):
    run = joint("structural-gaps")
    for rows in (run("sample -n 500"), run("impute --interval 0.9", "structural-gaps")):
        assert rows["mortgage"].isna().equals(rows["home"] == "rents")
    assert joint("structural-gaps", "--no-rules")("sample")["mortgage"].notna().all()


def test_a_cluster_of_outliers_in_training_is_still_found(rng):
    def rows(n):
        return np.vstack([rng.normal(size=(n, 8)), rng.normal(2.5, 0.6, (n // 10, 8))])

    scores = TableRBM(64, random_state=0).fit(rows(400)).score_samples(rows(300))
    assert roc_auc_score(np.arange(330) < 300, scores) > 0.9


def test_held_out_rows_respect_groups(rng):
    """Where each patient's rows are nearly copies, others of the same patient flatter the model."""
    patients = rng.normal(size=(140, 12))
    rows = np.repeat(patients[:40], 10, axis=0) + rng.normal(0, 0.05, (400, 12))
    alarms = [
        np.mean(TableRBM(64, random_state=0).fit(rows, groups=groups).predict(patients[40:]) < 0)
        for groups in (np.repeat(range(40), 10), None)
    ]
    assert alarms[0] < 0.2 < alarms[1]


NAMES = [f"{first} Oskin" for first in ("Ana", "Bela", "Cato", "Dora", "Emil", "Fia", "Gus")]


@pytest.mark.parametrize(
    "kin", [NAMES, NAMES[:1], NAMES * 2, NAMES[:1] * 5, ["aoskin", "bfarlo"] * 2, ["王伟", "李娜"]]
)
def test_the_few_names_of_a_nearly_empty_column_go_to_nobody_else(rng, kin):
    frame = pd.DataFrame({"kg": rng.random(100)}).assign(angehoerige=pd.Series(kin))
    assert RBMImputer(**QUICK).fit_transform(frame)["angehoerige"].count() == len(kin)


@pytest.mark.parametrize("n_rows", [1, 2, 7])
def test_a_tiny_table_is_protected_too(rng, n_rows):
    frame = pd.DataFrame({"name": NAMES, "wer": NAMES, "patient_id": range(7), "phone": 55512})
    frame = frame.assign(nhs=4_123_456_789 + 1_234_567 * np.arange(7), age=range(30, 37), dx="a")
    assert list(TableRBM(**QUICK).fit(frame[:n_rows]).sample()) == ["age", "dx"]


def test_a_single_remark_is_not_learnt(rng):
    remarks = ["stable", "follow up"] * 30 + ["daughter Pia Oskin", "acct 12345678", "ask pia"]
    model = RBMImputer(**QUICK).fit(pd.DataFrame({"remark": remarks, "kg": rng.random(63)}))
    assert set(model.schema_.columns[0].categories) == {"stable", "follow up"}


def test_recurring_codes_are_identifiers_but_periods_and_bands_are_not(rng):
    n = pd.Series(rng.integers(12, size=300))
    codes = {"a": n.map(lambda n: f"LC-{34623 + n % 3}"), "b": n.map("C{:03}".format)}
    codes["c"] = n.map(lambda n: f"LC-346-{123 + n % 3}")
    codes["loyalty_card"] = n.map(lambda n: f"K{123 + n % 3}")
    kinds = {
        "card": n.map(lambda n: ["Visa", "Amex"][n % 2]),
        "quarter": n.map(lambda n: f"{2020 + n // 4}-Q{n % 4 + 1}"),
        "income": n.map(lambda n: f"under {n + 1}0000"),
        "customer": n.map(lambda n: ["new", "returning"][n % 2]),
        "shop_id": n % 3,
    }
    assert RBMImputer(**QUICK).fit(pd.DataFrame(codes | kinds)).schema_.names == list(kinds)


def test_a_remedy_is_spelt_for_python_too():
    with pytest.warns(DataWarning, match=r"missing=\[-99(, -98)?\] in Python, or --missing -99"):
        RBMImputer(**QUICK).fit(case("missing-codes"))
