"""What every kind of table does with a cell's runs."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from .metrics import METRICS
from .runs import Record
from .verdicts import Gain

Runs = Sequence[Record]
Key = TypeVar("Key")


def grouped(records: Iterable[Record], key: Callable[[Record], Key]) -> dict[Key, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)


def shown_scores(runs: Runs, metric: str = "accuracy") -> list[float]:
    """Nothing if a run failed or is missing: the survivors alone would flatter the cell."""
    if any(run.get(metric) is None for run in runs):
        return []
    return [METRICS[metric].factor * run[metric] for run in runs]


def summarise(runs: Runs, metric: str) -> str:
    if n_failed := sum("error" in run for run in runs):
        return f"failed ({n_failed} of {len(runs)})"
    if not (values := shown_scores(runs, metric)):
        return f"unfinished ({sum(metric in run for run in runs)} of {len(runs)} done)"
    style = METRICS[metric].number_format
    spread = f" ± {statistics.stdev(values):{style}}" if len(values) > 1 else ""
    return f"{statistics.mean(values):{style}}{spread}"


def describe_spread(runs: Runs) -> str:
    n_seeds = len({run["seed"] for run in runs})
    return f"mean ± standard deviation of {n_seeds} seeds" if n_seeds > 1 else "one seed"


def describe_gain(gain: Gain | None, metric: str = "accuracy") -> str:
    if gain is None:
        return ""
    style = "+" + METRICS[metric].number_format
    interval = f" [{gain.low:{style}}, {gain.high:{style}}] {gain.verdict}" if gain.verdict else ""
    return f"{gain.mean:{style}}{interval}"


def gain_note(found: Iterable[Gain]) -> str:
    if not any(gain.verdict for gain in found):
        return "One repeat gives no verdict. Use --repeats 5."
    return (
        "Brackets are 95% intervals, paired by seed. Verdicts are Holm-corrected over this "
        "table, and speak of this data set only."
    )


def gain_keys(gain: Gain | None, factor: float) -> Record:
    """For JSON, where scores run from 0 to 1."""
    if gain is None:
        return {}
    keys: Record = {"gain": gain.mean / factor, "verdict": gain.verdict}
    if gain.low is not None and gain.high is not None:
        keys["gain_interval"] = [gain.low / factor, gain.high / factor]
    return keys


def gain_columns(gain: Gain | None) -> Record:
    values = vars(gain).values() if gain else [None] * 4
    return dict(zip(("gain", "gain_low", "gain_high", "verdict"), values, strict=True))
