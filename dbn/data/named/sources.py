"""Where a named data set's files are: in the package, the user's folder or the download cache."""

import os
import re
import zipfile
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from platformdirs import user_cache_path

from dbn.errors import InputError

from .catalogue import Entry
from .originals import blaming


def candidates(entry: Entry, data_dir: Path | None, download: bool) -> Iterator[list[Traversable]]:
    """Yield each set of files that may be the data set's. The last resort is to download them."""
    if not entry.downloads:
        yield [files("dbn_datasets") / name for name in entry.files]
        return
    if data_dir := data_dir or _from_environment("DBN_DATA_DIR"):
        if not data_dir.is_dir():
            raise InputError(f"{data_dir} is not a folder. Check --data-dir or DBN_DATA_DIR.")
        below = (path for path in data_dir.iterdir() if os.access(path, os.R_OK | os.X_OK))
        named_first = sorted(
            below, key=lambda path: (_plain(path.name) != _plain(entry.name), path)
        )
        for folder in [data_dir, *named_first]:
            if found := _files_in(folder, entry):
                yield found

    from . import downloads

    cache = (_from_environment("DBN_CACHE_DIR") or user_cache_path("dbn")) / entry.name
    if not _files_in(cache, entry):
        if not download:
            raise FileNotFoundError(cache)
        for address, sha256 in entry.downloads.items():
            downloads.download(address, sha256, cache / _file_name(address))
    yield _files_in(cache, entry)


def _from_environment(name: str) -> Path | None:
    return Path(value).expanduser() if (value := os.environ.get(name)) else None


def _plain(name: str) -> str:
    """A file's name without what browsers and archivers change: case, punctuation, compression."""
    return re.sub(r"\.(gz|z)$|[^a-z0-9]", "", name.lower())


def _file_name(address: str) -> str:
    return address.rpartition("/")[2]


def _files_in(folder: Path, entry: Entry) -> list[Traversable]:
    """All of the entry's files, loose or inside its archive, or else none."""
    if not folder.is_dir():
        return []
    present: dict[str, Traversable] = {
        _plain(path.name): path for path in sorted(folder.iterdir()) if path.is_file()
    }
    for name in map(_file_name, entry.downloads):
        if name.endswith(".zip") and (archive := present.get(_plain(name))):
            with blaming(archive):
                members = zipfile.Path(str(archive)).iterdir()
                present = {_plain(member.name): member for member in members} | present
    wanted = [_plain(name) for name in entry.files]
    if entry.format == "cifar":
        return _cifar_files(present, wanted, entry)
    return [present[name] for name in wanted] if present.keys() >= set(wanted) else []


def _cifar_files(
    present: dict[str, Traversable], wanted: list[str], entry: Entry
) -> list[Traversable]:
    """The test batch with any of the training batches, or else the archive."""
    batches = [present[name] for name in wanted if name in present]
    if wanted[-1] in present and len(batches) > 1:
        return batches
    archives = (_plain(_file_name(address)) for address in entry.downloads)
    return [present[name] for name in archives if name in present]
