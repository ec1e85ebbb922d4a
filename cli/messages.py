"""Notes, progress and warnings, which go to stderr."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from tqdm import tqdm

from dbn import progress
from dbn.errors import BY_GRAVITY
from dbn.text import printable


def tell(*lines: str) -> None:
    for line in lines:
        with tqdm.external_write_mode(sys.stderr):  # above a progress bar, if there is one
            click.echo(printable(line), err=True)


@contextmanager
def reporting() -> Iterator[None]:
    """Around a command. Each warning is shown once, before the next wait or at the end."""
    reporter = _Reporter()
    with warnings.catch_warnings(), progress.logging_to(reporter):
        for category in BY_GRAVITY:
            warnings.simplefilter("always", category)
        warnings.showwarning = reporter.hold
        try:
            yield
        finally:
            reporter.show_warnings()


class _Reporter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._held: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == progress.log.name:
            self.show_warnings()
        tell(record.getMessage())

    def hold(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (text := str(message)) not in self._seen:
            self._seen.add(text)
            ranks = (rank for rank, kind in enumerate(BY_GRAVITY) if issubclass(category, kind))
            self._held.append((next(ranks, len(BY_GRAVITY)), text))

    def show_warnings(self) -> None:
        held, self._held = self._held, []
        tell(*(f"Warning: {text}" for _, text in sorted(held, key=lambda pair: pair[0])))
