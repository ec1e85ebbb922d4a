"""What a fit has built, in a few sentences."""

import numpy as np

from .supervised import SupervisedDBN


def describe_network(model: SupervisedDBN) -> list[str]:
    sizes = [len(model.coefs_[0]), *(weights.shape[1] for weights in model.coefs_)]
    n_hidden, n_pretrained = len(sizes) - 2, len(model.rbms_)
    pretrained = {0: "none", n_hidden: "all"}.get(n_pretrained, n_pretrained)
    lines = [
        f"Built a network of {'-'.join(map(str, sizes))} units, with {model.visible_units_} "
        f"visible units and the penalty --l2 {model.l2_:g}. Hidden layers that are pretrained: "
        f"{pretrained}."
    ]
    if model.scaling_ and model.scaling_.bend:
        n_long = np.size(model.scaling_.bend.features)
        lines.append(f"Long-tailed features, which it takes on a logarithmic scale: {n_long:,}.")
    if getattr(model, "log_shift_", None) is not None:
        lines.append("The target is positive and skewed, so it learns its logarithm.")
    if model.linear_path_:
        share = model.network_share_
        lines.append(
            f"Held-out rows gave it a weight of {share:.0%}, and a logistic regression the rest."
            if hasattr(model, "classes_")
            else f"It corrects a ridge regression, with a weight of {share:.0%} from held-out rows."
        )
    if model._settings().self_training:
        lines.append(
            "Self-training used the neighbours of each row."
            if model.self_trained_
            else "Neighbouring rows were a poor guide to held-out labels, so semi fine-tuned as "
            "standard does."
        )
    return lines
