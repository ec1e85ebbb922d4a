"""From a raw log to predictions."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import QUICK, dbn, prose, runs_of
from paths import STORED

from dbn import TableRBM, load, sweep

SMALL = f"--layers 8 {QUICK}"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log(rng, in_a_folder):
    """A trend and a daily season, and a column that leads the load by 6 hours."""
    steps, lead = np.arange(600), rng.normal(size=606)
    mw = 50 + 0.05 * steps + 10 * np.sin(steps * np.pi / 12) + 2 * lead[:600]
    times = pd.date_range("2024-01-01", periods=600, freq="h").strftime("%d.%m.%Y %H:%M")
    table = pd.DataFrame({"at": times, "wind": lead[6:], "mw": mw}).round(3)
    table.to_csv("load.csv", index=False)
    return table


def output_of(line):
    result = dbn(line)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout)) if result.stdout else None


def test_a_forecast_follows_a_trend_and_stands_beside_persistence(log):
    ours, theirs = runs_of("run load.csv --window 24 --horizon 6 --layers 16 --out results")
    errors = log.mw.diff(6)[-theirs["n_test"] :]
    assert theirs["model"] == "persistence"
    assert theirs["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert ours["rmse"] < 0.5
    assert dbn("report results").exit_code == 0
    with np.load(f"results/predictions/{ours['id']}.npz") as drawn:
        np.testing.assert_array_equal(drawn["truth"], log.mw[-ours["n_test"] :])
    assert "Predictions and the truth" in Path("results/report.html").read_text("utf-8")


def test_predict_answers_every_row_in_order_and_goes_past_the_end(log):
    log[:500].to_csv("past.csv", index=False)
    output_of("fit past.csv --window 24 --horizon 6 --layers 16 --out m.dbn")
    (new := log[450:594].sample(frac=1, random_state=0)).to_csv("new.csv", index=False)
    found = output_of("predict m.dbn new.csv --keep wind")
    assert list(found) == ["at", "wind", "prediction", "history"]
    assert found["at"].tolist() == [*new["at"], *log["at"][594:]]
    steps = np.append(new.index, range(594, 600)) - 450
    np.testing.assert_array_equal(found.history, (steps - 5).clip(0, 24))
    np.testing.assert_array_equal(found.prediction.isna(), steps < 6)
    errors = found.prediction - log.mw[450 + steps].to_numpy()
    assert errors[found.history == 24].abs().max() < 1.5
    model = load("m.dbn")
    np.testing.assert_allclose(model.predict(new), found.prediction[:144], rtol=1e-6)
    np.testing.assert_allclose(model.forecast(new).prediction, found.prediction[144:], rtol=1e-6)
    assert model.score(new, new.mw) > 0.99
    assert output_of("transform m.dbn new.csv").shape == (144, 18)


def test_rows_that_await_their_target_are_the_future(log):
    output_of(f"fit load.csv --window 12 --horizon 6 {SMALL} --out m.dbn")
    log[:50].to_csv("short.csv", index=False)
    log[:54].assign(mw=log.mw[:50]).to_csv("blank.csv", index=False)
    short, blank = (output_of(f"predict m.dbn {name}.csv") for name in ("short", "blank"))
    pd.testing.assert_frame_equal(short, blank)
    log[:54].assign(mw=log.mw[:50], wind=log.wind[:50]).to_csv("blank.csv", index=False)
    told = prose(dbn("predict m.dbn blank.csv").stderr)
    assert "last rows have no 'mw': 1" in told and "without any value" not in told
    assert "last rows" not in dbn("predict m.dbn short.csv").stderr


@pytest.mark.parametrize("header", [True, False])
def test_a_file_of_one_column_is_a_series(log, header):
    log.mw.to_csv("one.csv", index=False, header=header)
    assert runs_of(f"run one.csv {SMALL}")[0]["horizon"] == 1
    output_of(f"fit one.csv --horizon 3 {SMALL} --out m.dbn")
    assert output_of("predict m.dbn one.csv").step.tolist() == list(range(1, 604))


@pytest.mark.parametrize(
    "times",
    [
        pd.period_range("2001", periods=42, freq="M").astype(str),
        pd.period_range("2001", periods=42, freq="Q").astype(str),
        pd.date_range("2024-01-01", periods=42, freq="B").strftime("%Y%m%d").astype(int),
        pd.date_range("2024-10-25 12:00", periods=42, freq="h", tz="Europe/Berlin").astype(str),
        np.arange(1950, 1992),
        np.arange(42) / 4,
    ],
)
def test_future_times_are_spelt_as_the_file_does(times, rng):
    pd.DataFrame({"when": times[:40], "y": rng.normal(size=40)}).to_csv("log.csv", index=False)
    output_of(f"fit log.csv --time when --window 3 --horizon 2 {SMALL} --out m.dbn")
    assert output_of("predict m.dbn log.csv").when.tolist() == list(times)
    output_of("predict m.dbn log.csv --out found.parquet")
    assert len(pd.read_parquet("found.parquet")) == 42


def test_each_group_gets_its_own_forecast_of_classes():
    states = np.array(["red", "green", "amber"])
    rows = [(u, t, states[(t + n) % 3]) for n, u in enumerate("AB") for t in range(60 + n)]
    pd.DataFrame(rows, columns=["unit", "t", "state"]).to_csv("log.csv", index=False)
    line = "log.csv --group unit --window 2 --horizon 1 --layers 8"
    assert [run["accuracy"] for run in runs_of(f"run {line}")] == [1, 0]
    output_of(f"fit {line} --out m.dbn")
    found = output_of("predict m.dbn log.csv --proba")
    assert found.iloc[-2:, :3].to_numpy().tolist() == [["A", 60, "red"], ["B", 61, "amber"]]
    assert found.probability_amber.iloc[-1] > 0.9


def test_spectra_tell_tones_apart(rng):
    tones = np.repeat([0.5, 0.8] * 6, 400)
    x = np.sin(tones * np.arange(4800)) + rng.normal(size=4800)
    table = pd.DataFrame({"take": np.repeat(range(12), 400), "x": x, "tone": tones > 0.6})
    table.to_csv("log.csv", index=False)
    line = "log.csv --group take --window 64 --stride 32 --spectrum --layers 16"
    assert runs_of(f"run {line}")[0]["accuracy"] > 0.9
    output_of(f"fit {line} --out m.dbn")
    found = output_of("predict m.dbn log.csv")
    assert found.prediction.notna().all() and np.mean(found.prediction == table.tone) > 0.9
    assert "far beyond" not in prose(dbn("predict m.dbn log.csv").stderr)


def test_windows_are_compared_on_the_same_rows_and_chosen(log):
    line = "load.csv --window 2,12 --horizon 3 --layers 8"
    short, long, _ = runs_of(f"sweep {line} --out results")
    assert (short["window"], long["window"], short["n_test"]) == (2, 12, long["n_test"])
    assert long["rmse"] < short["rmse"]
    assert "window=2" in dbn("report results --compare").stdout
    assert runs_of("sweep --config results/study.toml")[1]["rmse"] == long["rmse"]
    same = sweep("load.csv", window=[2, 12], horizon=3, layers=8, verbose=False)
    assert same.rmse[1] == long["rmse"]
    assert "Chose window 12" in dbn(f"fit {line} --folds 2 --out m.dbn").stdout
    assert load("m.dbn").recipe_.window == 12


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda t: t.assign(at=t["at"].mask(t.index == 7)), "--window 4", "Line 9 has no 'at'"),
        (lambda t: t.assign(at=t["at"].mask(t.index == 7, "noon")), "--window 4", "Line 9 has"),
        (lambda t: t.assign(at=t["at"].str[:10]), "--window 4", "Line 3 has the 'at' of line 2"),
        (lambda t: t.assign(at="soon"), "--time at", "which is no time"),
        (lambda t: t, "--window 600", "too few windows"),
        (lambda t: t, "--window 4 --horizon 400", "shorter --horizon"),
        (lambda t: t, "--window 999999", "100,000 steps at most"),
        (lambda t: t.assign(wind=3), "--window 4", "pass --horizon 1"),
        (lambda t: t, "--spectrum", "goes with --window"),
        (lambda t: t, "--window 4 --baselines persistence", "needs a --horizon"),
        (lambda t: t, "--time mw", "is the target"),
    ],
)
def test_a_mistake_is_named(log, change, options, words):
    change(log).to_csv("log.csv", index=False)
    result = dbn(f"run log.csv {options}")
    assert result.exit_code == 2 and words in prose(result.stderr)


def test_what_cannot_cut_windows_says_so(log):
    output_of(f"fit load.csv --window 4 {SMALL} --out m.dbn")
    log.drop(columns="at").to_csv("timeless.csv", index=False)
    assert "lacks 'at'" in dbn("predict m.dbn timeless.csv").stderr
    assert "draws no rows" in dbn("sample m.dbn").stderr
    assert dbn("export m.dbn --out m.onnx").exit_code == 2


def test_anomalies_in_time_are_found_and_a_trend_is_none(log):
    log[:400].to_csv("past.csv", index=False)
    output_of("fit past.csv --joint --window 24 --n-updates 1000 --out m.dbn")
    new = log[400:].reset_index(drop=True)
    new.loc[176, "mw"] = new.mw[164]  # an ordinary value, half a day late
    new.loc[190:, "wind"] = new.wind[189]
    new.to_csv("new.csv", index=False)
    found = output_of("score m.dbn new.csv --keep at")
    assert found["at"].tolist() == new["at"].tolist()
    assert found.iloc[:24, 2:].isna().all(axis=None) and found.outlier[24:176].mean() < 0.15
    assert found.outlier[176] and "mw" in found.unusual_cells[176]
    assert found.outlier[198] and "movement of wind" in found.unusual_cells[198]
    np.testing.assert_array_equal(load("m.dbn").predict(new) < 0, found.outlier == 1)
    new.loc[100, "mw"] = 5000
    new.to_csv("wild.csv", index=False)
    wild = output_of("score m.dbn wild.csv")
    assert wild["rank"][100] == 1 and wild.outlier.sum() <= found.outlier.sum() + 4
    assert len(output_of("score m.dbn wild.csv --top 500")) == 176
    new[:20].to_csv("short.csv", index=False)
    assert "too short to score" in dbn("score m.dbn short.csv").stderr
    assert "only scores" in dbn("impute m.dbn new.csv").stderr
    assert "draws no rows" in dbn("sample m.dbn").stderr


def test_the_model_of_a_table_is_calibrated_on_later_rows_or_other_groups(log, monkeypatch):
    seen, fit = [], TableRBM.fit
    monkeypatch.setattr(
        TableRBM, "fit", lambda m, X, **ties: seen.append(ties) or fit(m, X, **ties)
    )
    log[99::-1].assign(unit=np.arange(100) % 10).to_csv("log.csv", index=False)
    for options in ("", "--group unit", "--shuffle"):
        output_of(f"fit log.csv --joint --n-updates 20 {options} --out m.dbn")
    assert (np.diff(seen[0]["times"]) == -3600).all()
    assert seen[1]["groups"].tolist() == [*range(10)] * 10 and seen[1]["times"] is None
    assert seen[2] == {"groups": None, "times": None}


@pytest.mark.parametrize(("command", "name"), [("predict", "forecast"), ("score", "anomalies")])
def test_stored_models_of_windows_answer_as_they_did(command, name):
    folder = STORED / "series-2"
    found = pd.read_csv(
        io.StringIO(dbn(command, folder / f"{name}.dbn", folder / "log.csv").stdout)
    )
    stored = pd.read_csv(folder / f"{name}.csv")
    names = stored.columns.difference(["rank", "unusual_cells"])  # which rounding may reorder
    if command == "score":  # rows too early for a window get none
        assert found.score.count() > 0.7 * len(found)
        found, stored = (
            found[found.score.notna()].astype({"outlier": int}),
            stored[found.score.notna()],
        )
    pd.testing.assert_frame_equal(found[names], stored[names], rtol=1e-4, atol=0.011)
