"""A log runs forward, however its times are written, or else the command says why not."""

import io

import numpy as np
import pandas as pd
import pytest
from commands import QUICK, dbn

from dbn import Windows
from dbn.data.opening import open_data
from dbn.errors import InputError

MONTHS = pd.date_range("1957-07", periods=44, freq="MS")
HOURS = pd.date_range("2024-01-01 05:00", periods=44, freq="h")
DAYS_AND_CLOCK = {"Date": HOURS.strftime("%Y-%m-%d"), "Time": HOURS.strftime("%H:%M:%S")}


def opened(table, **options):
    return open_data(table, None, None, {"horizon": 1, "window": 3} | options)


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (DAYS_AND_CLOCK, ""),
        (DAYS_AND_CLOCK, "--time Date,Time"),
        ({"timestamp": 1_704_067_200 + 600 * np.arange(44)}, ""),
        ({"year": np.arange(1900, 1944)}, ""),
        *(
            ({"Month": MONTHS.strftime(form)}, "")
            for form in ("%b %Y", "%B %Y", "%m/%Y", "%Y%m", "%d/%m/%Y", "%m/%d/%Y")
        ),
    ],
)
def test_a_file_with_its_newest_rows_first_is_forecast_forward(times, options, tmp_path):
    table = pd.DataFrame({**times, "y": np.arange(44.0)})
    table[41::-1].to_csv(log := tmp_path / "log.csv", index=False)
    line = f"fit {options} --window 3 --horizon 2 --layers 4 {QUICK} --out"
    model = tmp_path / "m.dbn"
    assert dbn(line, model, log).exit_code == 0
    future = pd.read_csv(io.StringIO(dbn("predict", model, log).stdout), dtype=str)[42:]
    assert (
        future[[*times]].to_numpy().tolist() == table[[*times]][42:].astype(str).to_numpy().tolist()
    )
    np.testing.assert_allclose(future.prediction.astype(float), [42, 43], atol=0.5)


def test_a_falling_time_that_cannot_order_the_rows_is_refused(rng):
    table = pd.DataFrame({"Year": MONTHS.year, "Month": MONTHS.month, "y": rng.normal(size=44)})
    with pytest.raises(InputError, match="'Year' falls"):
        opened(table[::-1])
    with pytest.raises(InputError, match="'Year' falls"):
        Windows(3).fit(table).transform(table[::-1])
    assert not opened(table.assign(time_to_failure=np.arange(44)[::-1])).recipe.clock.column


def test_dates_that_are_even_either_way_stay_open(rng):
    table = pd.DataFrame({"at": MONTHS[6:18].strftime("%d/%m/%Y"), "y": rng.normal(size=12)})
    with pytest.raises(InputError, match="day or the month"):
        opened(table)


@pytest.mark.parametrize("typo", ["2042-03-01", "1970-01-01", "2025-06-01"])
def test_a_stray_time_is_named(typo, rng):
    table = pd.DataFrame({"at": pd.date_range("2023", periods=730), "y": rng.normal(size=730)})
    opened(table.drop(range(400, 720)))  # an outage is none
    table.loc[517, "at"] = pd.Timestamp(typo)
    with pytest.raises(InputError, match=f"Row 518 has a 'at' far from .*{typo}"):
        opened(table)
