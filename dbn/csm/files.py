"""Networks and checkpoints: safetensors, with a description in JSON. See docs/csm.md."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import InputError
from ..files import write_file
from .resnet import ResNet

FORMAT = 1


def save(network: ResNet, path: str | os.PathLike[str]) -> None:
    write_file(Path(path), as_bytes(network))


def load(path: str | os.PathLike[str]) -> ResNet:
    """A network that `save` or `dbn csm run --out` wrote, on the CPU and in evaluation mode."""
    tensors, arguments = read(Path(path), "network")
    try:
        with torch.device("meta"):
            network = ResNet(**arguments)
        network.load_state_dict(tensors, assign=True)
    except (TypeError, RuntimeError) as error:
        raise InputError(f"The weights in {path} do not fit its description.") from error
    return network.eval()


def as_bytes(network: ResNet) -> bytes:
    return encode("network", network.state_dict(), network.arguments)


def encode(kind: str, tensors: Mapping[str, Tensor], description: Any) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(description)
    metadata = {"dbn_csm_format": str(FORMAT), kind: text, "crc32": _checksum(text, plain)}
    return safetensors.torch.save(plain, metadata)


def read(path: Path, kind: str) -> tuple[dict[str, Tensor], Any]:
    path.open("rb").close()  # a missing file gets Python's own error
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if int(metadata["dbn_csm_format"]) > FORMAT:
                raise InputError(f"{path} was written by a newer dbn. Upgrade dbn-toolkit.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["crc32"] != _checksum(metadata[kind], tensors):
            raise ValueError("wrong checksum")
        return tensors, json.loads(metadata[kind])
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError) as error:
        raise InputError(
            f"{path} is not a {kind} of dbn.csm, or is cut short or damaged. Copy it again, or "
            "remove it to train anew."
        ) from error


def _checksum(text: str, tensors: Mapping[str, Tensor]) -> str:
    crc = zlib.crc32(text.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"
