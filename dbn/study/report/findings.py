"""Verdicts as plain sentences, for the opening of a report."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from dbn.study.metrics import Metric

from .summaries import grouped
from .verdicts import Gain

_OF_A_CHANGE, _OF_A_RIVAL = ("helps", "hurts"), ("beats {}", "loses to {}")


def finding(subject: str, gains: Collection[Gain], metric: Metric, rival: str = "") -> str:
    """`subject` is a change, such as "Pretraining", or a model that has a `rival`.

    An unclear verdict comes with the gains that the test cannot rule out, so that a test of little
    power is not read as "no difference".
    """
    signed, unit = partial(metric.text, sign="+z"), " points" * (metric.factor == 100)
    change = f"{'fall' if metric.is_error else 'gain'} in {metric.name}"
    verbs = dict(zip(_OF_A_CHANGE, _OF_A_RIVAL if rival else _OF_A_CHANGE, strict=True))
    (first, *others), by_verdict = gains, grouped(gains, lambda gain: gain.verdict)
    trials, both = (
        "folds" if first.is_by_folds else "seeds",
        subject + f" against {rival}" * bool(rival),
    )

    def means(some: Collection[Gain]) -> str:
        return f"the {change} is {_span([gain.mean for gain in some], signed)}{unit}"

    def interval(some: Collection[Gain]) -> str:
        return _span([end or 0 for gain in some for end in (gain.low, gain.high)], signed)

    if first.has_too_few:
        return f"{both} gets no verdict, since the {trials} are too few: {means(gains)}."
    unclear = by_verdict.get("unclear", [])
    doubt = f"{first.n_pairs} {trials} cannot rule out anything from {interval(unclear or gains)}"
    if len(unclear) == len(gains):
        return f"{both} is undecided: {means(gains)}, and {doubt}."
    if not others:
        verb = verbs[str(first.verdict)].format(rival)
        return f"{subject} {verb}: {means(gains)}, with a 95% interval from {interval(gains)}."
    clauses: list[str] = []
    for verdict in (verdict for verdict in verbs if verdict in by_verdict):
        sizes = [abs(gain.mean) for gain in by_verdict[verdict]]
        clauses.append(
            f"{verbs[verdict].format('it' if clauses else rival)} in "
            f"{len(sizes) if clauses else _share(len(sizes), len(gains))} "
            f"(by {_span(sizes, metric.text)}{unit} in {metric.name})"
        )
    rest = "The other cell is" if len(unclear) == 1 else f"The other {len(unclear)} are"
    return f"{subject} {' and '.join(clauses)}." + f" {rest} undecided: {doubt}." * bool(unclear)


def _share(n_cells: int, n_all: int) -> str:
    if n_cells < n_all:
        return f"{n_cells} of {n_all} cells"
    return "both cells" if n_all == 2 else f"all {n_all} cells"


def _span(values: Sequence[float], text: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(text(end(values)) for end in (min, max)))
