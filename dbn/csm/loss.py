"""Equation 18: the cosine similarities of features should match those of their labels."""

import torch
from torch import Tensor

from dbn.errors import InputError


def csm_loss(features: Tensor, targets: Tensor) -> Tensor:
    """The mean over all pairs of rows of (YYᵀ - ΦΦᵀ)². Add λ times this to a loss.

    It is computed in float32 at least, under autocast too.

    Parameters
    ----------
    features : Tensor of shape (n_samples, ...)
        A network's penultimate activations. Φ is these at unit length; a row of zeros stays zero,
        and gets no gradient.
    targets : Tensor of shape (n_samples,) or (n_samples, n_classes)
        Class indices, or probabilities, which Y has at unit length. Gradients flow into
        probabilities unless they are detached.

    Returns
    -------
    Tensor
        A scalar.

    Examples
    --------
    >>> import torch
    >>> from dbn.csm import csm_loss
    >>> csm_loss(torch.eye(2), torch.tensor([0, 0])).item()
    0.5
    """
    targets = torch.as_tensor(targets, device=features.device)
    is_indices = targets.ndim == 1 and not targets.is_floating_point()
    is_rows = targets.ndim == 2 and (targets.is_floating_point() or targets.shape[1] > 1)
    if features.ndim < 2 or not (is_indices or is_rows) or not 0 < len(targets) == len(features):
        raise InputError(
            "csm_loss needs features (rows, width), and integer classes (rows,) or probabilities "
            f"(rows, classes); got {tuple(features.shape)} and {tuple(targets.shape)} of "
            f"{targets.dtype}."
        )
    with torch.autocast(features.device.type, enabled=False):
        phi = _unit_rows(features.flatten(1))
        y = targets if is_indices else _unit_rows(targets).to(phi.dtype)
        if len(phi) <= max(1024, phi.shape[1]):
            alike = (y[:, None] == y).to(phi.dtype) if is_indices else y @ y.T
            return torch.nn.functional.mse_loss(phi @ phi.T, alike)
        # The same sum without a matrix of rows by rows.
        products = _sums_by_class(y, phi) if is_indices else (y.T @ y, y.T @ phi)
        yy, yf, ff = ((product / len(phi)).square().sum() for product in (*products, phi.T @ phi))
        return (yy - 2 * yf + ff).clamp_min(0)


def _sums_by_class(classes: Tensor, phi: Tensor) -> tuple[Tensor, Tensor]:
    """The diagonal of YᵀY, and YᵀΦ, among rows of zeros.

    No shape depends on how many classes there are, which a CUDA graph could not wait to learn.
    """
    classes = classes.long().contiguous()
    places = torch.searchsorted(classes.sort().values, classes)
    ones = phi.new_ones(len(phi))
    counts, sums = (torch.zeros_like(rows).index_add(0, places, rows) for rows in (ones, phi))
    return counts, sums


def _unit_rows(rows: Tensor) -> Tensor:
    wide = rows.to(torch.promote_types(rows.dtype, torch.float32))
    lengths = torch.linalg.vector_norm(wide, dim=1, keepdim=True)
    # Below this length, the gradient would overflow the caller's precision.
    shortest = torch.finfo(rows.dtype if rows.is_floating_point() else wide.dtype).tiny ** 0.5
    return wide * ((lengths > 0) / lengths.clamp_min(shortest))
