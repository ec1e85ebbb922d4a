"""What every kind of table does with a cell's runs."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from dbn.study.metrics import METRICS, Metric, metric_of
from dbn.study.record import Runs
from dbn.study.run import Record

from .verdicts import Gain

Key = TypeVar("Key")
Item = TypeVar("Item")


def grouped(records: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)


def shown_scores(runs: Runs, metric: str = "accuracy") -> list[float]:
    """Nothing if a run failed or is missing: the survivors alone would flatter the cell."""
    if any(run.get(metric) is None for run in runs):
        return []
    return [metric_of(metric).factor * run[metric] for run in runs]


def best_of(cells: Mapping[Key, Runs], metric: str) -> list[Key]:
    """The cells with the best mean, as it is shown. The very best comes first."""
    text, sign = METRICS[metric].text, METRICS[metric].sign
    scores = {key: shown_scores(runs, metric) for key, runs in cells.items()}
    means = {key: sign * statistics.mean(values) for key, values in scores.items() if values}
    ranked = sorted(means, key=lambda key: -means[key])
    return [key for key in ranked if text(means[key]) == text(means[ranked[0]])]


def summarise(runs: Runs, metric: str) -> str:
    if n_failed := sum("error" in run for run in runs):
        return f"failed ({n_failed} of {len(runs)})"
    if not (values := shown_scores(runs, metric)):
        if all(metric in run for run in runs):
            return "undefined"
        return f"unfinished ({sum(metric in run for run in runs)} of {len(runs)} done)"
    return mean_and_deviation(values, METRICS[metric])


def mean_and_deviation(values: Sequence[float], metric: Metric) -> str:
    deviation = f" ± {metric.text(statistics.stdev(values))}" if len(values) > 1 else ""
    return metric.text(statistics.mean(values), "z") + deviation


def describe_repeats(runs: Runs) -> str:
    n_seeds = len({run["seed"] for run in runs})
    if n_folds := runs[0].get("folds"):
        folds = f"{n_folds} {'forward ' * ('order' in runs[0])}folds"
        return f"mean ± standard deviation of {folds}" + f" × {n_seeds} seeds" * (n_seeds > 1)
    return f"mean ± standard deviation of {n_seeds} seeds" if n_seeds > 1 else "one seed"


def describe_gain(gain: Gain | None, metric: str = "accuracy") -> str:
    if gain is None:
        return ""
    mean, low, high = (METRICS[metric].text(x or 0, "+z") for x in (gain.mean, gain.low, gain.high))
    return f"{mean} [{low}, {high}] {gain.verdict}" if gain.verdict else mean


def gain_note(found: Collection[Gain]) -> str:
    if not any(gain.verdict for gain in found):
        return "One repeat gives no verdict. Use --repeats 5."
    first, pairing = next(iter(found)), "paired by seed"
    if first.is_by_folds:
        pairing = "paired by fold and widened for the overlap of training sets (Nadeau & Bengio)"
    elif first.is_over_time:
        pairing += " and widened for how the gain varies along the test period"
    note = (
        f"Brackets are 95% intervals, {pairing}. Verdicts are Holm-corrected over this "
        "table, and speak of this data set only."
    )
    if first.has_too_few:
        things, flag = ("folds", "--folds 10") if first.is_by_folds else ("seeds", "--repeats 5")
        return f"{note} {first.n_pairs} {things} are too few for a verdict. Use {flag} or more."
    if any(gain.verdict == "unclear" and gain.excludes_zero for gain in found):
        note += " The correction leaves some intervals unclear that exclude 0."
        note += " Add --repeats." * (not first.is_over_time)
    return note


def gain_keys(gain: Gain | None, factor: float) -> Record:
    """For JSON, where scores run from 0 to 1."""
    if gain is None:
        return {}
    interval = [end / factor for end in (gain.low, gain.high) if end is not None]
    return {"gain": gain.mean / factor, "gain_interval": interval or None, "verdict": gain.verdict}


def score_columns(
    runs: Runs, metric: str, published: float | None = None, gain: Gain | None = None
) -> Record:
    """What ends every line of a CSV file. The numbers are written as the tables show them."""
    values = shown_scores(runs, metric)
    mean = statistics.mean(values) if values else None
    numbers = {
        "mean": mean,
        "std": statistics.stdev(values) if len(values) > 1 else None,
        "published": published,
        "difference": mean - published if mean is not None and published else None,
        "gain": gain.mean if gain else None,
        "gain_low": gain.low if gain else None,
        "gain_high": gain.high if gain else None,
    }
    text = metric_of(metric).text
    return {
        "repeats": len(runs),
        "failed": sum("error" in run for run in runs),
        "metric": metric,
        **{name: None if x is None else text(x) for name, x in numbers.items()},
        "verdict": gain and gain.verdict,
    }
