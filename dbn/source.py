"""Telling one state of this package's code from another, which its version number cannot."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest(folder: str = "") -> str:
    """Of all Python files in the package, or in one of its folders and those below."""
    files = sorted((Path(__file__).parent / folder).rglob("*.py"), key=Path.as_posix)
    text = "\0".join(path.read_text("utf-8") for path in files)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
