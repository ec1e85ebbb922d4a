"""Windows against plain loops, and what becomes of irregular times."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from dbn import Windows, load
from dbn.data.columns.times import read_times
from dbn.data.opening import open_data
from dbn.errors import DataWarning, InputError
from dbn.holding_out import Ties, hold_out
from dbn.stack.windows import log_for
from dbn.study.planning.folds import folds_of
from dbn.study.planning.splits import SplitCode

USUAL = SplitCode.parse("S75-U75-T25")


def steps_of(windows, table, name="x"):
    """Each row's window of that column, in its own units."""
    features = windows.transform(table)[:, np.array(windows.owners_) == name]
    (fill,) = (column.fill for column in windows.encoding_.columns if column.name == name)
    return features[:, -windows.window :] + features[:, :1] + fill


@pytest.fixture
def fleet(rng):
    """Three series, whose rows are mixed."""
    table = pd.DataFrame({"unit": np.repeat(list("abc"), [60, 50, 40])})
    table["t"] = table.groupby("unit").cumcount()
    table[["x", "y"]] = rng.normal(size=(150, 2))
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("horizon", [None, 1, 3])
def test_windows_are_those_of_a_plain_loop(fleet, horizon):
    fleet = fleet.drop(fleet.index[fleet.t % 11 == 5]).reset_index(drop=True)
    fleet.loc[fleet.t % 13 == 7, "x"] = np.nan
    windows = Windows(4, horizon=horizon, time="t", group="unit").fit(fleet)
    for row, found in zip(fleet.itertuples(), steps_of(windows, fleet), strict=True):
        own = fleet[fleet.unit == row.unit].set_index("t").x.dropna().sort_index()
        if (end := row.t - (horizon or 0)) >= 0:
            wanted = [own.loc[: max(0, step)].iloc[-1] for step in range(end - 3, end + 1)]
            np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_no_feature_of_a_forecast_knows_what_lies_beyond_its_window(fleet):
    fleet["kind"] = np.where(fleet.x > 0, "up", "down")
    windows = Windows(5, horizon=3, time="t", group="unit").fit(fleet)
    for last in (-1, 0, 20):
        other = fleet.copy()
        other.loc[fleet.t > last, ["x", "y", "kind"]] = 9.0, -9.0, "up"
        is_same = (windows.transform(fleet) == windows.transform(other)).all(axis=1)
        np.testing.assert_array_equal(is_same, fleet.t <= last + 3)


def test_the_spectrum_is_a_periodogram(rng):
    x = np.sin(2 * np.pi * np.arange(64) * 8 / 32) + 0.3 * rng.normal(size=64)
    found = Windows(32, spectrum=True).fit_transform(x[:, None])[-1, 1:]
    _, power = signal.periodogram(x[32:], window=np.hanning(34)[1:-1], scaling="spectrum")
    assert found.argmax() == 8
    np.testing.assert_allclose(np.exp(found[1:-1]), np.sqrt(power[1:-1] / 2), atol=1e-3)


def test_only_slow_drifts_under_noise_are_summarised(rng):
    noise, drift = rng.normal(size=(2, 2000)), np.linspace(0, 8, 2000)
    wear = pd.DataFrame({"a": drift + noise[0], "b": noise[1] - drift, "idle": noise[1][::-1]})
    views = Windows(30).fit(wear).recipe_.views
    assert views == {"a": ["mean", "slope", "last"], "b": views["a"], "idle": ["last"]}
    for table in (noise.T, noise.cumsum(axis=1).T, np.sin(100 * drift)[:, None] + noise.T):
        assert not Windows(30).fit(table).recipe_.summarised
    assert not Windows(30, summary=False).fit(wear).recipe_.summarised
    assert Windows(30, summary=True).fit(noise.T).recipe_.summarised == ["x0", "x1"]


@pytest.mark.parametrize("pace", ["15min", "h", "D", "B", "W", "MS", "ME", "QS", "YS"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_steps_follow_the_calendar(pace, zone, rng):
    times = pd.date_range("2024-03-01", periods=90, freq=pace, tz=zone)
    windows = Windows(3).fit(series := pd.Series(rng.normal(size=24), times[:24], name="x"))
    log, clock = log_for(windows, series.drop(times[9])), windows.recipe_.clock
    assert log.steps.tolist() == [*range(9), *range(10, 24)]
    later = clock.cells(clock.after(log.times[[-1] * 66], np.arange(1, 67)))
    assert later.tolist() == times[24:].tolist()


def test_with_uneven_times_each_row_is_a_step(rng):
    table = pd.DataFrame({"time": rng.exponential(size=50).cumsum(), "x": rng.normal(size=50)})
    windows = Windows(2).fit(table)
    np.testing.assert_allclose(steps_of(windows, table)[1:, 0], table.x[:-1], atol=1e-6)
    pace = np.expm1(windows.transform(table)[1:, -1]) * windows.recipe_.clock.step
    np.testing.assert_allclose(pace, np.diff(table.time), rtol=1e-5)


def test_of_a_repeated_time_the_last_row_counts():
    table = pd.DataFrame({"t": [0, 1, 1, 2, 3], "x": [1.0, 2, 3, 4, 5]})
    windows = Windows(2, time="t").fit(table)
    assert steps_of(windows, table)[1:].tolist() == [[1, 3], [1, 3], [3, 4], [4, 5]]
    assert windows.training_rows(pd.concat([table[2:]] * 2)).tolist() == [4, 5]


def test_new_rows_must_keep_the_pace():
    series = pd.Series(np.arange(99.0), pd.date_range("2024", periods=99, freq="h"), name="x")
    with pytest.raises(InputError, match=r"6 hours apart.*training 1 hour"):
        Windows(3).fit(series).transform(series[::6])
    with pytest.raises(InputError, match=r"1 hour apart.*training 6 hours"):
        Windows(3).fit(series[::6]).transform(series)


def test_it_works_in_a_pipeline_and_from_a_file(fleet, tmp_path):
    y = fleet.sort_values("t").groupby("unit").x.shift(2).reindex(fleet.index).fillna(0)
    model = make_pipeline(Windows(4, time="t", group="unit"), Ridge(0.01)).fit(fleet, y)
    assert model.score(fleet, y) > 0.9
    model[0].save(tmp_path / "windows.dbn")
    found = load(tmp_path / "windows.dbn").set_output(transform="pandas").transform(fleet)
    np.testing.assert_array_equal(found, model[0].transform(fleet))


@parametrize_with_checks(
    [Windows(3)],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
        "a row's features are those of the rows before it",
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def opened(table, test=None, **options):
    return open_data(table, test, None, {"time": "t", "group": "unit", "window": 4} | options)


def test_groups_are_tested_whole_and_the_target_is_no_feature(fleet):
    data = opened(fleet)
    training, _, test = (fleet.iloc[data.X[rows]] for rows in USUAL.rows(data, 0))
    assert not set(training.unit) & set(test.unit) and len(test) + 3 in (40, 50, 60)
    assert "y" not in data.feature_groups(np.arange(len(data.y)))


def test_a_forecast_is_tested_on_each_groups_future_and_trains_on_what_it_may_know(fleet):
    data = opened(fleet, horizon=5)
    folded = SplitCode.parse("S100-U100", has_folds=True)
    for split in [USUAL.rows(data, 0), *(folded.rows(data, 0, fold=f) for f in folds_of(2))]:
        _, training, test = (fleet.iloc[data.X[rows]].groupby("unit").t for rows in split)
        assert (test.min() - training.max()).tolist() == [5, 5, 5]
    past = fleet.set_index(["unit", "t"]).y
    wanted = [past[row.unit, row.t - 5] for row in fleet.iloc[data.X].itertuples()]
    np.testing.assert_array_equal(data.persistence(np.arange(len(data.y))), wanted)


def test_a_stride_and_a_short_group(fleet):
    data = opened(fleet[(fleet.unit != "c") | (fleet.t < 2)], stride=20)
    assert sorted(data.log.times[data.X]) == [1, 3, 3, 23, 23, 43, 43]


def test_a_test_file_goes_on_with_the_series_that_it_follows(fleet):
    data = opened(fleet[fleet.t < 30], fleet[fleet.t >= 30], horizon=2)
    assert data.n_separate_test == 60
    with pytest.raises(InputError, match="shares groups"):
        opened(fleet[fleet.t < 30], fleet[fleet.t >= 30])
    with pytest.warns(DataWarning, match="start anew"):
        data = opened(fleet, fleet.assign(x=fleet.x + 1))
    assert data.n_separate_test == 150 - 3 * 3


def test_too_many_windows_are_thinned_but_labels_are_kept(fleet, monkeypatch):
    monkeypatch.setattr("dbn.data.series.examples._MOST_VALUES", 2**14)
    fleet.loc[fleet.t % 10 != 9, "y"] = np.nan
    data = opened(fleet)
    assert len(data.y) == 15 and 50 < len(data.X) < 64
    assert len(opened(fleet, stride=1).X) == 141


def test_with_one_recording_of_each_class_a_fit_chooses_on_the_end_of_each(fleet):
    data = opened(fleet.assign(y=fleet.unit))
    ties = Ties.of(n := len(data.y), **data.ties(np.arange(n)))
    parts = hold_out(n, 0.2, 0, classes=data.y, ties=ties)
    training, held = (fleet.iloc[data.X[rows]].groupby("unit").t for rows in parts)
    assert (held.min() - training.max()).tolist() == [1, 1, 1]
    _, held = hold_out(n, 0.2, 0, classes=data.y, ties=ties._replace(times=None))
    assert set(data.y[held]) == {0, 1, 2}


def test_a_long_column_of_times_is_read_like_a_short_one():
    texts = pd.Series(pd.date_range("2024-02-28", periods=1500, freq="97500ms").astype(str))
    parts = [read_times(part).seconds for part in (texts[:800], texts[800:])]
    np.testing.assert_array_equal(read_times(texts).seconds, np.concatenate(parts))
    with pytest.raises(InputError, match="Row 7 has"):
        read_times(texts.mask(texts.index == 7, "2024-02-30 00:00:00"))
