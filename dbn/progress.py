"""Training reports its progress to whoever listens, in units that roughly follow time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

log = logging.getLogger(__name__)  # lines that announce or follow a wait

_listener: ContextVar[Callable[[float], object] | None] = ContextVar("listener", default=None)
_bar: ContextVar[Any] = ContextVar("bar", default=None)

_SECONDS_BEFORE_A_BAR = 1
_FLOPS_PER_UNIT = 50  # a sigmoid takes about as long as this much of a matrix product


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    """Hand over what the library logs: what it read, and how far it is."""
    logger = logging.getLogger("dbn")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def listening(listener: Callable[[float], object]) -> Iterator[None]:
    """Call `listener(work)` after each epoch on this thread. It may raise to stop training."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def uncounted() -> Iterator[None]:
    """For work that no estimate foresaw. The listener still gets its chance to stop it."""
    outer = _listener.get() or (lambda work: None)
    with listening(lambda work: outer(0)):
        yield


def report(work: float) -> None:
    if listener := _listener.get():
        listener(work)


@contextmanager
def bar(title: str, n_steps: int, unit: str = "step") -> Iterator[None]:
    """Show the steps that `advance` counts, on a terminal or in a notebook, if nobody listens."""
    from tqdm.auto import tqdm

    is_quiet = True if _listener.get() or _bar.get() is not None else None
    options: Any = {"disable": is_quiet, "leave": False, "delay": _SECONDS_BEFORE_A_BAR}
    with tqdm(desc=title, total=n_steps, unit=unit, **options) as shown:
        token = _bar.set(shown)
        try:
            yield
        finally:
            _bar.reset(token)


def advance(n_steps: int, work: float = 0) -> None:
    """Move the bar on, and report."""
    if (shown := _bar.get()) is not None:
        shown.update(n_steps)
    report(work)


def cd_work(n_rows: int, n_visible: int, n_hidden: int) -> float:
    """One epoch of CD-1: five products."""
    return n_rows * (10.0 * n_visible * n_hidden + _FLOPS_PER_UNIT * (n_visible + 3 * n_hidden))


def gibbs_work(n_chains: int, n_visible: int, n_hidden: int) -> float:
    """One step up and down."""
    return n_chains * (4.0 * n_visible * n_hidden + _FLOPS_PER_UNIT * (n_visible + n_hidden))


def network_work(n_rows: float, sizes: Sequence[int]) -> float:
    """One epoch through layers of these sizes, input and output included: three products each."""
    return n_rows * (6.0 * sum(a * b for a, b in pairwise(sizes)) + _FLOPS_PER_UNIT * sum(sizes))
