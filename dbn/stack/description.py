"""What a fit has built, in a few sentences."""

import math

from dbn.text import listed

from .table_model import TableModel


def describe_network(whole: TableModel) -> list[str]:
    model = whole.estimator_
    sizes = [len(model.coefs_[0]), *(weights.shape[1] for weights in model.coefs_)]
    n_hidden, n_pretrained = model._depths()
    pretrained = {0: "none", n_hidden: "all"}.get(n_pretrained, n_pretrained)
    lines = [
        f"Built a network of {'-'.join(map(str, sizes))} units, with {model.visible_units_} "
        f"visible units and the penalty --l2 {model.l2_:g}. Hidden layers that are pretrained: "
        f"{pretrained}."
    ]
    if below := model.convolutions:
        names, shape = "-".join(c.geometry.name for c in below), below[0].geometry.inputs
        channels = f" in {shape.channels} channels" * (shape.channels > 1)
        lines.append(f"Its input comes from the convolutions {names}, on {shape}{channels}.")
    lines += _of_scaling(whole)
    if getattr(model, "log_shift_", None) is not None:
        lines.append("The target is positive and skewed, so it learns its logarithm.")
    if model.linear_path_:
        share = model.network_share_
        lines.append(
            f"Held-out rows gave it a weight of {share:.0%}, and a logistic regression the rest."
            if hasattr(model, "classes_")
            else f"A ridge regression predicts, plus {share:.0%} of the network's correction."
        )
    if model._settings().self_training:
        lines.append(
            "Self-training used the neighbours of each row."
            if model.self_trained_
            else "Neighbouring rows were a poor guide to held-out labels, so semi fine-tuned as "
            "standard does."
        )
    return lines


def describe_autoencoder(whole: TableModel) -> list[str]:
    model, ratio = whole.estimator_, whole.estimator_.error_over_pca_
    sizes = [len(model.coefs_[0]), *(len(layer.bias) for layer in model._hidden_dense())]
    pretrained = {0: "none", len(sizes) - 2: "all"}.get(len(model.rbms_), len(model.rbms_))
    lines = [
        f"The codes are {sizes[-1]} principal components of {sizes[0]} features."
        if model.is_linear_
        else f"Built an encoder of {'-'.join(map(str, sizes))} units and its mirror image, with "
        f"the penalty --l2 {model.l2_:g}. Layers below the code that are pretrained: {pretrained}."
    ]
    if ratio is not None and math.isfinite(ratio):
        doubt = ", which may be chance" * (model.is_linear_ and ratio < 1)
        lines.append(f"On held-out rows, the network's error was {ratio:.2f} times PCA's{doubt}.")
    if model.is_linear_ and len(model._sizes(sizes[0], False)) > 1:
        lines.append("No network was shown to be better. --no-linear-path keeps one all the same.")
    if n_isolated := len(model.isolated_rows_):
        lines.append(f"Rows far from all others, which it does not learn: {n_isolated:,}.")
    if sizes[-1] >= sizes[0]:
        lines.append(
            "With as many codes as features, nothing is compressed. Use fewer in --layers."
        )
    return lines + _of_scaling(whole)


def _of_scaling(whole: TableModel) -> list[str]:
    lines, scaling = [], whole.estimator_.scaling_
    if scaling and scaling.bend:
        long = dict.fromkeys(whole.owners()[scaling.bend.features])
        lines.append(f"Long tails, which it takes on a logarithmic scale: {listed(long)}.")
    if wild := getattr(whole, "wild_columns_", None):
        lines.append(f"Wild cells, which it clips: {listed(wild)}.")
    return lines
