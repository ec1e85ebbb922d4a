"""Named sets of training settings. docs/protocol.md says where each value comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..backends.interface import Loss
from ..errors import InputError
from .checks import check_settings

DEFAULT_LAYERS = (256, 128)


@dataclass(frozen=True)
class Recipe:
    # Pretraining
    visible_units: str
    learning_rate: float
    momentum: float
    weight_decay: float
    batch_size: int
    cd_epochs: int
    # Fine-tuning
    loss: Loss
    top_epochs: int
    epochs: int
    max_step: float
    l2: float | Literal["auto"]
    # Layers that are not pretrained start at N(0, 0.1²), or else scaled to their size.
    scaled_initialisation: bool


RECIPES = {
    "paper": Recipe(
        visible_units="bernoulli",
        learning_rate=0.1,
        momentum=0.5,
        weight_decay=0.001,
        batch_size=100,
        cd_epochs=300,
        loss="squared_error",
        top_epochs=150,
        epochs=150,
        max_step=50.0,
        l2=0.0,
        scaled_initialisation=False,
    ),
    "standard": Recipe(
        visible_units="auto",
        learning_rate=0.1,
        momentum=0.5,
        weight_decay=0.0002,
        batch_size=20,
        cd_epochs=50,
        loss="cross_entropy",
        top_epochs=50,
        epochs=200,
        max_step=0.05,
        l2="auto",
        scaled_initialisation=True,
    ),
}


def resolve_recipe(name: str, settings: Mapping[str, Any]) -> Recipe:
    """Check the settings, and let those that are not None override the recipe's."""
    if not isinstance(name, str) or name not in RECIPES:
        raise InputError(f"Unknown recipe {name!r}. Use {' or '.join(RECIPES)}.")
    given = {key: value for key, value in settings.items() if value is not None}
    check_settings(given)
    return replace(RECIPES[name], **{key: given[key] for key in given.keys() & vars(RECIPES[name])})
