"""Named sets of training settings. docs/protocol.md says where each value comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..backends.interface import Loss
from ..errors import InputError
from .checks import check_settings

DEFAULT_LAYERS = (256, 128)
PLAIN_CD = {"cd_steps": 1, "persistent": False, "noise": 0.0, "steepness": 1.0}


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
    optimizer: str = "rprop"
    fine_tuning_rate: float | None = None  # of SGD and Adam; None is the optimiser's own
    self_training: bool = False
    # Yao et al. (2021)
    pretrain: str = "rbm"
    corruption: float = 0.0
    csm: float = 0.0
    output_penalty: float = 0.0
    radius: float | None = None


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
RECIPES["semi"] = replace(
    RECIPES["standard"], optimizer="adam", self_training=True, top_epochs=0, epochs=40, l2=0.2
)


def resolve_recipe(name: str, settings: Mapping[str, Any]) -> Recipe:
    """Check the settings, and let those that are not None override the recipe's."""
    if not isinstance(name, str) or name not in RECIPES:
        raise InputError(f"Unknown recipe {name!r}. Use standard, semi or paper.")
    given = {key: value for key, value in settings.items() if value is not None}
    check_settings(given)
    overrides = {key: given[key] for key in given.keys() & vars(RECIPES[name])}
    recipe = replace(RECIPES[name], **overrides)
    if recipe.optimizer == "rprop" and recipe.self_training:
        raise InputError("The recipe semi learns in mini-batches. Use the optimizer adam or sgd.")
    if recipe.optimizer == "rprop" and recipe.fine_tuning_rate:
        raise InputError("Rprop has no fine-tuning rate. Leave it out, or use adam or sgd.")
    if recipe.pretrain == "rbm" and recipe.corruption:
        raise InputError("Corruption is for autoencoders. Set pretrain to autoencoder.")
    if recipe.pretrain != "rbm" and any(given.get(k, v) != v for k, v in PLAIN_CD.items()):
        raise InputError("CD steps, persistence, unit noise and steepness are for RBMs only.")
    return recipe


def check_task(name: str, csm: float, is_regression: bool) -> None:
    if is_regression and RECIPES[name].self_training:
        raise InputError("The recipe semi spreads class labels. For a regression, use standard.")
    if is_regression and csm:
        raise InputError("CSM compares classes, and a regression has none. Leave it out.")
