"""One table of how the defaults do beyond clean digits, and whether pretraining ever hurts.

    python -m benchmarks.quality.defaults FOLDER SERIES

FOLDER keeps the runs, and shares them with `accuracy`. SERIES has C-MAPSS FD001
as engines-train.csv.gz and engines-test.csv.gz.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from benchmarks.quality import accuracy, real_tables
from benchmarks.r_tables import REPORTED
from dbn import DBNRegressor
from dbn.study.report.rendering import Table

SENSORS = [f"sensor{n}" for n in (2, 3, 4, 7, 8, 9, 11, 12, 13, 14, 15, 17, 20, 21)]
CYCLES = 30


def windows(path: Path) -> tuple[np.ndarray, pd.DataFrame]:
    """Cut by hand, so that only the learner is measured; and the row at which each ends."""
    log = pd.read_csv(path)
    ends = np.flatnonzero(log.groupby("unit").cumcount() >= CYCLES - 1)
    cells = log[SENSORS].to_numpy()[ends[:, None] - np.arange(CYCLES)]
    return cells.reshape(len(ends), -1), log.iloc[ends]


def engines(depth: int | None, seed: int) -> float:
    """The RMSE at each test unit's last cycle."""
    (X, rows), (X_test, tested) = (
        windows(Path(sys.argv[2], f"engines-{part}.csv.gz")) for part in ("train", "test")
    )
    model = DBNRegressor(pretrain_layers=depth, random_state=seed)
    model.fit(X, rows.life, groups=rows.unit)
    is_last = ~tested.unit.duplicated(keep="last").to_numpy()
    return root_mean_squared_error(tested.life[is_last], model.predict(X_test[is_last]))


def main() -> None:
    ratios, seconds = real_tables.compare(REPORTED)
    ours, full, few = (
        "{:.3f}, worst {:.2f}".format(*ratios.iloc[-2:, column]) for column in (0, -2, -1)
    )
    gains = [row[-1] for row in accuracy.deep().rows]
    gains.sort(key=lambda text: float(text.split()[0]))
    kept = real_tables.kept(engines)
    errors = [np.mean([kept(depth, seed) for seed in range(3)]) for depth in (None, 0)]
    rows = [
        ["14 tables: error over each one's best peer", f"{ours}, in {seconds['dbn']:.0f} s"],
        ["the same: with pretraining over without", full],
        ["the same with 150 labels", few],
        ["Penbased and Optdigits8 at S03, depths 1 to 6: gain", f"{gains[0]} to {gains[-1]}"],
        ["engines, windows of 30 × 14: RMSE", "{:.2f}; without pretraining {:.2f}".format(*errors)],
    ]
    rows += [[f"{data} at {labels}", score] for data, labels, score, *_ in accuracy.digits().rows]
    print(Table(["measure", "figure"], rows).render("markup"))


if __name__ == "__main__":
    main()
