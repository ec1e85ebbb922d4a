"""--config: any command's options from a TOML file, as defaults that flags override."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from dbn.errors import InputError
from dbn.study.planning.invocation import STUDY_FORMAT, as_text, meaning_of_noise, names_data_in

from .command import name_of
from .options import Parsed

# A result folder's study file has the baselines as they were typed, and these were once accepted.
_FORMER_BASELINES = {
    "sv[mr]": "svc",
    "rf|random.forest": "forest",
    "linear|(ridge|logistic)(.regression)?": "logistic",
    "gradient.boosting": "boosting",
    "label.spreading": "spreading",
}


def add_config_option(command: click.Command) -> None:
    """To a command, or to every command of a group."""
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            add_config_option(inner)
        return
    option = click.Option(
        ["--config"],
        metavar="FILE",
        is_eager=True,
        expose_value=False,
        callback=_take_defaults,
        help="Take options from this TOML file. Flags override it.",
    )
    command.params.append(option)


def _take_defaults(ctx: click.Context, option: click.Parameter, name: str | None) -> None:
    if name is not None:
        parameters = [parameter for parameter in ctx.command.params if parameter is not option]
        ctx.default_map = _read(Path(name), _by_key(parameters), name_of(ctx))


def _read(path: Path, parameters: dict[str, click.Parameter], name: str) -> dict[str, Any]:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read --config {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(
            f'{path} is not TOML in UTF-8: {error}. Write lines such as split = "S25-U75-T25" '
            "and momentum = [0, 0.5]."
        ) from error
    if (version := content.pop("version", STUDY_FORMAT)) != STUDY_FORMAT:
        raise InputError(
            f"{path} has version {version!r}, and this dbn reads {STUDY_FORMAT}. "
            "Upgrade dbn-toolkit."
        )
    meant_for, given = content.pop("command", name), {}
    for key, value in content.items():
        if (plain := key.lower().replace("_", "-").lstrip("-")) not in parameters:
            hints = [f"Is it {near}?" for near in get_close_matches(plain, parameters, 1)]
            if isinstance(value, dict):
                hints = [f"Remove the line [{key}]: a study file has no sections."]
            elif meant_for != name:
                hints = [f"The file is for dbn {meant_for}."]
            hint = hints[0] if hints else f"See dbn {name} --help."
            raise InputError(f"{path}: {key!r} is not an option of dbn {name}. {hint}")
        if plain == "noise" and "label-noise" in parameters:
            plain = meaning_of_noise(value).replace("_", "-")
        if (parameter := parameters[plain]).name in given:
            raise InputError(f"{path}: {key!r} sets an option a second time. Keep one of the two.")
        try:
            given[str(parameter.name)] = _default(parameter, plain, value, path.parent)
        except ValueError as error:
            raise InputError(f"{path}: {key} {error}; got {value!r}.") from error
    return given


def _by_key(parameters: list[click.Parameter]) -> dict[str, click.Parameter]:
    """By each of their flags, and by their names in Python and in the help."""
    found = {}
    for parameter in parameters:
        others = [parameter.name or "", parameter.human_readable_name.lower()]
        for name in (*others, *parameter.opts, *parameter.secondary_opts):
            found[name.lstrip("-").replace("_", "-")] = parameter
    return found


def _default(parameter: click.Parameter, key: str, value: Any, folder: Path) -> Any:
    """All but switches as text, or click would take 1.5 and true for whole numbers."""
    values = value if isinstance(value, list) else [value]
    if not values or any(isinstance(item, dict) for item in values):
        raise ValueError("needs a value, or a list of values")
    is_repeated = parameter.multiple or parameter.nargs != 1
    if isinstance(parameter, click.Option) and parameter.is_flag:
        if not all(isinstance(v, bool) for v in values) or (values[1:] and not is_repeated):
            raise ValueError("must be true or false, without quotes")
        states = [state != (f"--{key}" in parameter.secondary_opts) for state in values]
        return states if is_repeated else states[0]
    if key == "baselines":
        return (
            ("default" if value else "none")
            if isinstance(value, bool)
            else _renamed(as_text(values))
        )
    if key == "layers" and isinstance(kind := parameter.type, Parsed) and not kind.many:
        values = [values] if all(isinstance(size, int) for size in values) else values
    if is_repeated:
        return [as_text([item]) for item in values]
    return _located(parameter, as_text(values), folder)


def _renamed(baselines: str) -> str:
    for former, name in _FORMER_BASELINES.items():
        baselines = re.sub(rf"(?i)\b({former})\b", name, baselines)
    return baselines


def _located(parameter: click.Parameter, text: str, folder: Path) -> str:
    """A path counts from the study file, unless what it names is not there."""
    path, kind = folder / text, parameter.type
    if isinstance(kind, click.Path):
        return str(path) if text and (path.exists() or not kind.exists) else text
    return str(path) if names_data_in(folder, str(parameter.name), text) else text
