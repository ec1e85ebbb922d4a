"""What planning derives from a run's settings alone. Thousands of runs may share them."""

from functools import lru_cache
from typing import Any, NamedTuple

from dbn.config.defaults import USUAL_PACE
from dbn.config.recipes import effective, given_values, resolve, values_in, without_self_training
from dbn.config.settings import SETTINGS, Phase, Settings

Arguments = frozenset[tuple[str, Any]]  # of an estimator; a set keeps its hash

# A record has these as they were run, and under "asked" as they were set, such as "auto".
FOLLOW_THE_RUN = ("top_epochs", "cd_epochs", "weight_decay", "persistent", "input_dropout")

# Pretraining's settings that a fit reads although it pretrains nothing, if only to resolve "auto".
_ALWAYS_READ = {*FOLLOW_THE_RUN, "hidden_units", "pretrain", "batch_size", "n_updates"}


class Variant(NamedTuple):
    """A step gets only its own arguments, so runs that agree on those can share it."""

    effective: Settings
    recorded: dict[str, Any]
    scaling: Arguments
    pretraining: Arguments
    tuning: Arguments
    tuning_alone: Arguments  # without pretraining


def variant_of(settings: Settings) -> Variant:
    return _variant(**given_values(settings))


@lru_cache(maxsize=4096, typed=True)  # 1 equals 1.0, but their runs have other ids
def _variant(**asked: Any) -> Variant:
    used = effective(settings := resolve(asked))
    recorded = {setting.key: getattr(settings, name) for name, setting in SETTINGS.items()}
    recorded["asked"] = {key: recorded[key] for key in FOLLOW_THE_RUN}
    for name, usual in USUAL_PACE.items():  # a run that pretrains then records its own
        if recorded[key := SETTINGS[name].key] == "auto":
            recorded["asked"][key], recorded[key] = "auto", usual
    if settings.self_training:
        recorded["fallback"] = _fallback(used)
    tuning, unread = given_values(used), values_in(used, Phase.PRETRAINING).keys() - _ALWAYS_READ
    arguments = (
        values_in(used, Phase.INPUT),
        values_in(used, Phase.INPUT, Phase.PRETRAINING),
        tuning,
        {name: value for name, value in tuning.items() if name not in unread},
    )
    return Variant(used, recorded, *(frozenset(values.items()) for values in arguments))


def _fallback(settings: Settings) -> dict[str, Any]:
    """The settings that change if self-training does not go ahead."""
    ours, theirs = vars(settings), vars(without_self_training(settings))
    return {s.key: theirs[name] for name, s in SETTINGS.items() if theirs[name] != ours[name]}
