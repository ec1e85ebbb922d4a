"""--config: any command's options from a TOML file, as if they had been typed."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from dbn.errors import InputError
from dbn.study.planning.invocation import STUDY_FORMAT, Invocation, as_text

from .options import Parsed
from .setting_flags import TrainingCommand

# Each parameter's texts or, for a switch, its states, in the order in which they were given.
Given = dict[click.Parameter, list[Any]]

_OPTION = click.Option(
    ["--config"],
    metavar="FILE",
    expose_value=False,
    help="Take options from this TOML file. Flags override it.",
)


def with_config(
    command: click.Command, names: list[str], words: list[str], ctx: click.Context
) -> list[str]:
    """The words after a command's name, with its study file's. Notes them in `ctx.meta`."""
    if isinstance(command, click.Group):
        if not (inner := command.get_command(ctx, words[0]) if words else None):
            return words
        return [words[0], *with_config(inner, [*names, words[0]], words[1:], ctx)]
    if _OPTION not in command.params:
        command.params.append(_OPTION)
    own = click.Context(command, ctx, names[-1])
    spelt = command.spelt_out(own, words) if isinstance(command, TrainingCommand) else words
    found, surplus, order = command.make_parser(own).parse_args(list(spelt))
    if "help" in found or surplus:
        return words
    given = {p: values for p in order if (values := _typed_values(found.get(p.name or "")))}
    if _OPTION in given:
        given = _read(Path(given.pop(_OPTION)[0]), command, " ".join(names)) | given
        words = _words(given, command)
    ctx.meta["invocation"] = Invocation(" ".join(names), dict(map(_entry, given.items())))
    return words


def _typed_values(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple) else [value]
    return [item for item in values if isinstance(item, str | bool)]


def _read(path: Path, command: click.Command, name: str) -> Given:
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
    meant_for, parameters = content.pop("command", name), _parameters(command)
    given: Given = {}
    for key, value in content.items():
        if (plain := key.lower().replace("_", "-").lstrip("-")) not in parameters:
            hints = [f"Is it {near}?" for near in get_close_matches(plain, parameters, 1)]
            if isinstance(value, dict):
                hints = [f"Remove the line [{key}]: a study file has no sections."]
            elif meant_for != name:
                hints = [f"The file is for dbn {meant_for}."]
            hint = hints[0] if hints else f"See dbn {name} --help."
            raise InputError(f"{path}: {key!r} is not an option of dbn {name}. {hint}")
        if (parameter := parameters[plain]) in given:
            raise InputError(f"{path}: {key!r} sets an option a second time. Keep one of the two.")
        try:
            given[parameter] = _values(parameter, plain, value, path.parent)
        except ValueError as error:
            raise InputError(f"{path}: {key} {error}; got {value!r}.") from error
    return given


def _parameters(command: click.Command) -> dict[str, click.Parameter]:
    """By each of their flags, and by their names in Python and in the help."""
    found = {}
    for parameter in (p for p in command.params if p is not _OPTION):
        others = [parameter.name or "", parameter.human_readable_name.lower()]
        for name in (*others, *parameter.opts, *parameter.secondary_opts):
            found[name.lstrip("-").replace("_", "-")] = parameter
    return found


def _values(parameter: click.Parameter, key: str, value: Any, folder: Path) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    if not values or any(isinstance(item, dict) for item in values):
        raise ValueError("needs a value, or a list of values")
    if _is_switch(parameter):
        if not all(isinstance(v, bool) for v in values) or (values[1:] and not parameter.multiple):
            raise ValueError("must be true or false, without quotes")
        return [state != (f"--{key}" in parameter.secondary_opts) for state in values]
    if parameter.name == "baselines" and isinstance(value, bool):
        return ["default" if value else "none"]
    if parameter.name == "layers" and isinstance(kind := parameter.type, Parsed) and not kind.many:
        values = [values] if all(isinstance(size, int) for size in values) else values
    is_repeated = parameter.multiple or parameter.nargs != 1
    texts = [as_text([item]) for item in values] if is_repeated else [as_text(values)]
    return [_located(parameter, text, folder) for text in texts]


def _located(parameter: click.Parameter, text: str, folder: Path) -> str:
    """A path counts from the study file, unless what it names is not there."""
    path, kind = folder / text, parameter.type
    if isinstance(kind, click.Path):
        return str(path) if text and (path.exists() or not kind.exists) else text
    return str(path) if parameter.name in ("dataset", "test") and path.is_file() else text


def _words(given: Given, command: click.Command) -> list[str]:
    options = []
    for parameter, values in given.items():
        if _is_switch(parameter):
            on, off = parameter.opts[:1], parameter.secondary_opts[:1]
            options += [flag for state in values for flag in (on if state else off)]
        elif isinstance(parameter, click.Option):
            options += [f"{max(parameter.opts, key=len)}={text}" for text in values]
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    return [*options, "--", *(text for p in arguments for text in given.get(p, ()))]


def _entry(item: tuple[click.Parameter, list[Any]]) -> tuple[str, Any]:
    parameter, values = item
    is_off = values == [False] and parameter.secondary_opts
    flag = max(parameter.opts, key=len)
    if is_off and not parameter.secondary_opts[0].startswith("--no-"):
        flag, values = parameter.secondary_opts[0], [True]
    return flag.removeprefix("--"), values if values[1:] else values[0]


def _is_switch(parameter: click.Parameter) -> bool:
    return isinstance(parameter, click.Option) and parameter.is_flag
