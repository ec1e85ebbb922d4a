"""Verdicts as plain sentences, for the opening of a report."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from dbn.study.metrics import Metric

from .summaries import grouped
from .verdicts import Gain

_OF_A_CHANGE = {"helps": "helps", "hurts": "hurts", "unclear": "makes no clear difference"}
_OF_A_RIVAL = {"helps": "beats {}", "hurts": "loses to {}"}
_OF_A_RIVAL |= {"unclear": "does not clearly differ from {}"}


def finding(subject: str, gains: Collection[Gain], metric: Metric, rival: str = "") -> str:
    """`subject` is a change, such as "Pretraining", or a model that has a `rival`."""
    signed, unit = partial(metric.text, sign="+z"), " points" * (metric.factor == 100)
    change = f"the {'fall' if metric.is_error else 'gain'} in {metric.name}"
    verbs, (first, *others) = _OF_A_RIVAL if rival else _OF_A_CHANGE, gains
    if first.has_too_few:
        size = _span([gain.mean for gain in gains], signed)
        return (
            f"{subject}{f' against {rival}' * bool(rival)} gets no verdict, since the "
            f"{'folds' if first.is_by_folds else 'seeds'} are too few: {change} is {size}{unit}."
        )
    if not others:
        return (
            f"{subject} {verbs[str(first.verdict)].format(rival)}: {change} is "
            f"{signed(first.mean)}{unit}, with a 95% interval from {signed(first.low or 0)} to "
            f"{signed(first.high or 0)}."
        )
    by_verdict, clauses = grouped(gains, lambda gain: gain.verdict), list[str]()
    for verdict in (verdict for verdict in verbs if verdict in by_verdict):
        sizes = [abs(gain.mean) for gain in by_verdict[verdict]]
        where = str(len(sizes)) if clauses else _share(len(sizes), len(gains), verdict)
        by = f" (by {_span(sizes, metric.text)}{unit} in {metric.name})" * (verdict != "unclear")
        clauses.append(f"{verbs[verdict].format('it' if clauses else rival)} in {where}{by}")
    return f"{subject} {_listing(clauses)}."


def _listing(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _share(n_cells: int, n_all: int, verdict: str) -> str:
    if n_cells < n_all:
        return f"{n_cells} of {n_all} cells"
    if verdict == "unclear":
        return "either cell" if n_all == 2 else f"any of the {n_all} cells"
    return "both cells" if n_all == 2 else f"all {n_all} cells"


def _span(values: Sequence[float], text: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(text(end(values)) for end in (min, max)))
