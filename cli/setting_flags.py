"""A flag for each training setting, made from its declaration."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import click

from dbn.config.recipes import check_values
from dbn.config.settings import SETTINGS, Phase, Setting

from .command import Command
from .options import Parsed, bundle, section

_ANSWERS = dict.fromkeys(["yes", "true", "on"], True) | dict.fromkeys(["no", "false", "off"], False)
_SWITCHES = {setting.flag for setting in SETTINGS.values() if setting.rule.switch}


def setting_flags(many: bool = False, without: Collection[str] = ()) -> Callable[[Any], Any]:
    """With `many` each takes a list. One that is not given comes as None."""
    settings = [setting for name, setting in SETTINGS.items() if name not in without]
    settings.sort(key=lambda setting: (setting.name != "recipe", [*Phase].index(setting.phase)))
    return bundle(*(section(_heading(s), _flag(s, many)) for s in settings))


class TrainingCommand(Command):
    """Lets a setting's switch take yes or no, as in --centred no,yes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            flag, _, text = word.partition("=")
            if words and words[-1] in _SWITCHES and _answers(word):
                flag, text = words.pop(), word
            if flag in _SWITCHES and (answers := _answers(text)):
                words += [flag if answer else _negated(flag) for answer in answers]
            else:
                words.append(word)
        return super().parse_args(ctx, words)


def _heading(setting: Setting) -> str:
    return "Network" if setting.name == "recipe" else setting.phase.value.capitalize()


def _flag(setting: Setting, many: bool) -> Callable[[Any], Any]:
    text = setting.help
    if setting.values["standard"] is not None and setting.name != "recipe":
        text += f"  [default: {setting.describe_values()}]"
    if switch := setting.rule.switch:

        def values(ctx: click.Context, param: click.Parameter, given: tuple[bool, ...]) -> Any:
            chosen = [switch[0] if is_on else switch[1] for is_on in given]
            return None if not chosen else chosen if many else chosen[-1]

        names = f"{setting.flag}/{_negated(setting.flag)}", setting.name
        return click.option(*names, multiple=True, default=(), callback=values, help=text)
    metavar = "|".join(setting.rule.choices) or ("N" if setting.rule.parse is int else "X")
    kind = Parsed(metavar, partial(_parse, setting), many)
    return click.option(
        setting.flag, setting.name, type=kind, metavar=metavar + ",…" * many, help=text
    )


def _parse(setting: Setting, text: str) -> Any:
    if text.lower() == "none" and setting.values["standard"] is None:
        return None
    try:
        value = setting.rule.parse(text)
    except ValueError:
        value = text
    if "," in text:
        raise ValueError(f"{text!r} is several values. To compare them, use dbn sweep.")
    check_values({setting.name: value})
    return value


def _answers(text: str) -> list[bool]:
    words = re.split(r"\s*,\s*", text.lower())
    return [_ANSWERS[word] for word in words] if _ANSWERS.keys() >= set(words) else []


def _negated(flag: str) -> str:
    return f"--no-{flag.removeprefix('--')}"
