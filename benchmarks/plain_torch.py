"""The peer: the `paper` recipe as one would write it in eager torch, with no waste."""

from itertools import pairwise

import torch
from torch import Tensor


def cd(X: Tensor, n_hidden: int, batch_size: int, epochs: int) -> tuple[Tensor, Tensor]:
    W, b, c = (
        0.1 * torch.randn(X.shape[1], n_hidden),
        torch.zeros(X.shape[1]),
        torch.zeros(n_hidden),
    )
    dW, db, dc = map(torch.zeros_like, (W, b, c))
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).split(batch_size):
            v0, rate = X[rows], 0.1 / len(rows)
            p0 = torch.addmm(c, v0, W).sigmoid_()
            h = (torch.rand_like(p0) < p0).float()
            v1 = torch.addmm(b, h, W.T).sigmoid_()
            p1 = torch.addmm(c, v1, W).sigmoid_()
            dW.addmm_(v0.T, p0, beta=0.5, alpha=rate).addmm_(v1.T, p1, alpha=-rate)
            W.mul_(1 - 0.1 * 0.001).add_(dW)
            b += db.mul_(0.5).add_((v0 - v1).sum(0), alpha=rate)
            c += dc.mul_(0.5).add_((p0 - p1).sum(0), alpha=rate)
    return W, c


def network(sizes: tuple[int, ...]) -> torch.nn.Sequential:
    layers = torch.nn.Sequential()
    for n_inputs, n_outputs in pairwise(sizes):
        linear = torch.nn.Linear(n_inputs, n_outputs)
        torch.nn.init.normal_(linear.weight, std=0.1)
        torch.nn.init.zeros_(linear.bias)
        layers.extend([linear, torch.nn.Sigmoid()])
    return layers


def rprop(layers: torch.nn.Module, X: Tensor, y: Tensor, epochs: int) -> None:
    targets = torch.eye(10)[y]
    optimiser = torch.optim.Rprop(layers.parameters(), lr=0.0125)
    for _ in range(epochs):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(layers(X), targets, reduction="sum").backward()
        optimiser.step()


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
        rprop(layers[-2:], features, y[labelled], epochs)
    rprop(layers, X[labelled], y[labelled], epochs)
    with torch.no_grad():
        return (layers(X[test]).argmax(1) == y[test]).float().mean().item()
