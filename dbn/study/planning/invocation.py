"""How a result folder records its command: as a line for the shell, and as a study file."""

import os
import re
import shlex
import warnings
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import tomli_w

from dbn import __version__
from dbn.config.settings import SETTINGS
from dbn.data.named.catalogue import catalogue
from dbn.errors import SettingWarning

STUDY_FORMAT = 1
STUDY_FILE = "study.toml"
STUDY_HEADER = "# Written by dbn, which replaces it with the next study in this folder."

_ARGUMENTS = ("dataset", "tables", "folder")
# These say where and how a study runs, and change no result.
_INCIDENTAL = ("jobs", "scheduler", "style", "dry_run")


class Invocation(NamedTuple):
    command: str  # such as "sweep" or "csm run"
    options: dict[str, Any]  # as TOML holds them, by flag without its hyphens

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any], settings: Mapping[str, Any]) -> Self:
        """From values by their names in Python. Each may be a list."""
        flags = {}
        for name in sorted(options, key=lambda name: name not in _ARGUMENTS):
            if name == "is_regression":
                flags["regression" if options[name] else "classification"] = True
            elif name == "label_noise":
                flags["noise"] = _plain(options[name], name)
            elif name not in _INCIDENTAL:
                flags[name.removeprefix("has_").replace("_", "-")] = _plain(options[name], name)
        for name, values in settings.items():
            is_switch = bool(SETTINGS[name].rule.switch)
            flags[SETTINGS[name].flag.removeprefix("--")] = _plain(values, name, is_switch)
        return cls(command, flags)

    def line(self) -> str:
        words = ["dbn", *self.command.split()]
        for key, value in self.options.items():
            if key in _ARGUMENTS:
                words.append(as_text(value))
            elif isinstance(value, bool):
                words.append(f"--{key}" if value else f"--no-{key}")
            else:
                words += [f"--{key}", as_text(value)]
        return shlex.join(words)

    def as_toml(self, folder: Path) -> str:
        """For a file in `folder`. It has no `out`, so that a rerun trains anew."""
        content = {"version": STUDY_FORMAT, "command": self.command, **self.options}
        content.pop("out", None)
        for key, value in self.options.items():
            if key == "data-dir" or names_data_in(Path(), key, str(value)):
                content[key] = _seen_from(folder, Path(value))
        rerun = f"# To rerun: dbn {self.command} --config {STUDY_FILE} (version {__version__})"
        return "\n".join([STUDY_HEADER, rerun, tomli_w.dumps(content)])


def names_data_in(folder: Path, key: str, text: str) -> bool:
    """Whether the option names a file or a folder of data there, rather than a data set."""
    is_path = key in ("dataset", "test") and text.lower() not in (*catalogue(), "official")
    return is_path and (folder / text).exists()


def meaning_of_noise(value: Any) -> str:
    """The key `noise` is the flag of label noise, and Python's name for a number, --unit-noise."""
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if any(isinstance(item, str) and re.search("(?i)[a-z]{2}", item) for item in values):
        return "label_noise"
    message = (
        "A number as noise is added to the hidden units, and makes no label wrong. For wrong "
        'labels write noise="sym-40", or to confirm the units\' noise, unit_noise=0.4.'
    )
    warnings.warn(message, SettingWarning, stacklevel=4)
    return "unit_noise"


def as_text(value: Any) -> str:
    """As it is typed after a flag. A list within a list is a network."""
    if isinstance(value, list):
        return ",".join("-".join(map(str, v)) if isinstance(v, list) else as_text(v) for v in value)
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _plain(value: Any, name: str, is_switch: bool = False) -> Any:
    """A number, a text or a truth value, or a list of several."""
    if name == "layers" and isinstance(value, tuple):
        return "-".join(map(str, value))
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [_plain(item, name, is_switch) for item in value]
        return items[0] if len(items) == 1 else items
    if is_switch:
        return bool(value)
    value = value.item() if hasattr(value, "item") else value  # NumPy's scalars
    return value if isinstance(value, Real) else "none" if value is None else str(value)


def _seen_from(folder: Path, path: Path) -> str:
    """Relative if it was typed so, and then the folder and the data can move together."""
    if path.is_absolute() or path.resolve().drive != folder.resolve().drive:
        return str(path.absolute())
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
