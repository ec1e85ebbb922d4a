"""What a fit has built, in a few sentences."""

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
    if model.scaling_ and model.scaling_.bend:
        long = dict.fromkeys(whole.owners()[model.scaling_.bend.features])
        lines.append(f"Long tails, which it takes on a logarithmic scale: {listed(long)}.")
    if wild := getattr(whole, "wild_columns_", None):
        lines.append(f"Wild cells, which it clips: {listed(wild)}.")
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
