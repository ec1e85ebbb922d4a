"""Writing a file so that a crash or a full disk leaves the old one, or none, but never a part."""

import os
import uuid
from pathlib import Path

from .errors import StorageError


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    """The same, with a message for the user if it fails."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
