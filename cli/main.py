"""The command group, and what happens around every command."""

import errno
import os
import sys
from typing import Any

import click

from dbn import __version__
from dbn.errors import FORESEEN_FAILURES, InputError

from . import codes, models, rows, study
from .config import add_config_option
from .csm import csm
from .interrupts import stop_now
from .messages import reporting


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting():
                return super().invoke(ctx)
        except click.UsageError as error:
            raise _Mistake(error.format_message()) from error
        except InputError as error:
            raise _Mistake(str(error)) from error
        except (*FORESEEN_FAILURES, ConnectionAbortedError) as error:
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
    Does pretraining help when only 100 or 300 digits have labels?
      dbn run mnist10k --labels 100,300 --layers 500 --pretrain-layers all,0 --repeats 5

    \b
    With a table of your own:
      dbn fit train.csv --target species --out model.dbn
      dbn predict model.dbn new.csv
    """


for command in (*study.COMMANDS, csm, *models.COMMANDS, *rows.COMMANDS, *codes.COMMANDS):
    commands.add_command(command)
add_config_option(commands)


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
