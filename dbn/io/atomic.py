"""Writing a file so that a crash or a full disk leaves the old one, or none, but never a part."""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from dbn.errors import InputError, StorageError


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A link is followed, and a file that is replaced keeps its permissions."""
    path = Path(os.path.realpath(path))
    mode = _mode_to_keep(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if mode is not None:
                partial.chmod(mode)
            yield file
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


def check_destination(path: Path) -> None:
    """Before the work whose result is to go there."""
    try:
        _mode_to_keep(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"Cannot write in {path.parent}. Name a folder that exists.")


def _mode_to_keep(path: Path) -> int | None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    return stat.S_IMODE(mode)
