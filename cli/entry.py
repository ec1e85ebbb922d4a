"""The `dbn` program. It imports nothing slow before it is ready for Ctrl-C."""

import os
import signal
import socket
import threading
import time
from typing import NoReturn

_GRACE_SECONDS = 0.8  # for the main thread to tidy up


def main() -> None:
    interrupted = _watch_for_ctrl_c()
    try:
        from .main import run_commands

        run_commands()
    except BaseException as error:
        # An import that is interrupted may raise something else.
        if isinstance(error, KeyboardInterrupt) or interrupted.wait(_patience(error)):
            stop_now()
        raise


def stop_now() -> NoReturn:
    """A normal exit would wait for threads that are compiling or training."""
    os.write(2, b"\nInterrupted.\n")
    os._exit(130)


def _patience(error: BaseException) -> float:
    return 0 if isinstance(error, SystemExit) else 0.05


def _watch_for_ctrl_c() -> threading.Event:
    """Python runs no handler while the main thread is in a kernel or in the compiler."""
    interrupted, (reader, writer) = threading.Event(), socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())

    def watch() -> None:
        while reader.recv(1) != bytes([signal.SIGINT]):
            pass
        interrupted.set()
        time.sleep(_GRACE_SECONDS)
        stop_now()

    threading.Thread(target=watch, daemon=True).start()
    return interrupted
