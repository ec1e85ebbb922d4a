"""A flag for each training setting, made from its declaration."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import click

from dbn.config.recipes import check_values
from dbn.config.settings import SETTINGS, Phase, Setting

from .options import Parsed, bundle

_ANSWERS = dict.fromkeys(["yes", "true", "on"], True) | dict.fromkeys(["no", "false", "off"], False)
_SWITCHES = {setting.flag for setting in SETTINGS.values() if setting.rule.switch}
_HEADINGS = {
    Phase.INPUT: "Input",
    Phase.PRETRAINING: "Pretraining",
    Phase.FINE_TUNING: "Fine-tuning",
}


def setting_flags(many: bool = False, without: Collection[str] = ()) -> Callable[[Any], Any]:
    """With `many` each takes a list. One that is not given comes as None."""
    return bundle(*(_flag(s, many) for name, s in SETTINGS.items() if name not in without))


class TrainingCommand(click.Command):
    """Lists the settings apart from the other options, and lets a switch take yes or no."""

    def spelt_out(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The words as click can read them."""
        words: list[str] = []
        for word in args:
            flag, _, text = word.partition("=")
            if words and words[-1] in _SWITCHES and _answers(word):
                flag, text = words.pop(), word
            if flag in _SWITCHES and (answers := _answers(text)):
                words += [flag if answer else _negated(flag) for answer in answers]
            else:
                words.append(word)
        for index in reversed(range(len(words))):
            if words[index] == "--baselines" and self._is_bare(ctx, words, index):
                words[index] += "=default"
        return words

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = self.spelt_out(ctx, args)
        flags = Counter(word.partition("=")[0] for word in words)
        for setting in SETTINGS.values():
            if (
                flags[setting.flag] > 1
                and not setting.rule.switch
                and ctx.info_name in ("sweep", "fit")
            ):
                click.echo(
                    f"Warning: only the last {setting.flag} counts. Give one list.", err=True
                )
        return super().parse_args(ctx, words)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {
            h: [] for h in ["Options", *_HEADINGS.values()]
        }
        for parameter in self.get_params(ctx):
            setting = SETTINGS.get(parameter.name or "") if parameter.name != "recipe" else None
            if isinstance(parameter, click.Option) and (entry := parameter.get_help_record(ctx)):
                sections[_HEADINGS[setting.phase] if setting else "Options"].append(entry)
        for heading, entries in sections.items():
            with formatter.section(heading):
                formatter.write_dl(entries)

    def _is_bare(self, ctx: click.Context, words: list[str], index: int) -> bool:
        """What follows --baselines names them, unless the command needs it as its argument."""
        if not re.match(r"[^-0-9]", "".join(words[index + 1 : index + 2])):
            return True
        named = [f"{word}=default" if word == "--baselines" else word for word in words[:index]]
        found = self.make_parser(ctx).parse_args([*named, *words[index:]])[0]
        argument = found.get(self.params[0].name or "")
        return "config" not in found and not (isinstance(argument, str | tuple) and argument)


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
