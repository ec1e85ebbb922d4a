"""Settings that were given, but that none of a study's runs has a use for."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from dbn.config.settings import SETTINGS, Phase
from dbn.study.execution.study import warn_of_no_effect
from dbn.study.run import Run
from dbn.study.tracks.dbn.runs import DBNRun


class _Use(NamedTuple):
    names: Sequence[str]
    is_in: Callable[[DBNRun], object]
    lack: str  # why there is none, and the remedy


# The type of the hidden units also shapes a network that is not pretrained.
_OF_PRETRAINING = [
    name for name, s in SETTINGS.items() if s.phase is Phase.PRETRAINING and name != "hidden_units"
]
_USES = [
    _Use(
        [*_OF_PRETRAINING, "temperature", "top_epochs", "centred_output"],
        lambda run: run.n_pretrained,
        "no run pretrains. That takes a code with U or L, and --pretrain-layers above 0",
    ),
    _Use(
        ["top_epochs", "centred_output"],
        lambda run: run.n_pretrained == len(run.layers),
        "no run pretrains every layer",
    ),
    _Use(["mirrored"], lambda run: run.n_pretrained > 1, "no run pretrains a second layer"),
    _Use(["n_updates"], lambda run: run.settings.cd_epochs == "auto", "--cd-epochs is not auto"),
    _Use(
        ["validation_fraction", "n_iter_no_change"],
        lambda run: run.settings.early_stopping,
        "no run has --early-stopping",
    ),
    _Use(
        ["spread"],
        lambda run: run.settings.scale and run.settings.visible_units in ("gaussian", "auto"),
        "no run scales its features for Gaussian units",
    ),
]


def warn_of_idle_settings(given: Iterable[str], runs: Iterable[Run]) -> None:
    """Those that contradict another setting have been refused by `refuse_idle`."""
    unexplained, networks = list(given), [run for run in runs if isinstance(run, DBNRun)]
    for use in _USES:
        idle = [name for name in unexplained if name in use.names]
        if idle and not any(map(use.is_in, networks)):
            warn_of_no_effect([SETTINGS[name].flag for name in idle], use.lack)
            unexplained = [name for name in unexplained if name not in idle]
