"""What "auto" comes to, for data of a given size and type."""

import math
from dataclasses import replace
from typing import Any

from .rules import check_layers
from .settings import LayerSettings, Settings
from .shapes import ImageShape

USUAL_PENALTY = 0.1
USUAL_PACE = {"learning_rate": 0.25, "momentum": 0.5}

FEWEST_PIXELS = 256

_WIDE = range(FEWEST_PIXELS, 10_000)  # features; beyond them a first layer takes gigabytes
_BRISK_PACE = {"learning_rate": 0.9, "momentum": 0.0}
_EPOCHS, _BRISK_EPOCHS, _CONVOLVED_EPOCHS = 40, 30, 5
_FEWEST_BRISK_ROWS = 4000  # fewer take the fewest updates anyway
_MOST_BRISK_FEATURES = 1000  # with more, such steps overshoot
_INPUT_DROPOUT = 0.2
_EASY_LOSS = 0.015
_MOST_CODES = 30
_FEWEST_UPDATES, _MOST_UPDATES = 2500, 50_000  # for each layer
_FEWEST_BATCHES = 20  # that an epoch counts for, so that a few rows are not learned by heart
_MOST_DECAY, _DECAY_TIMES_ROWS = 0.002, 3.0


def hidden_layers(
    given: Any, recipe: str, n_features: int, are_images: bool, shape: ImageShape | None = None
) -> tuple[Any, ...]:
    """Images that come with their `shape` are convolved."""
    if not (given is None or (isinstance(given, str) and given == "auto")):
        return check_layers(given)
    if recipe == "paper":
        return (256, 128)
    if recipe == "generative":
        return (500, max(1000, n_features)) if n_features in _WIDE else (200, max(200, n_features))
    if shape:
        return ("c128", "c256")
    return (500, 500, 1000) if are_images and n_features in _WIDE else (256,)


def resolved(
    asked: Settings,
    shape: tuple[int, int],
    are_images: bool,
    visible_units: str,
    has_classes: bool,
    is_convolved: bool = False,
) -> Settings:
    """With a value for each "auto". `l2` and `temperature` may be left to fine-tuning."""
    n_rows, n_features = shape
    # Images have features to spare, and their classes are seldom noisy.
    is_for_images = visible_units == "bernoulli" and are_images
    is_binary, is_gaussian = asked.hidden_units == "bernoulli", visible_units == "gaussian"
    keeps_the_start = is_for_images or asked.radius is not None
    # Persistent chains mix the better for long steps, if no momentum smooths those.
    has_chains = asked.pretrain == "rbm" and is_binary and bool(asked.persistent)
    is_brisk = is_for_images and has_chains and asked.learning_rate == asked.momentum == "auto"
    is_brisk &= n_rows >= _FEWEST_BRISK_ROWS and n_features <= _MOST_BRISK_FEATURES
    automatic: dict[str, Any] = {
        **(_BRISK_PACE if is_brisk else USUAL_PACE),
        "cd_epochs": epochs("auto", asked, n_rows, _BRISK_EPOCHS if is_brisk else _EPOCHS),
        "weight_decay": weight_decay("auto", n_rows),
        "persistent": is_binary and not is_gaussian,  # on measurements the chains wander off
        "easy_loss": _EASY_LOSS * (is_for_images and has_classes),
        "input_dropout": _INPUT_DROPOUT * is_for_images,
        "temperature": 1.0 if keeps_the_start else "auto",
        "relevance": asked.l2 == "auto" and not (keeps_the_start or asked.self_training),
        "l2": USUAL_PENALTY if is_for_images and has_classes else "auto",
    }
    if is_convolved:
        automatic |= {"easy_loss": _EASY_LOSS * has_classes, "relevance": False}
        automatic["cd_epochs"] = epochs("auto", asked, n_rows, _CONVOLVED_EPOCHS)
    chosen = {name: value for name, value in automatic.items() if getattr(asked, name) == "auto"}
    return replace(
        asked,
        visible_units=visible_units,
        is_for_images=is_for_images,
        is_convolved=is_convolved,
        **chosen,
    )


def autoencoder_layers(n_features: int, are_images: bool) -> tuple[int, ...]:
    n_codes = min(max(2, math.ceil(n_features / 3)), _MOST_CODES, n_features)
    return (500, 250, n_codes) if are_images and n_features in _WIDE else (256, n_codes)


def for_autoencoder(
    pretraining: Settings, asked: Settings, n_rows: int, sizes: tuple[int, ...], are_images: bool
) -> Settings:
    """The settings of its fine-tuning, but for the penalty."""
    batch_size = asked.fine_tuning_batch_size or min(max(16, n_rows // 16), 100)
    n_epochs = min(max(50, math.ceil(4000 / math.ceil(n_rows / batch_size))), 250)
    # So few codes cannot keep the noise anyway, and denoising brings like images together.
    is_a_map = are_images and sizes[-1] <= 4
    dropout, rate = _INPUT_DROPOUT * is_a_map, 0.04 if is_a_map else 0.02
    return replace(
        pretraining,
        epochs=asked.epochs if "epochs" in asked.given else n_epochs,
        fine_tuning_batch_size=batch_size,
        fine_tuning_rate=asked.fine_tuning_rate or rate * min(1, 256 / max(sizes)) ** 0.5,
        input_dropout=dropout if asked.input_dropout == "auto" else asked.input_dropout,
        temperature=asked.temperature,
        l2=asked.l2,
        top_epochs=0,
        anchored=False,
        relevance=False,
        is_for_images=False,  # whose first weights are shrunk for the sake of few labels
    )


def epochs(given: int | str, settings: LayerSettings, n_rows: int, usual: int = _EPOCHS) -> int:
    """Pretraining on few rows needs more passes."""
    if not isinstance(given, str):
        return given
    n_batches = math.ceil(n_rows / settings.batch_size)
    if settings.n_updates:
        return math.ceil(settings.n_updates / max(n_batches, _FEWEST_BATCHES))
    return math.ceil(min(max(_FEWEST_UPDATES, usual * n_batches), _MOST_UPDATES) / n_batches)


def weight_decay(given: float | str, n_rows: int) -> float:
    return min(_MOST_DECAY, _DECAY_TIMES_ROWS / n_rows) if isinstance(given, str) else given
