"""A command with its options, as a line for the shell and as a study file."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from dbn import __version__

STUDY_FORMAT = 1
STUDY_FILE = "study.toml"
STUDY_HEADER = "# Written by dbn, which replaces it with the next study in this folder."

_ARGUMENTS = ("dataset", "tables", "folder")
_PATHS = ("dataset", "test", "data-dir")
# These say where and how a study runs, and change no result.
_INCIDENTAL = ("jobs", "scheduler", "traceback", "format", "float", "dry-run")


class Invocation(NamedTuple):
    command: str  # such as "sweep" or "csm run"
    options: dict[str, Any]  # by flag, without its hyphens: a text or a switch, or a list of them

    def line(self) -> str:
        words = ["dbn", *self.command.split()]
        for key, value in self._study().items():
            if key in _ARGUMENTS:
                words.append(as_text(value))
            elif isinstance(value, bool):
                words.append(f"--{key}" if value else f"--no-{key}")
            else:
                words += [f"--{key}", as_text(value)]
        return shlex.join(words)

    def as_toml(self, folder: Path) -> str:
        """For a file in `folder`. It has no `out`, so that a rerun trains anew."""
        lines = [
            STUDY_HEADER,
            f"# To rerun: dbn {self.command} --config {STUDY_FILE} (version {__version__})",
        ]
        lines += [f"version = {STUDY_FORMAT}", f"command = {_toml(self.command)}"]
        for key, value in self._study().items():
            if key in _PATHS and (Path(value).is_dir() if "dir" in key else Path(value).is_file()):
                value = _seen_from(folder, Path(value))
            elif (
                isinstance(value, str) and "," in value and key not in ("target", "group", "sheet")
            ):
                value = value.split(",")
            lines += [f"{key} = {_toml(value)}"] * (key != "out")
        return "\n".join([*lines, ""])

    def _study(self) -> dict[str, Any]:
        keys = sorted(self.options, key=lambda key: key not in _ARGUMENTS)
        return {key: self.options[key] for key in keys if key not in _INCIDENTAL}


def as_text(value: Any) -> str:
    """As it is typed after a flag. A list within a list is a network."""
    if isinstance(value, list):
        return ",".join("-".join(map(str, v)) if isinstance(v, list) else as_text(v) for v in value)
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _seen_from(folder: Path, path: Path) -> str:
    """Relative if it was typed so, and then the folder and the data can move together."""
    if path.is_absolute() or path.resolve().drive != folder.resolve().drive:
        return str(path.absolute())
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    # Only numbers that are read back as the same text: 1.10 may be a column's name.
    if isinstance(value, str) and re.fullmatch(r"(0|[1-9][0-9]{0,8})(\.[0-9]{0,3}[1-9])?", value):
        return value
    return json.dumps(value, ensure_ascii=False)
