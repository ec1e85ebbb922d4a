"""Rules are learnt, kept and checked. The tests restate each with pandas."""

import numpy as np
import pandas as pd
import pytest
from paths import STORED

from dbn import RBMImputer, TableRBM, load
from dbn.errors import DataWarning

TOWNS = {"Lyon": "FR", "Nice": "FR", "Bonn": "DE", "Ulm": "DE", "Pisa": "IT"}


def orders(n_rows, seed):
    rng = np.random.default_rng(seed)
    t = pd.DataFrame({"town": rng.choice(list(TOWNS), n_rows)})
    t["country"] = t.town.map(TOWNS)
    t["items"], t["price"] = rng.integers(1, 9, n_rows), rng.lognormal(3, 0.5, n_rows).round(2)
    t["net"] = (t["items"] * t.price).round(2)
    t["fee"] = (rng.uniform(2, 30, n_rows) * (rng.random(n_rows) < 0.6)).round(2)
    t["total"] = (t.net + t.fee).round(2)
    t["ordered"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(700, size=n_rows), "D")
    t["sent"] = t.ordered + pd.to_timedelta(rng.integers(4, size=n_rows), "D")
    t["came"] = t.sent + pd.to_timedelta(rng.poisson(np.where(t.country == "IT", 12, 3)), "D")
    t["pays"] = rng.choice(["card", "cash", "loan"], n_rows)
    t["rate"] = np.where(t.pays == "loan", rng.uniform(2, 9, n_rows).round(1), np.nan)
    t[["red", "green"]] = (rng.dirichlet([2, 2, 1], n_rows)[:, :2] * 100).astype(int)
    t["blue"] = 100 - t.red - t.green
    t["tries"] = rng.integers(1, 30, n_rows)
    t["hits"] = rng.integers(0, t.tries + 1)
    return t


def kept(t):
    return pd.DataFrame(
        {
            "country": t.town.map(TOWNS) == t.country,
            "product": abs(t["items"] * t.price - t.net) < 0.006,
            "sum": abs(t.net + t.fee - t.total) < 1e-4,
            "dates": (t.ordered <= t.sent) & (t.sent <= t.came),
            "rate": t.rate.notna() == (t.pays == "loan"),
            "shares": t.red + t.green + t.blue == 100,
            "hits": t.hits <= t.tries,
            "signs": t[["fee", "red", "green", "blue", "hits"]].min(axis=1) >= 0,
        }
    )


def with_gaps(frame, share):
    is_hidden = np.random.default_rng(1).random(frame.shape) < share
    return frame.mask(is_hidden & (frame.columns != "rate"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "m.dbn"
    TableRBM(96, random_state=0).fit(with_gaps(orders(600, 0), 0.1)).save(path)
    return load(path)


def test_they_are_listed(model):
    shares = [rule for rule in model.rules_ if "= 100 - " in rule]
    assert len(shares) == 1
    assert {*model.rules_} - {*shares} == {
        "town determines country",
        "net = items * price",
        "total = net + fee",
        "ordered is never after sent",
        "sent is never after came",
        "hits is never above tries",
        "price is never above total",
        "rate is empty exactly when pays is card or cash",
    }


def test_samples_keep_them_and_what_the_differences_depend_on(model):
    samples = model.sample(2000)
    assert kept(samples).all().all()
    days = (samples.came - samples.sent).dt.days.groupby(samples.country).mean()
    assert days["IT"] > 2 * days["FR"]
    assert (samples.fee == 0).mean() == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize("share", [0.15, 0.5])
def test_fills_keep_them(model, share):
    gaps = with_gaps(truth := orders(300, 2), share)
    low, high = model.impute_interval(gaps)
    for filled in (model.impute(gaps), *model.impute_draws(gaps, 2)):
        assert kept(filled).mean().min() == 1, kept(filled).mean().to_dict()
        pd.testing.assert_frame_equal(filled.mask(gaps.isna()), gaps)
    assert model.impute(gaps).total.between(low.total, high.total).all()
    follows = gaps.total.isna() & gaps.net.notna() & gaps.fee.notna()
    np.testing.assert_allclose(high.total[follows], truth.total[follows])


def test_samples_keep_them_beside_what_is_given(model):
    given = {"country": "DE", "total": 80.5, "came": "2022-01-10", "rate": 4.5, "blue": 70}
    assert kept(model.sample(300, given=given | {"hits": 20})).all().all()
    with pytest.warns(DataWarning, match="town determines country"):
        model.sample(given={"town": "Ulm", "country": "IT"})


@pytest.mark.parametrize(
    ("column", "spoil"),
    [
        ("total", lambda t: t.total + 0.05),
        ("sent", lambda t: t.ordered - pd.Timedelta(days=1)),
        ("hits", lambda t: t.tries + 1),
        ("country", lambda t: t.country.map({"FR": "DE", "DE": "IT", "IT": "FR"})),
        ("rate", lambda t: np.where(t.rate.isna(), 5.0, np.nan)),
    ],
)
def test_a_broken_one_makes_an_outlier(model, column, spoil):
    rows = orders(50, 3)
    assert not model.broken_rules(rows).any(axis=None)
    rows[column] = spoil(rows)
    assert (model.predict(rows) == -1).all()
    assert model.broken_rules(rows).filter(like=column).any(axis=1).all()
    assert (model.surprises(rows)[column] > 3).all()


def test_cells_that_are_to_be_empty_settle_nothing(rng):
    smokes = rng.random(400) < 0.3
    t = pd.DataFrame({"smokes": np.where(smokes, "yes", "no"), "age": rng.integers(18, 80, 400)})
    t["brand"] = pd.Series(rng.choice(["a", "b"], 400)).where(smokes)
    t["shop"] = t.brand.map({"a": "kiosk", "b": "mall"}).fillna("none")
    model = TableRBM(32, random_state=0).fit(t)
    for rows in (model.sample(400), model.impute(t.assign(smokes=None))):
        assert (rows.smokes == "yes").mean() == pytest.approx(smokes.mean(), abs=0.03)
        assert (rows.shop == "none").mean() == pytest.approx(1 - smokes.mean(), abs=0.03)
        assert not model.broken_rules(rows).any(axis=None)
    assert model.impute(t.assign(smokes=None, brand=None)).smokes.tolist() == t.smokes.tolist()


def test_fills_are_spelt_like_the_cells_that_are_not_empty(rng):
    is_open = np.arange(90) % 3 == 0
    days = pd.Series(pd.date_range("2020-01-13", periods=90)).dt.strftime("%d.%m.%Y")
    t = pd.DataFrame({"open": is_open, "closed": days.mask(is_open)})
    t["fee"] = pd.Series([f"{fee:.2f}" for fee in rng.random(90)]).mask(is_open, "")
    model = TableRBM(8, n_updates=5).fit(t)
    t.loc[1, ["closed", "fee"]] = None
    closed, fee = model.impute(t).loc[1, ["closed", "fee"]]
    assert (len(closed), closed[-5:], len(fee)) == (10, ".2020", 4)


def test_a_stored_model_with_rules_answers_as_it_did():
    model, stored = load(STORED / "models-2" / "rules.dbn"), STORED / "models-2" / "rules.csv"
    rows = pd.read_csv(stored)
    assert len(model.rules_) == 7
    np.testing.assert_allclose(model.score_samples(rows), rows["score"], atol=1e-3)
    np.testing.assert_allclose(model.impute(rows)["total"], rows["filled"], rtol=0.05)


def test_a_pipeline_gets_no_empty_cell():
    assert RBMImputer(8, n_updates=20).fit_transform(orders(100, 0)).notna().all(axis=None)


def test_rounded_formulas_and_thresholds(rng):
    t = pd.DataFrame(
        {"kg": rng.normal(70, 9, 200).round(1), "m": rng.normal(1.7, 0.1, 200).round(2)}
    )
    t["bmi"], t["c"] = (t.kg / t.m**2).round(1), rng.normal(15, 8, 200).round(1)
    t["f"], t["age"] = (1.8 * t.c + 32).round(1), rng.integers(1, 70, 200)
    t["wage"] = np.where(t.age < 16, np.nan, rng.uniform(10, 40, 200))
    assert set(TableRBM(8, n_updates=5).fit(t).rules_) == {
        "bmi = kg / m^2",
        "f = 32 + 1.8 * c",
        "wage is empty exactly when age is at most 15",
    }


@pytest.mark.parametrize("n_rows", [25, 400])
def test_chance_makes_no_rule(rng, n_rows):
    t = pd.DataFrame(rng.normal(size=(n_rows, 8)) + rng.normal(size=(n_rows, 1)) + np.arange(8) * 4)
    t = t.join(pd.DataFrame(rng.integers(1, 6, (n_rows, 8))).add_prefix("q"))
    t = t.join(pd.DataFrame(rng.choice(list("aaaaaabbc"), (n_rows, 8))).add_prefix("c"))
    assert TableRBM(8, n_updates=5).fit(t.mask(rng.random(t.shape) < 0.3)).rules_ == []


def invoices(n_rows, seed, dearest=90):
    rng = np.random.default_rng(seed)
    t = pd.DataFrame({"qty": rng.integers(1, 9, n_rows)})
    t["price"] = rng.uniform(3, dearest, n_rows).round(2)
    t["net"] = (t.qty * t.price).round(2)
    t["vat"], t["post"] = (0.2 * t.net).round(2), rng.choice([0, 3.95, 7.5], n_rows)
    return t.assign(total=(t.net + t.vat + t.post).round(2))


@pytest.mark.parametrize(("dearest", "share"), [(90, 0), (90, 0.1), (9000, 0)])
def test_an_exact_sum_wins_over_a_rounded_one(dearest, share):
    rows = with_gaps(invoices(300, 0, dearest), share)
    assert set(RBMImputer(8, n_updates=5).fit(rows).rules_) == {
        "net = qty * price",
        "vat = 0.2 * net",
        "total = net + vat + post",
        "price is never above total",
    }


def test_so_it_does_among_three_columns():
    rows = invoices(100, 0)[["net", "vat"]].assign(total=lambda t: (t.net + t.vat).round(2))
    found = RBMImputer(8, n_updates=5).fit(rows).rules_
    assert found == ["vat = 0.2 * net", "total = net + vat"]


def test_invoices_add_up_to_the_cent():
    model = TableRBM(32, n_updates=200, random_state=0).fit(invoices(300, 0))
    truth = invoices(200, 1)
    factors, gaps = truth.assign(qty=np.nan, price=np.nan), with_gaps(truth, 0.25)
    gaps = pd.concat([gaps, truth[["qty", "total"]], truth[["total"]]], ignore_index=True)
    drawn = [model.impute_draws(rows, 1)[0] for rows in (factors, gaps)]
    for t in (model.sample(300), model.impute(factors), model.impute(gaps), *drawn):
        assert (t.qty * t.price.round(2) - t.net).abs().max() < 1e-6
        assert (t.net + t.vat + t.post - t.total).abs().max() < 1e-6
        assert (0.2 * t.net - t.vat).abs().max() < 0.007
        assert t.post.isin([0, 3.95, 7.5]).all()


def test_an_interval_holds_what_a_rounded_rule_leaves_open(rng):
    t = pd.DataFrame({"kg": rng.normal(75, 12, 200).round(1), "cm": rng.integers(150, 195, 200)})
    t["bmi"] = (1e4 * t.kg / t.cm**2).round(1)
    low, high = TableRBM(8, n_updates=5).fit(t).impute_interval(t.assign(kg=np.nan))
    assert t.kg.between(low.kg, high.kg).all()
    assert (high.kg - low.kg).max() < 0.7
