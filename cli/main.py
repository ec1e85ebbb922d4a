"""The command group, and what happens around every command."""

import errno
import os
import sys
from typing import Any

import click

from dbn import __version__
from dbn.errors import DivergenceError, GPUMemoryError, InputError, StorageError

from . import models, rows
from .commands.csm import csm
from .commands.study import datasets, diagnose, report, reproduce, run, sweep
from .config import with_config
from .interrupts import stop_now
from .messages import reporting


class _Commands(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, words = super().resolve_command(ctx, args)
        if name and command and not ctx.resilient_parsing:
            words = with_config(command, [name], words, ctx)
        return name, command, words

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting():
                return super().invoke(ctx)
        except click.UsageError as error:
            raise _Mistake(error.format_message()) from error
        except InputError as error:
            raise _Mistake(str(error)) from error
        except (DivergenceError, GPUMemoryError, StorageError, ConnectionAbortedError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "Out of memory. Use fewer rows or smaller layers."
            ) from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly
                raise
            name = f"{str(error.filename)[:80]}: " if error.filename else ""
            raise click.ClickException(f"{name}{error.strerror or error}.") from error
        except KeyboardInterrupt:
            stop_now()


class _Mistake(click.ClickException):
    """One line, without the usage text."""

    exit_code = 2


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dbn")
def commands() -> None:
    """Deep belief networks: pretrain with contrastive divergence, fine-tune with Rprop.

    \b
    Try:
      dbn run penbased --split S25-U75-T25,S25-T25 --layers 60-45-30 --repeats 5
    """


for command in (run, sweep, reproduce, report, diagnose, csm, datasets):
    commands.add_command(command)
for command in (*models.COMMANDS, *rows.COMMANDS):
    commands.add_command(command)


def run_commands() -> None:
    # The tables have ± and α, which a redirected stream's default encoding may lack.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        os.write(sys.stdout.fileno(), b"")  # so that no training ends with nowhere to print
        commands()
    except OSError as error:
        sys.exit(f"Error: Cannot print the results: {error.strerror}.")
    finally:
        _flush_or_drop_output()


def _flush_or_drop_output() -> None:
    """What could not be written has been reported, and Python would complain of it again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
