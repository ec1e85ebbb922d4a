"""What a stack takes over from the one that it is given as `pretrained`."""

from copy import copy
from typing import Any

from dbn.convolution.layer import Convolution
from dbn.errors import InputError
from dbn.layers import Layer
from dbn.rbm.tied import TiedLayer


def inherited(
    model: Any, n_features: int, fixed: list[Layer], sizes: tuple[int, ...], depth: int
) -> tuple[list[Layer], list[TiedLayer]]:
    """The first of these fixed and dense layers, of which only `depth` are to be pretrained."""
    given, machine = model.pretrained, {"device": model.device, "n_threads": model.n_threads}
    rbms = given.rbms_[: len(sizes)]
    theirs = (given.n_features_in_, *(rbm.size(0) for rbm in rbms))
    ours = (n_features, *sizes)[: len(theirs)]
    if theirs != ours:
        raise InputError(
            f"The features and layers of `pretrained`, {theirs}, differ from this model's, "
            f"{ours}. Give both the same columns and the same first layers."
        )
    if other := {rbm.hidden_units for rbm in rbms} - {model.hidden_units}:
        raise InputError(f"`pretrained` has {other.pop()} hidden units. Set hidden_units alike.")
    names = (getattr(each, "feature_names_in_", None) for each in (model, given))
    for name, other in zip(*(() if n is None else n for n in names), strict=False):
        if name != other:
            raise InputError(
                f"`pretrained` has the column {other!r} where this table has {name!r}. Give "
                "both the same columns, in the same order."
            )
    below = _fixed(fixed, given._fixed_layers, depth, bool(rbms), machine)
    return below, [copy(rbm).set_params(**machine) for rbm in rbms]


def _fixed(
    ours: list[Any], theirs: list[Any], depth: int, bear_rbms: bool, machine: dict[str, Any]
) -> list[Layer]:
    """Convolutions may be fewer or more, unless dense layers that are taken over lie on them."""
    are_convolutions = ours and theirs and isinstance(ours[0], Convolution)
    n_shared = min(len(ours), len(theirs)) if are_convolutions and not bear_rbms else None
    if list(map(_kind, ours[:n_shared])) != list(map(_kind, theirs[:n_shared])):
        raise InputError(
            "`pretrained` has other convolutions or fixed layers. Give both the same first layers, "
            "and the same image_shape."
        )
    if not are_convolutions:
        return theirs
    taken = list[Layer]()
    for own, layer in zip(ours, map(copy, theirs), strict=False):
        if layer.has_learned and len(taken) >= depth:
            break
        layer.geometry, layer.rbm = own.geometry, copy(layer.rbm).set_params(**machine)
        taken.append(layer)
    return taken


def _kind(layer: Any) -> Any:
    return layer.geometry._replace(is_top=False) if isinstance(layer, Convolution) else type(layer)
