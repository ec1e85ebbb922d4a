"""Verdicts as plain sentences, for the opening of a report."""

from collections.abc import Collection, Sequence

from dbn.study.metrics import Metric

from .summaries import grouped
from .verdicts import Gain

_VERBS = {"helps": "helps", "hurts": "hurts", "unclear": "makes no clear difference"}


def finding(subject: str, gains: Collection[Gain], metric: Metric) -> str:
    """`subject` is the change, such as "Pretraining". It has a gain in each of a table's cells."""
    style, unit = metric.number_format, " points" * (metric.factor == 100)
    change = f"the {'fall' if metric.is_error else 'gain'} in {metric.name}"
    first, *others = gains
    if any(gain.has_too_few for gain in gains):
        size = _span([gain.mean for gain in gains], f"+z{style}")
        return f"{subject} has too few runs for a verdict: {change} is {size}{unit}."
    if not others:
        return (
            f"{subject} {_VERBS[str(first.verdict)]}: {change} is {first.mean:+z{style}}{unit}, "
            f"with a 95% interval from {first.low:+z{style}} to {first.high:+z{style}}."
        )
    by_verdict, clauses = grouped(gains, lambda gain: gain.verdict), list[str]()
    for verdict in (verdict for verdict in _VERBS if verdict in by_verdict):
        count = str(n := len(by_verdict[verdict]))
        if n == len(gains):
            count = f"{'any of the' if verdict == 'unclear' else 'all'} {n} cells"
        elif not clauses:
            count += f" of {len(gains)} cells"
        size = _span([abs(gain.mean) for gain in by_verdict[verdict]], style)
        by = f" (by {size}{unit} in {metric.name})" * (verdict != "unclear")
        clauses.append(f"{_VERBS[verdict]} in {count}{by}")
    *earlier, last = clauses
    return f"{subject} {', '.join(earlier)}{' and ' * bool(earlier)}{last}."


def _span(values: Sequence[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(end(values), style) for end in (min, max)))
