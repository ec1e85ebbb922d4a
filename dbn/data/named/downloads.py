"""Downloading a file, with progress, from where an earlier attempt stopped."""

import hashlib
import sys
from http import HTTPStatus
from pathlib import Path

import requests
from tqdm import tqdm

from dbn.errors import InputError

_TIMEOUT_SECONDS = 30
_BYTES_AT_ONCE = 2**14


def download(address: str, sha256: str, path: Path) -> None:
    """`path` appears only once its checksum is right."""
    part = path.with_name(f"{path.name}.part")
    try:
        if path.is_file() and _checksum(path) == sha256:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        # What an earlier attempt left may be damaged, and then the file is fetched once more.
        for _ in range(1 + part.exists()):
            _complete(address, part)
            if _checksum(part) == sha256:
                part.replace(path)
                return
            part.unlink()
        cause = "its checksum is wrong"
    except requests.HTTPError as error:
        cause = f"HTTP {error.response.status_code}"
    except OSError as error:
        cause = error.strerror or "the connection failed"
    if not _size(part) and part.is_file():
        part.unlink()
    resuming = " The same command resumes it." * bool(_size(part))
    raise InputError(
        f"Could not download {path.name} ({cause}).{resuming}\n"
        f"Get it from {address} and put it in {path.parent}, or name its folder with --data-dir."
    )


def _complete(address: str, part: Path) -> None:
    """A connection that breaks is made again, as long as each one gets further."""
    while True:
        before = _size(part)
        try:
            return _append(address, part)
        except requests.RequestException:
            if _size(part) <= before:
                raise


def _append(address: str, part: Path) -> None:
    headers = {"Accept-Encoding": "identity"}  # a range counts the bytes as they are stored
    if start := _size(part):
        headers["Range"] = f"bytes={start}-"
    with requests.get(address, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left
        response.raise_for_status()
        start *= response.status_code == HTTPStatus.PARTIAL_CONTENT  # a server may ignore a range
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        verb = "Resuming" if start else "Downloading"
        with (
            part.open("ab" if start else "wb") as file,
            tqdm(
                desc=f"{verb} {part.stem}",
                total=total,
                initial=start,
                unit="B",
                unit_scale=True,
                mininterval=0.1 if sys.stderr.isatty() else 30,  # a log gets progress too
                miniters=1,
            ) as bar,
        ):
            for content in response.iter_content(_BYTES_AT_ONCE):
                bar.update(file.write(content))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _size(part: Path) -> int:
    return part.stat().st_size if part.is_file() else 0
