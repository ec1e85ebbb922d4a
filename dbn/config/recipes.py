"""From the settings that a user gave to all of them."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from dbn.errors import InputError

from .settings import RECIPES, SETTINGS, ClassSettings, Phase, Settings

Kind = TypeVar("Kind")

# Looked up once, since a sweep may have 100,000 variants.
_OF_RECIPE = {
    recipe: {name: s.values[recipe] for name, s in SETTINGS.items()} for recipe in RECIPES
}
_OF_PHASE = {phase: [name for name, s in SETTINGS.items() if s.phase is phase] for phase in Phase}
_NEEDS = {name: s.need.holds for name, s in SETTINGS.items() if s.need}


def check_values(values: Mapping[str, Any]) -> None:
    """Those that are declared settings."""
    for name, value in values.items():
        if setting := SETTINGS.get(name):
            setting.rule.check(f"{name} (α)" if name == "learning_rate" else name, value)


def resolve(values: Mapping[str, Any]) -> Settings:
    """The values that are not None override their recipe's. Other names are passed over."""
    given = {k: v for k, v in values.items() if k in SETTINGS and v is not None}
    check_values(given)
    filled = _OF_RECIPE[given.get("recipe", "standard")] | given
    settings = Settings(**filled, given=frozenset(given))
    if settings.self_training and settings.optimizer == "rprop":
        raise InputError(
            "Self-training, as in semi, learns in mini-batches. Set the optimizer to adam or sgd."
        )
    if settings.self_training and settings.loss != "cross_entropy":
        raise InputError("Self-training, as in semi, needs the loss cross_entropy.")
    if settings.min_step > settings.max_step:
        raise InputError("min_step must not be above max_step. Use a smaller one, such as 1e-6.")
    return settings


def refuse_idle(runs: Iterable[Settings]) -> None:
    """It is a mistake to give a setting that has no effect in any of these runs."""
    asked, used = set[str](), set[str]()
    for settings in runs:
        asked |= _asked(settings)
        used |= settings.given - _idle(settings)
    for name in sorted(asked - used):
        if need := SETTINGS[name].need:
            raise InputError(f"{name} {need.complaint}.")


def passed_over(settings: Settings) -> set[str]:
    """The settings that were asked for, and have no effect beside the others."""
    return _asked(settings) & _idle(settings)


def effective(settings: Settings) -> Settings:
    """Without what has no effect, so that runs which differ only in that are trained once."""
    idle = _idle(settings)
    values = vars(settings) | {name: SETTINGS[name].plain for name in idle}
    values["given"] = settings.given - idle
    return Settings(**values)


def without_self_training(settings: Settings) -> Settings:
    """What self-training falls back on. For semi, that is standard with what the user gave."""
    recipe = "standard" if settings.recipe == "semi" else settings.recipe
    given = given_values(settings) | {"recipe": recipe, "self_training": False}
    if settings.adversarial is not None:  # standard's Rprop would pass it over
        given["optimizer"] = settings.optimizer
    return effective(resolve(given))


def check_regression(settings: Settings) -> None:
    if settings.self_training:
        raise InputError(
            "Self-training, as in semi, spreads class labels. For a regression, use standard."
        )
    for name in ("csm", *(field.name for field in fields(ClassSettings))):
        if name in settings.given and getattr(settings, name):
            raise InputError(f"{SETTINGS[name].flag} is for classes, and a regression has none.")


def given_values(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in sorted(settings.given)}


def values_in(settings: Settings, *phases: Phase) -> dict[str, Any]:
    return {name: getattr(settings, name) for phase in phases for name in _OF_PHASE[phase]}


def built_from(values: Mapping[str, Any], kind: type[Kind], **others: Any) -> Kind:
    """A dataclass, with each of the values that it has a field of that name for."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in names & values.keys()} | others)


def _asked(settings: Settings) -> set[str]:
    return {name for name in settings.given if getattr(settings, name) != SETTINGS[name].plain}


def _idle(settings: Settings) -> set[str]:
    return {name for name, holds in _NEEDS.items() if not holds(settings)}
