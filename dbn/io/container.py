"""The one file format for weights: safetensors, with a version, a description and a checksum."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy
from safetensors import SafetensorError, safe_open

from dbn import __version__
from dbn.errors import InputError

_LOADERS = {"dbn_format": "dbn.load", "dbn_csm_format": "dbn.csm.load"}


@dataclass(frozen=True)
class Container:
    version_key: str
    version: int
    description_key: str
    title: str  # of what it holds, for messages
    framework: str = "numpy"
    serialise: Callable[..., bytes] = safetensors.numpy.save
    bytes_of: Callable[[Any], Any] = lambda tensor: tensor.tobytes()
    in_memory: Callable[[Any], Any] = lambda tensor: tensor  # a copy, if it is mapped to the file

    def encode(self, description: Any, tensors: Mapping[str, Any]) -> bytes:
        text = json.dumps(description)
        metadata = {self.version_key: str(self.version), "dbn_version": __version__}
        metadata |= {self.description_key: text, "crc32": self.checksum(text, tensors)}
        return _with_sorted_header(self.serialise(tensors, metadata))

    def read(self, path: Path) -> tuple[int, Any, dict[str, Any]]:
        """The format's version, the description and the tensors. It runs no code from the file."""
        path.open("rb").close()  # a missing file gets Python's own error
        try:
            with safe_open(path, self.framework) as file:
                metadata = file.metadata() or {}
                if self.version_key not in metadata:
                    others = (f" Use {_LOADERS[key]}." for key in metadata if key in _LOADERS)
                    remedy = "".join(others)
                    raise InputError(f"{path} is a safetensors file, but not {self.title}.{remedy}")
                if (version := int(metadata[self.version_key])) > self.version:
                    raise InputError(f"{path} was written by a newer dbn. Upgrade dbn-toolkit.")
                names = file.keys()
                tensors = {name: self.in_memory(file.get_tensor(name)) for name in names}
            text = metadata[self.description_key]
            if metadata["crc32"] != self.checksum(text, tensors):
                raise ValueError("wrong checksum")
            return version, json.loads(text), tensors
        except InputError:
            raise
        except (SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise self.damaged(path) from error

    def damaged(self, path: Path) -> InputError:
        return InputError(
            f"{path} is not {self.title}, or is cut short or damaged. Copy it again, or remove it "
            "and train anew."
        )

    def checksum(self, text: str, tensors: Mapping[str, Any]) -> str:
        crc = zlib.crc32(text.encode())
        for name in sorted(tensors):
            crc = zlib.crc32(self.bytes_of(tensors[name]), crc)
        return f"{crc:08x}"


def _with_sorted_header(content: bytes) -> bytes:
    """safetensors writes metadata in a random order, so equal models would give unequal files."""
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)  # aligns the tensors
    return b"".join([len(header).to_bytes(8, "little"), header, memoryview(content)[end:]])
