"""No default test shares with training what new rows would not."""

import numpy as np
import pandas as pd
import pytest
from commands import QUICK, dbn, prose, runs_of
from table_cases import CASES, read, said

from dbn import DBNRegressor, load
from dbn.data.columns.copies import originals
from dbn.data.opening import open_data
from dbn.errors import InputError, ResultWarning
from dbn.study.planning.folds import folds_of
from dbn.study.planning.splits import SplitCode
from dbn.study.record import RunRecord
from dbn.study.store import View
from dbn.study.tracks.dbn.gains import baseline_gains

USUAL, FOLDED = SplitCode.parse("S75-U75-T25"), SplitCode.parse("S100-U100", has_folds=True)
WALKS = CASES / "random-walk.csv"


def opened(table, test=None, **options):
    return open_data(table, test, None, options)


@pytest.fixture
def walks():
    return pd.read_csv(WALKS).iloc[:400]


def test_unrelated_walks_do_not_predict_each_other():
    line = "run --layers 16 --drop taken"
    (honest,), (flattered,) = runs_of(line, WALKS), runs_of(f"{line} --shuffle", WALKS)
    assert honest["r2"] < 0.1 and flattered["r2"] > 0.3
    assert "tested on later rows, by taken" in prose(dbn(f"{line} {QUICK}", WALKS).stdout)
    assert "shuffled" in prose(dbn(f"{line} {QUICK} --shuffle", WALKS).stdout)


@pytest.mark.parametrize(
    "changed",
    [
        lambda t: t,
        lambda t: t[::-1],
        lambda t: t.sample(frac=1, random_state=0),
        lambda t: t.drop(columns="taken"),
        lambda t: t.assign(taken=np.arange(400) / 2).rename(columns={"taken": "time (s)"}),
        lambda t: t.assign(taken=pd.period_range("1980", periods=400, freq="M").astype(str)),
        lambda t: t.assign(taken=pd.to_datetime(t.taken).dt.strftime("%d.%m.%Y %H:%M")),
    ],
)
def test_an_order_in_time_is_found_however_it_is_written(walks, changed):
    table = changed(walks)
    test = USUAL.rows(opened(table), seed=3).test
    assert sorted(table.index[test]) == list(range(300, 400))


def test_a_sorted_table_is_no_log(rng):
    x = rng.normal(size=(300, 2))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] + 0.1 * rng.normal(size=300)})
    born = pd.date_range("1950", periods=300, freq="MS")
    by_class = table.assign(y=np.where(table.y > 0, "p", "q")).sort_values("y")
    for sorted_ in (table.sort_values("y"), table.sort_values("a"), by_class):
        assert opened(sorted_).times is None
    assert opened(table.assign(date_of_birth=born), target="y").times is None


def test_folds_run_forward_and_no_time_is_on_both_sides(walks):
    walks["taken"] = walks.taken.str[:10]  # 24 rows a day
    walks.loc[::7, "level"] = np.nan
    data, tested = opened(walks), []
    for fold in folds_of(3):
        split = FOLDED.rows(data, 0, fold=fold)
        days = data.X.taken
        assert days.iloc[split.unsupervised].max() < days.iloc[split.test].min()
        assert len(split.unsupervised) == np.sum(days < days.iloc[split.test].min())
        tested += split.test.tolist()
    assert tested == list(range(tested[0], len(data.y))) and 60 < tested[0] < 110
    assert "3 forward folds" in prose(dbn(f"run {QUICK} --layers 4 --folds 3", WALKS).stdout)


def test_seeds_that_share_their_test_rows_give_no_false_certainty():
    def verdict(gain_by_stretch):
        def run(model, seed, scores):
            left = [np.delete(scores, n).mean() for n in range(8)]
            fixed = {"split": "S75-U75-T25", "layers": "4", "alpha": 0.1, "n_test": 1000}
            found = {"mae": scores.mean(), "jackknife": {"mae": left}}
            return RunRecord(fixed | found, model=model, seed=seed)

        runs = [run("dbn", n, 5 - np.array(gain_by_stretch) + n / 1000) for n in range(5)]
        runs += [run("ridge", n, np.full(8, 5.0)) for n in range(5)]
        (gain,) = baseline_gains(View(runs, metric="mae"))["ridge"].values()
        return gain

    stretches = [2, -1, 1.5, -1.2, 0.3, 1, -0.9, 0.2]
    margin = 2.365 * np.std(stretches, ddof=1) / 8**0.5  # Student's, on the 8 stretches
    assert (lucky := verdict(stretches)).verdict == "unclear"
    assert lucky.high - lucky.mean == pytest.approx(margin, rel=1e-3)
    assert verdict([0.2, 0.3, 0.25, 0.2, 0.3, 0.2, 0.22, 0.28]).verdict == "helps"


def test_the_tables_say_what_seeds_share():
    text = prose(dbn(f"run {QUICK} --layers 4 --repeats 2 --baselines logistic", WALKS).stdout)
    assert "only the luck of training" in text and "varies along the test period" in text


def test_copies_of_rows_with_random_labels_are_not_learned():
    runs = runs_of("run --folds 3 --layers 32", CASES / "duplicates.csv")
    assert 0.35 < np.mean([run["accuracy"] for run in runs]) < 0.65
    assert "gives away" not in said(CASES / "duplicates.csv")


@pytest.mark.parametrize("stratify", [False, True])
def test_copies_stay_on_one_side(stratify):
    table = pd.read_csv(CASES / "duplicates.csv").reset_index(names="id")
    table.loc[::5, "y"] = None
    data = opened(table)
    splits = [FOLDED.rows(data, 1, stratify, fold) for fold in folds_of(3)]
    for split in [*splits, USUAL.rows(data, 1, stratify)]:
        sides = (set(data.X.iloc[rows].itertuples(False)) for rows in split[1:])
        assert not set.intersection(*sides)
    assert len(split.test) == pytest.approx(120, abs=2)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(480))


def test_rows_that_coincide_are_no_copies(rng):
    table = pd.DataFrame(rng.integers(0, 4, (2000, 5)))
    assert table.duplicated().any() and originals(table, table.sum(axis=1) % 2) is None


def test_copies_of_training_rows_do_not_test():
    table = pd.read_csv(CASES / "duplicates.csv").drop_duplicates()
    with pytest.warns(ResultWarning, match="copies of training rows: 20"):
        assert opened(table[:100], table[80:]).n_separate_test == len(table) - 100
    with pytest.raises(InputError, match="Every row"):
        opened(table[:100], table[80:100])


@pytest.fixture
def noise(rng):
    times = pd.date_range("2024", periods=400, freq="h")
    return pd.DataFrame({"time": times, "x": rng.normal(size=400), "y": rng.normal(size=400)})


def test_a_test_file_may_not_overlap_the_training_log(noise):
    with pytest.warns(ResultWarning, match="training rows: 200"):
        assert opened(noise[:300], noise[100:]).n_separate_test == 100
    for options in ({"horizon": 1}, {"window": 3}):
        with pytest.raises(InputError, match="starts at 2024-01-05 04:00"):
            opened(noise[:300], noise[100:], **options)
    counted = noise.assign(time=range(400))
    with pytest.raises(InputError, match="repeats 200 rows"):
        opened(counted[:300], counted[100:], horizon=1)
    assert opened(noise[:300], noise[300:], horizon=1).n_separate_test == 100


@pytest.mark.parametrize("is_unix", [False, True])
def test_series_on_one_clock_are_parted_at_one_moment(noise, is_unix):
    noise["time"] = 1_700_000_000 + 3600 * np.arange(400) if is_unix else noise.time
    spans = [(0, 400), (50, 280), (0, 200)]
    sites = pd.concat([noise[a:b].assign(site=f"s{b}") for a, b in spans])
    data = opened(sites, target="y", group="site", horizon=3)
    for split in [USUAL.rows(data, 0), *(FOLDED.rows(data, 0, fold=f) for f in folds_of(2))]:
        _, training, test = (sites.index[data.X[rows]] for rows in split)
        assert test.min() - training.max() == 3
    assert "groups" not in data.ties(split.supervised)


def test_what_grows_with_time_gives_nothing_away(rng):
    y = np.sin(np.arange(500) / 30) + rng.normal(0, 0.01, 500)
    table = pd.DataFrame({"people": rng.random(500).cumsum(), "y": y})
    assert not read(table).doubts
    for leak in (
        table.assign(people=2 * y),
        table.assign(y=(up := y + table.people), people=2 * up),
    ):
        assert "gives away" in str(read(leak).doubts)


def test_a_dated_table_that_is_sorted_by_class_asks_what_it_is(noise, tmp_path):
    table = noise[:150].assign(y=np.repeat(list("abc"), 50))
    with pytest.raises(InputError, match="--shuffle"):
        opened(table)
    assert opened(table, shuffle=True).times is None
    table.to_csv(tmp_path / "sorted.csv", index=False)
    result = dbn(f"run {QUICK} --layers 4 --time time", tmp_path / "sorted.csv")
    assert "chance is 33.33%" in prose(result.stdout)
    assert "The latest rows test, and --shuffle" in prose(result.stderr)


def test_a_column_of_patients_asks_for_group():
    for options in ({"drop": "patient_id"}, {}):
        assert "--group patient_id" in said(CASES / "patients.csv", **options)
    assert "--group" not in said(CASES / "patients.csv", group="patient_id")
    table = pd.read_csv(CASES / "patients.csv")
    table["patient_id"] = table.patient_id.sample(frac=1, random_state=0).to_numpy()
    assert not read(table, drop="patient_id").doubts


def test_the_penalty_is_chosen_on_other_groups():
    (run,) = runs_of("run --group unit --layers 64", CASES / "groups-no-signal.csv")
    assert run["r2"] > -0.35


@pytest.mark.parametrize("command", ["run", "fit --out {}/m.dbn", "fit --l2 1,2 --out {}/m.dbn"])
def test_every_fit_is_told_the_order(command, tmp_path, monkeypatch):
    fit, seen = DBNRegressor.fit, []

    def spy(model, X, y, **ties):
        seen.append((y, ties["times"]))
        return fit(model, X, y, **ties)

    monkeypatch.setattr(DBNRegressor, "fit", spy)
    assert dbn(f"{command.format(tmp_path)} {QUICK} --layers 4", WALKS).exit_code == 0
    levels = pd.read_csv(WALKS).level.to_numpy()
    for y, times in seen:
        np.testing.assert_array_equal(y[np.argsort(times)], levels[: len(y)])
    assert seen and (command == "run" or load(tmp_path / "m.dbn").target == "level")
