"""The peer in eager torch, with no waste."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot, softplus


def _draw(p: Tensor) -> Tensor:
    return torch.rand_like(p).lt_(p)


def cd(
    X: Tensor,
    n_hidden: int,
    size: int,
    epochs: int,
    persistent: bool = False,
    centred: bool = False,
    decay: float = 0.001,
) -> tuple[Tensor, Tensor]:
    """With decay comes momentum."""
    W, h = 0.1 * torch.randn(X.shape[1], n_hidden), torch.zeros(size, n_hidden)
    b, db, mu, c, dc, lam = (torch.zeros(n) for n in W.shape for _ in range(3))
    dW, momentum = torch.zeros_like(W), 0.5 if decay else 0.0
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).split(size):
            v0, rate = X[rows], 0.1 / len(rows)
            p0 = torch.addmm(c, v0, W).sigmoid_()
            v1 = torch.addmm(b, h if persistent else _draw(p0), W.T).sigmoid_()
            v1 = _draw(v1) if persistent else v1
            p1 = torch.addmm(c, v1, W).sigmoid_()
            h = _draw(p1) if persistent else h
            of_b, of_c = (v0 - v1).sum(0), (p0 - p1).sum(0)
            if centred:
                mu, lam = mu.lerp_(v0.mean(0), 0.01), lam.lerp_(p0.mean(0), 0.01)
                v0, v1, p0, p1 = v0 - mu, v1 - mu, p0 - lam, p1 - lam
                of_b -= (p0 @ lam) @ v0 - (p1 @ lam) @ v1
                of_c -= (v0 @ mu) @ p0 - (v1 @ mu) @ p1
            if decay:
                dW.addmm_(v0.T, p0, beta=momentum, alpha=rate).addmm_(v1.T, p1, alpha=-rate)
                W.mul_(1 - 0.1 * decay).add_(dW)
            else:
                W.addmm_(v0.T, p0, alpha=rate).addmm_(v1.T, p1, alpha=-rate)
            b += db.mul_(momentum).add_(of_b, alpha=rate)
            c += dc.mul_(momentum).add_(of_c, alpha=rate)
    return W, c


def chains(v: Tensor, W: Tensor, b: Tensor, c: Tensor, n_steps: int, annealed: bool) -> tuple:
    """Gibbs steps, or AIS from the biases alone."""
    log_weights = torch.zeros(len(v))
    for step in range(n_steps):
        beta = (step + 1) / n_steps if annealed else 1
        field = torch.addmm(c, v, W, alpha=beta)
        if annealed:
            log_weights += (softplus(field) - softplus(c.lerp(field, step / (step + 1)))).sum(1)
        v = _draw(torch.addmm(b, _draw(field.sigmoid_()), W.T, alpha=beta).sigmoid_())
    return v, log_weights


def adam(X: Tensor, y: Tensor, sizes: tuple, size: int, epochs: int, dropout: float) -> None:
    """On rectified units."""
    layers = torch.nn.Sequential()
    for shape in pairwise(sizes):
        layers.extend([torch.nn.Linear(*shape), torch.nn.ReLU(True), torch.nn.Dropout(dropout)])
    layers = layers[:-2]
    optimiser = torch.optim.Adam(layers.parameters(), fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).split(size):
            optimiser.zero_grad()
            cross_entropy(layers(X[rows]), y[rows]).backward()
            optimiser.step()


def table(codes: Tensor, bases: Tensor, b: Tensor, n_hidden: int, size: int, epochs: int) -> None:
    """The updates of `TableRBM`. Columns are padded to one width, with impossible codes."""
    (n_columns, width, n_waves), half = bases.shape, torch.arange(size)[:, None] < size // 2
    mix, c = 0.05 * torch.randn(n_columns, n_waves, n_hidden), torch.full([n_hidden], -3.0)
    b, drawn, model = b.clone(), codes.clamp(min=0), codes[:size].clamp(min=0)
    optimiser = torch.optim.Adam([mix, b, c], 0.02, fused=True)

    def phase(now: Tensor) -> tuple[Tensor, Tensor]:
        v = one_hot(now, width).view(size, -1).float()
        return v, torch.addmm(c, v, W).sigmoid_()

    def gibbs(now: Tensor, clamp: Tensor) -> Tensor:
        p = torch.addmm(b.view(-1), _draw(phase(now)[1]), W.T).view(size, -1, width).softmax(2)
        levels = 0.9999 * torch.rand(size, n_columns, 1)
        return now.where(clamp, (p.cumsum_(2) < levels).sum(2))

    for _ in range(epochs):
        for rows in torch.randperm(len(codes)).split(size):
            W, is_known = (bases @ mix).view(-1, n_hidden), codes[rows] >= 0
            drawn[rows] = data = gibbs(drawn[rows], is_known)
            model = data.where(half | (torch.rand(size, 1) < 0.1), model)
            clamp = half & is_known & (torch.rand(data.shape) < 0.5)
            model = gibbs(gibbs(model, clamp), clamp)
            (v0, p0), (v1, p1) = phase(data), phase(model)
            of_W = (v1.T @ p1).addmm_(v0.T, p0, beta=1 / size, alpha=-1 / size)
            mix.grad = bases.mT @ of_W.view(n_columns, width, -1)
            b.grad, c.grad = (v1 - v0).mean(0).view(b.shape), (p1 - p0).mean(0)
            optimiser.step()


def network(sizes: tuple[int, ...]) -> torch.nn.Sequential:
    layers = torch.nn.Sequential()
    for n_inputs, n_outputs in pairwise(sizes):
        linear = torch.nn.Linear(n_inputs, n_outputs)
        torch.nn.init.normal_(linear.weight, std=0.1)
        torch.nn.init.zeros_(linear.bias)
        layers.extend([linear, torch.nn.Sigmoid()])
    return layers


def rprop(X: Tensor, y: Tensor, sizes: tuple[int, ...], epochs: int) -> None:
    _rprop(network(sizes), X, y, epochs)


def _rprop(layers: torch.nn.Module, X: Tensor, y: Tensor, epochs: int) -> None:
    targets = torch.eye(10)[y]
    optimiser = torch.optim.Rprop(layers.parameters(), lr=0.0125)
    for _ in range(epochs):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(layers(X), targets, reduction="sum").backward()
        optimiser.step()


def anchored_rprop(
    arrays: list, X: np.ndarray, y: np.ndarray, l2: float, dropout: float, first: float, most: float
) -> tuple:
    """An epoch, from the rows' factors to the visited ones' losses, and a way to the layers."""
    rows, labels = torch.tensor(X), torch.tensor(y)
    values = [torch.tensor(array, requires_grad=True) for layer in arrays for array in layer]
    anchors = [value.detach().clone() for value in values[:-2]] + [torch.zeros_like(values[-2])]
    optimiser = torch.optim.Rprop(values, first, step_sizes=(1e-6, most))

    def epoch(factors: np.ndarray) -> np.ndarray:
        which = torch.from_numpy(np.flatnonzero(factors))
        sums = rows[which]
        sums = torch.addmm(
            values[1],
            sums.mul_(torch.rand_like(sums).gt_(dropout)),
            values[0],
            alpha=1 / (1 - dropout),
        )
        for W, b in zip(values[2::2], values[3::2], strict=True):
            sums = torch.addmm(b, sums.sigmoid_(), W)
        losses = cross_entropy(sums, labels[which], reduction="none")
        optimiser.zero_grad()
        (losses @ torch.from_numpy(factors)[which]).backward()
        for value, anchor in zip(values, anchors, strict=False):
            value.grad.add_(value.detach(), alpha=l2).sub_(anchor, alpha=l2)
        optimiser.step()
        return losses.detach().numpy()

    return epoch, lambda: [
        (W.detach().numpy(), b.detach().numpy())
        for W, b in zip(values[::2], values[1::2], strict=True)
    ]


def cell(
    X: Tensor, y: Tensor, rows: list[Tensor], hidden: tuple[int, ...], cd_epochs: int, epochs: int
) -> float:
    """One cell of a table, from the indices of its S, U and T rows to its accuracy."""
    labelled, unlabelled, test = rows
    layers = network((X.shape[1], *hidden, 10))
    if len(unlabelled):
        with torch.no_grad():
            values = X[unlabelled]
            for linear in layers[:-2:2]:
                W, c = cd(values, linear.out_features, 100, cd_epochs)
                linear.weight.copy_(W.T)
                linear.bias.copy_(c)
                values = linear(values).sigmoid()
            features = layers[:-2](X[labelled])
        _rprop(layers[-2:], features, y[labelled], epochs)
    _rprop(layers, X[labelled], y[labelled], epochs)
    with torch.no_grad():
        return (layers(X[test]).argmax(1) == y[test]).float().mean().item()
