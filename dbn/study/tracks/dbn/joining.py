"""Making one table of a folder's grids that differ only in settings."""

from collections.abc import Hashable, Sequence
from math import prod

from dbn.study.record import RunRecord
from dbn.study.report.departures import OF_THE_ROWS
from dbn.study.report.summaries import grouped
from dbn.study.store import View

from .axes import axes_of, dbn_runs, row_of, variant_of


def joined(views: Sequence[View]) -> list[View]:
    """Grids are joined as far as that leaves no cell empty. One may so appear in two tables."""
    groups: dict[Hashable, list[View]] = {}
    for number, view in enumerate(views):
        groups.setdefault(number if view.paper_table else _frame_of(view), []).append(view)
    return [view for group in groups.values() for view in _largest_unions(group)]


def _frame_of(view: View) -> Hashable:
    """All but the settings."""
    names = ("dataset", "data_hash", "target", "device", "method_revision", "folds", *OF_THE_ROWS)
    first = dbn_runs(view.records)[0]
    rows = frozenset((row_of(run), run["seed"]) for run in dbn_runs(view.records))
    return repr([first.get(name) for name in names]), view.metric, rows


def _largest_unions(views: list[View]) -> list[View]:
    if _is_full(whole := _union(views)):
        return [whole]
    result, shown = [], set()
    for number, view in enumerate(views):
        if number not in shown:
            members = {number}
            for other in range(len(views)):
                if _is_full(_union([views[index] for index in sorted({*members, other})])):
                    members.add(other)
            result.append(
                _union([views[index] for index in sorted(members)]) if members - {number} else view
            )
            shown |= members
    return result


def _union(views: list[View]) -> View:
    records: dict[str, RunRecord] = {run["id"]: run for view in views for run in view.records}
    ordered = sorted(records.values(), key=lambda run: not run.is_dbn)
    lines = dict.fromkeys(line for view in views for line in view.commands)
    # Some of the commands would not reproduce the table.
    commands = tuple(lines) if all(view.commands for view in views) else ()
    compare = any(view.compare for view in views)
    return views[0]._replace(records=ordered, compare=compare, commands=commands)


def _is_full(view: View) -> bool:
    """Every combination of the axes' values is there, once."""
    runs, axes = dbn_runs(view.records), axes_of(view.records)
    places = grouped(runs, lambda run: (row_of(run), run.trial, variant_of(run)))
    n_combinations = prod(len({run.settings[key] for run in runs}) for key in axes)
    return len(places) == len(runs) and len({*map(variant_of, runs)}) == n_combinations
