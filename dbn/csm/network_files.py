"""A ResNet's weights as a file. docs/guides/csm.md has the format."""

import os
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from dbn.errors import InputError
from dbn.io.atomic import write_file
from dbn.io.container import Container

from .resnet import ResNet


def container(kind: str) -> Container:
    return Container(
        "dbn_csm_format",
        1,
        kind,
        f"a {kind} of dbn.csm",
        "pt",
        safetensors.torch.save,
        lambda tensor: tensor.reshape(-1).view(torch.uint8).numpy().data,
        Tensor.clone,  # or it would change with the file, which Windows could not replace
    )


def save(network: ResNet, path: str | os.PathLike[str]) -> None:
    """Write a network to a safetensors file.

    Parameters
    ----------
    network : ResNet
        On any device.
    path : str or path-like
        A file that is there is replaced only once the new one is whole.

    Examples
    --------
    >>> from dbn.csm import ResNet, save
    >>> save(ResNet(width=0.1), "network.safetensors")
    """
    if not isinstance(network, ResNet):
        raise InputError("save takes a ResNet of dbn.csm. For other networks, use torch.save.")
    write_file(Path(path), as_bytes(network))


def load(path: str | os.PathLike[str]) -> ResNet:
    """Read a network that `save` or ``dbn csm run --out`` wrote.

    Parameters
    ----------
    path : str or path-like
        Loading runs no code from it.

    Returns
    -------
    ResNet
        On the CPU, and in evaluation mode.

    Examples
    --------
    >>> from dbn.csm import ResNet, load, save
    >>> save(ResNet(n_classes=7, width=0.1), "network.safetensors")
    >>> load("network.safetensors").head.out_features
    7
    """
    _, arguments, tensors = container("network").read(Path(path))
    try:
        with torch.device("meta"):
            network = ResNet(**arguments)
        network.load_state_dict(tensors, assign=True)
    except (TypeError, RuntimeError) as error:
        raise InputError(f"The weights in {path} do not fit its description.") from error
    return network.eval()


def as_bytes(network: ResNet) -> bytes:
    return container("network").encode(network.arguments, on_host(network.state_dict()))


def on_host(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
