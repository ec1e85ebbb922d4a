"""A track is a kind of run, with its own tables and figures: a package in `tracks/`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from dbn.errors import InputError

from .report.rendering import Table
from .run import Record
from .store import Store, View


@dataclass(frozen=True)
class Track:
    """These methods are functions of the track's modules `report` and `figures`."""

    name: str

    def tables_of(self, view: View) -> list[Table]:
        return self._module("report").tables_of(view)

    def annotated(self, view: View) -> list[Record]:
        """The runs, with what their cells add to them."""
        return self._module("report").annotated(view)

    def long_rows(self, view: View) -> Iterator[tuple[Record, Record]]:
        """Each cell's settings and scores."""
        return self._module("report").long_rows(view)

    def wide_table(self, view: View) -> Table | None:
        """For CSV, if the scores fit a plain table. By default that is the first one."""
        own = getattr(self._module("report"), "wide_table", None)
        return own(view) if own else self.tables_of(view)[0]

    def joined(self, views: Sequence[View]) -> list[View]:
        """The views as a report shows them. By default they stay apart."""
        return getattr(self._module("report"), "joined", list)(views)

    def details_of(self, view: View) -> list[Table]:
        """Tables that only the report's page has room for."""
        return getattr(self._module("report"), "details_of", lambda view: [])(view)

    def findings_of(self, view: View) -> list[str]:
        """Sentences, of which the first is the answer."""
        return self._module("report").findings_of(view)

    def figures_of(self, view: View, store: Store, width: float) -> Iterator[tuple[str, str, Any]]:
        """A file name, a title, and a figure of so many inches or None."""
        return self._module("figures").figures_of(view, store, width)

    def _module(self, part: str) -> Any:
        """Imported late, since only reports need matplotlib."""
        if not (self.name.isidentifier() and find_spec(package := f"dbn.study.tracks.{self.name}")):
            raise InputError(f"The track {self.name!r} is from a newer dbn. Upgrade dbn-toolkit.")
        return import_module(f"{package}.{part}")
