"""Does pretraining help? Paired differences over seeds, with Holm's correction over a table."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from scipy.special import stdtr, stdtrit

from .metrics import METRICS
from .runs import Record

_LEVEL = 0.05

Cell = tuple[str, str, float]  # row, layers, α
Key = TypeVar("Key")


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Gain:
    """As the metric is shown, and positive if pretraining is better. One seed gives a mean."""

    mean: float
    low: float | None = None
    high: float | None = None
    verdict: str | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def row_of(record: Record) -> str:
    """The split code, and the number of pretrained layers where that is not the code's own."""
    split, n_pretrained = record["split"], record.get("pretrain_layers")
    if n_pretrained is None or not {"U", "L"} & set(split):
        return split
    implied = 1 if "L" in split else record["layers"].count("-") + 1
    return split if n_pretrained == implied else f"{split}, {n_pretrained} pretrained"


def cell_of(record: Record) -> Cell:
    return row_of(record), record["layers"], record["alpha"]


def twins(records: Sequence[Record]) -> dict[Cell, list[tuple[Record, Record]]]:
    """Each pretrained run with its twin, which has the same network, seed, S and T.

    The twin is the run that has the same U rows and pretrains no layer, since then nothing else
    differs. Failing that, it is the code without U or L.
    """

    def key(record: Record, n_unsupervised: object) -> tuple[object, ...]:
        names = ["layers", "alpha", "seed", "n_supervised", "n_test"]
        return (*(record[name] for name in names), n_unsupervised)

    plain = {
        key(record, record.get("n_unsupervised")): record
        for record in records
        if record.get("pretrain_layers") == 0
    }
    pairs = defaultdict(list)
    for record in (record for record in records if record.get("pretrain_layers")):
        twin = plain.get(key(record, record.get("n_unsupervised")))
        # Dropping U would credit pretraining with what self-training gains from those rows.
        if twin := twin or (None if record.get("self_training") else plain.get(key(record, 0))):
            pairs[cell_of(record)].append((record, twin))
    return pairs


def paired_differences(
    records: Sequence[Record], metric: str = "accuracy"
) -> dict[Cell, dict[int, float]]:
    """For each pretrained cell that has twins, each seed's gain.

    A cell with a failed or missing run on either side is left out whole.
    """
    factor = METRICS[metric].factor * (-1 if METRICS[metric].is_error else 1)
    return {
        cell: {a["seed"]: factor * (a[metric] - b[metric]) for a, b in runs}
        for cell, runs in twins(records).items()
        if all(run.get(metric) is not None for pair in runs for run in pair)
    }


def t_interval(values: Sequence[float], resolution: float = 0) -> Estimate:
    """The mean of two or more values. `resolution` is the smallest step that they can take."""
    mean, n = statistics.mean(values), len(values)
    deviation = statistics.stdev(values)
    if deviation < resolution * 1e-9:
        # Equal counts of test rows are a coincidence, not certainty.
        deviation = resolution
    error = deviation / math.sqrt(n)
    margin = float(stdtrit(n - 1, 1 - _LEVEL / 2)) * error
    return Estimate(mean, mean - margin, mean + margin, 2 * float(stdtr(n - 1, -abs(mean) / error)))


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which are significant: the smallest against level/m, the next against level/(m-1), …"""
    significant = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > _LEVEL / (len(p_values) - rank):
            break
        significant[index] = True
    return significant


def gains(records: Sequence[Record], metric: str = "accuracy") -> dict[Cell, Gain]:
    one_row = {cell_of(record): METRICS[metric].factor / record["n_test"] for record in records}
    differences = {
        cell: [*by_seed.values()] for cell, by_seed in paired_differences(records, metric).items()
    }
    return judged(differences, one_row)


def judged(
    differences: Mapping[Key, Sequence[float]], one_row: Mapping[Key, float]
) -> dict[Key, Gain]:
    """From each cell's differences by seed, and what one test row is worth there."""
    result = {cell: Gain(statistics.mean(values)) for cell, values in differences.items()}
    estimates = {
        cell: t_interval(values, one_row[cell])
        for cell, values in differences.items()
        if len(values) > 1
    }
    significant = holm([estimate.p_value for estimate in estimates.values()])
    for (cell, (mean, low, high, _)), is_clear in zip(estimates.items(), significant, strict=True):
        result[cell] = Gain(
            mean, low, high, ("helps" if mean > 0 else "hurts") if is_clear else "unclear"
        )
    return result
