"""BLAS and LAPACK round differently on each number of threads, so a fit gives them one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()  # the limit is the process's, and fits run on several threads
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
