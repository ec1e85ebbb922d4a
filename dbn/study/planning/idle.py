"""Settings that were given, but that no network has a use for.

Those that contradict another setting have already been refused, by `refuse_idle`.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from dbn.config.recipes import passed_over, resolve
from dbn.config.settings import SETTINGS, Phase, Settings
from dbn.errors import SettingWarning
from dbn.study.execution.study import warn_of_no_effect
from dbn.study.planning.grid import Grid
from dbn.study.run import Run
from dbn.study.tracks.dbn.runs import DBNRun


class _Network(NamedTuple):
    settings: Settings
    n_layers: int
    n_pretrained: int
    visible_units: str  # which may still be "auto"
    n_convolutions: int


class _Use(NamedTuple):
    names: Sequence[str]
    is_in: Callable[[_Network], object]
    lack: str  # why there is none


# The type of the hidden units also shapes a network that is not pretrained.
_OF_PRETRAINING = [
    name for name, s in SETTINGS.items() if s.phase is Phase.PRETRAINING and name != "hidden_units"
]
_OF_DENSE_PRETRAINING = ["temperature", "top_epochs", "centred_output", "sparse_initialisation"]
_OF_DENSE_PRETRAINING += ["mirrored", "sampled_inputs", "tempering", "n_updates"]
_USES = [
    _Use(
        [*_OF_PRETRAINING, "temperature", "top_epochs", "centred_output"],
        lambda net: net.n_pretrained,
        "nothing is pretrained. That takes --pretrain-layers above 0, and U or L in a split code",
    ),
    _Use(
        ["visible_units", "binarise", "scale", "spread"],
        lambda net: not net.n_convolutions,
        "convolutions scale their own input, and have Gaussian units",
    ),
    _Use(
        [
            *_OF_DENSE_PRETRAINING,
            "hidden_units",
            "dropout",
            "anchored",
            "radius",
            "csm",
            "relevance",
        ],
        lambda net: net.n_layers > net.n_convolutions,
        "there is no dense hidden layer",
    ),
    _Use(
        ["top_epochs", "centred_output"],
        lambda net: net.n_pretrained == net.n_layers,
        "not every layer is pretrained",
    ),
    _Use(
        ["mirrored", "sampled_inputs"],
        lambda net: net.n_pretrained > 1,
        "no second layer is pretrained",
    ),
    _Use(["n_updates"], lambda net: net.settings.cd_epochs == "auto", "--cd-epochs is not auto"),
    _Use(
        ["learning_rate", "learning_rate_decay", "momentum", "weight_decay", "cd_steps", "noise"],
        lambda net: net.settings.cd_epochs,
        "--cd-epochs is 0",
    ),
    _Use(
        ["anchored", "csm"],
        lambda net: net.settings.epochs or net.settings.self_training,  # or what it falls back on
        "with --epochs 0 the hidden layers do not move",
    ),
    _Use(["anchored"], lambda net: net.settings.l2, "--l2 is 0"),
    _Use(
        ["validation_fraction", "n_iter_no_change"],
        lambda net: net.settings.early_stopping,
        "--early-stopping is off",
    ),
    _Use(
        ["spread"],
        lambda net: net.settings.scale and net.visible_units in ("gaussian", "auto"),
        "no feature is scaled for Gaussian units",
    ),
]


def warn_of_idle_settings(given: Iterable[str], runs: Iterable[Run]) -> None:
    """Before training."""
    _warn_unless_used(given, [_network(run) for run in runs if isinstance(run, DBNRun)])


def warn_of_passed_over(variants: Sequence[Settings]) -> None:
    """A table shows such a run under each of the values, as if they had made no difference."""
    counts = Counter(name for settings in variants for name in passed_over(settings))
    for name, count in sorted(counts.items()):
        if need := SETTINGS[name].need:
            message = (
                f"{SETTINGS[name].flag} {need.complaint.partition('. ')[0]}. In {count:,} of "
                f"{len(variants):,} combinations it is passed over, and the scores are without it."
            )
            warnings.warn(message, SettingWarning, stacklevel=3)


def warn_of_idle_spread(grid: Grid) -> None:
    """After training, since only the data says what the visible units "auto" come to."""
    pairs = [
        (run, record)
        for run, record in zip(grid.runs, grid.records, strict=True)
        if isinstance(run, DBNRun) and "spread" in run.settings.given
    ]
    if pairs and not _idle(["spread"], [_network(run) for run, _ in pairs]):  # or it has been said
        chosen = [_network(run, record.get("chosen_visible_units")) for run, record in pairs]
        _warn_unless_used(["spread"], chosen)


def warn_of_idle_in_fit(given: Mapping[str, Any], model: Any) -> None:
    """`model` is a classifier or a regressor that has been fitted with these settings."""
    depth, n_pretrained = model._depths()
    kinds = model.visible_units_, len(model.convolutions)
    _warn_unless_used(given, [_Network(resolve(given), depth, n_pretrained, *kinds)])


def _warn_unless_used(given: Iterable[str], networks: Sequence[_Network]) -> None:
    for lack, names in _idle(given, networks).items():
        warn_of_no_effect([SETTINGS[name].flag for name in names], lack)


def _idle(given: Iterable[str], networks: Sequence[_Network]) -> dict[str, list[str]]:
    """Each setting under the first reason that it has no effect."""
    unexplained, by_reason = list(given), {}
    for use in _USES:
        names = [name for name in unexplained if name in use.names]
        if names and not any(map(use.is_in, networks)):
            by_reason[use.lack] = names
            unexplained = [name for name in unexplained if name not in names]
    return by_reason


def _network(run: DBNRun, visible_units: str | None = None) -> _Network:
    units = visible_units or run.settings.visible_units
    return _Network(run.settings, len(run.layers), run.n_pretrained, units, len(run.convolutions))
