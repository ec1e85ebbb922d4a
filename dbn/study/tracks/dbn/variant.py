"""What planning derives from a run's settings alone. Thousands of runs may share them."""

import weakref
from collections.abc import Hashable
from typing import NamedTuple

from dbn.config.recipes import effective, values_in, without_self_training
from dbn.config.settings import SETTINGS, Phase, Settings
from dbn.study.run import Record

# A record has these as they were run, and under "asked" as they were set, such as "auto".
FOLLOW_THE_RUN = ("top_epochs", "cd_epochs", "weight_decay", "persistent", "input_dropout")


class Variant(NamedTuple):
    effective: Settings
    recorded: Record
    inputs: Hashable  # this and the next two are parts of the steps' identities
    pretraining: Hashable
    tuning: Hashable


_variants: dict[int, Variant] = {}  # not by value: 1 equals 1.0, but their runs have other ids


def variant_of(settings: Settings) -> Variant:
    if id(settings) not in _variants:
        _variants[id(settings)] = _derive(settings)
        weakref.finalize(settings, _variants.pop, id(settings), None).atexit = False
    return _variants[id(settings)]


def _derive(settings: Settings) -> Variant:
    used, values = effective(settings), vars(settings)
    recorded = {setting.key: values[name] for name, setting in SETTINGS.items()}
    recorded["asked"] = {key: values[key] for key in FOLLOW_THE_RUN}
    if settings.self_training:
        recorded["fallback"] = _fallback(used)
    # Shared layers aside, the record of a run without any still follows these settings.
    asked = *recorded["asked"].values(), settings.hidden_units, settings.batch_size
    tuning = asked, values_in(used, Phase.FINE_TUNING), repr(recorded.get("fallback"))
    parts = values_in(used, Phase.INPUT), values_in(used, Phase.PRETRAINING), tuning
    return Variant(used, recorded, *(frozenset([part]) for part in parts))  # a set keeps its hash


def _fallback(settings: Settings) -> Record:
    """The settings that change if self-training does not go ahead."""
    ours, theirs = vars(settings), vars(without_self_training(settings))
    return {s.key: theirs[name] for name, s in SETTINGS.items() if theirs[name] != ours[name]}
