"""The `dbn` program. It imports nothing slow before it is ready for Ctrl-C."""

from importlib import import_module

from .interrupts import stop_now, watch_for_ctrl_c


def main() -> None:
    interrupted = watch_for_ctrl_c()
    try:
        import_module("dbn_cli.main").run_commands()
    except SystemExit:
        raise
    except BaseException as error:
        # An import that is interrupted may raise something else.
        if isinstance(error, KeyboardInterrupt) or interrupted.wait(0.05):
            stop_now()
        raise
