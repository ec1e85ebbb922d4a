"""A command with many options: its short and its full help, and a record of what it was given."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable

import click
from click.core import ParameterSource

from dbn.config.settings import SETTINGS
from dbn.errors import SettingWarning
from dbn.study.planning.invocation import Invocation

from .options import Parsed

# What -h shows, of those that a command has.
_FOR_NEWCOMERS = {
    *("--split", "--labels", "--test", "--folds", "--target", "--drop", "--group", "--joint"),
    *("--time", "--window", "--horizon"),
    *("--layers", "--depth", "--width", "--recipe", "--pretrain-layers", "--epochs"),
    *("--repeats", "--baselines", "--compare", "--metric", "--out", "--format"),
    *("--dry-run", "--device", "--config", "--model", "--lambda", "--noise"),
}
_WIDEST_FLAG = 26  # beside its help


class Command(click.Command):
    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        return ["--help", "-h"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["is_help_brief"] = "--help" not in args
        self._warn_of_repeated_lists(args)
        rest = super().parse_args(ctx, args)
        # The first list of a setting gives the columns, and a study file's come before the flags'.
        ctx.params = {
            name: None for name in ctx.default_map or () if name in ctx.params
        } | ctx.params
        return rest

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        if ctx.meta.get("is_help_brief"):
            with formatter.section("Main options"):
                formatter.write_dl(list(_brief_entries(ctx, options)), _WIDEST_FLAG)
            formatter.write_paragraph()
            formatter.write_text(f"dbn {name_of(ctx)} --help lists all {len(options)} options.")
            return
        sections = defaultdict(list)
        for option in options:
            if entry := option.get_help_record(ctx):
                sections[getattr(option, "heading", "Options")].append(entry)
        for heading, entries in sections.items():
            with formatter.section(heading):
                formatter.write_dl(entries)

    def _warn_of_repeated_lists(self, args: list[str]) -> None:
        counts = Counter(word.partition("=")[0] for word in args)
        for option in self.params:
            is_list = isinstance(option.type, Parsed) and option.type.many and not option.multiple
            if is_list and (flag := option.opts[0]).startswith("--") and counts[flag] > 1:
                message = f"Only the last {flag} counts. Give one list, with commas."
                warnings.warn(message, SettingWarning, stacklevel=1)


def name_of(ctx: click.Context) -> str:
    """Such as "sweep" or "csm run"."""
    return ctx.command_path.removeprefix(ctx.find_root().command_path).strip()


def invocation() -> Invocation:
    """Of the running command, from its flags and its study file."""
    ctx = click.get_current_context()
    given = {
        name: value
        for name, value in ctx.params.items()
        if value is not None and ctx.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    # A ResNet's --noise and --learning-rate are not the settings of those names.
    flags = {parameter.name: parameter.opts[0] for parameter in ctx.command.params}
    names = [name for name in given if name in SETTINGS and SETTINGS[name].flag == flags[name]]
    settings = {name: given.pop(name) for name in names}
    return Invocation.of(name_of(ctx), given, settings)


def _brief_entries(ctx: click.Context, options: list[click.Option]) -> Iterable[tuple[str, str]]:
    for option in options:
        if option.opts[0] in _FOR_NEWCOMERS:
            value = "" if option.is_flag else option.make_metavar(ctx)
            summary = (option.help or "").split(". ")[0].rstrip(".")
            yield f"{option.opts[0]} {value}", f"{summary}."
