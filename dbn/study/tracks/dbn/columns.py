"""Which of a user's columns matter to the best DBN. `dbn.study.importance` measures it."""

import statistics
from typing import NamedTuple

from dbn.study.metrics import METRICS, REGRESSION_METRICS, Metric
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import describe_repeats, mean_and_deviation
from dbn.study.store import View

from .classes import examined

_MOST_NAMED, _MOST_SHOWN = 3, 15


class Importance(NamedTuple):
    rises: dict[str, list[float]]  # in each run, with the column that matters most first
    n_columns: int  # with those that `rises` leaves out
    metric: Metric
    whose: str
    repeats: str

    @property
    def title(self) -> str:
        return f"rise in {self.metric.name} when the column is shuffled"

    def table(self) -> Table:
        rows = [[name, mean_and_deviation(xs, self.metric)] for name, xs in self.rises.items()]
        notes = ["Columns that carry the same information share it, so each looks less important."]
        if self.n_columns > len(rows):
            notes.append(
                f"The first {len(rows)} of {self.n_columns} columns. --format json has all."
            )
        caption = f"Permutation importance{self.whose}, on test rows; {self.repeats}"
        return Table(["column", f"rise in {self.metric.name}"], rows, caption, notes)

    def sentences(self) -> list[str]:
        """A column is named if it has a tenth of the first one's rise, and one in every run."""
        least = statistics.mean(next(iter(self.rises.values()))) / 10
        names = [n for n, xs in self.rises.items() if min(xs) > 0 and statistics.mean(xs) >= least]
        listing = ", ".join(f"“{name}”" for name in names[:_MOST_NAMED])
        return [f"The DBN relies most on {listing}."] * bool(names)


def importance_of(view: View) -> Importance | None:
    runs, whose = examined(view, "importance")
    if not runs:
        return None
    # A column that one run's training rows gave no feature cannot matter there.
    names = dict.fromkeys(name for run in runs for name in run["importance"])
    rises = {name: [run["importance"].get(name, 0.0) for run in runs] for name in names}
    ranked = dict(sorted(rises.items(), key=lambda item: -sum(item[1]))[:_MOST_SHOWN])
    metric = METRICS["rmse" if view.metric in REGRESSION_METRICS else "log_loss"]
    return Importance(ranked, len(rises), metric, whose, describe_repeats(runs))
