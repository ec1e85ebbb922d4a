"""Ending at once on Ctrl-C."""

import os
import signal
import socket
import threading
import time
from typing import NoReturn

_GRACE_SECONDS = 0.8  # for the main thread to tidy up


def stop_now() -> NoReturn:
    """A normal exit would wait for threads that are compiling or training."""
    os.write(2, b"\nInterrupted.\n")
    os._exit(130)


def watch_for_ctrl_c() -> threading.Event:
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
