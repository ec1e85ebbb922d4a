"""Result folders. docs/results.md describes the format."""

import hashlib
import io
import json
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from ..errors import InputError, StorageError
from ..files import write_atomically
from .metrics import METRICS
from .runs import Record, Result

FORMAT = 1

# Raise this when a change to the library alters what the same settings compute. Runs stored
# before then still open, but are not reused.
METHOD_REVISION = 1


class View(NamedTuple):
    """The runs that one command asked for, in the order of its table."""

    records: list[Record]
    paper_table: int | None = None
    metric: str = "accuracy"


def run_id(settings: Record) -> str:
    return _digest(json.dumps([METHOD_REVISION, settings], sort_keys=True).encode())


class Store:
    """Every file is written whole under a name that follows from what it describes."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Name a folder, such as results/.")
        self.folder = folder
        self.damaged: set[Path] = set()

    def add_view(self, view: View) -> None:
        outcomes = (*METRICS, "seconds", "error")
        planned = [{k: v for k, v in run.items() if k not in outcomes} for run in view.records]
        name = _digest(repr([view.paper_table, [run["id"] for run in planned]]).encode())
        self._write_json(f"tables/{name}.json", {**view._asdict(), "records": planned})

    def add_run(self, record: Record, result: Result | None) -> None:
        content: dict[str, Any] = {"record": record, "versions": _versions()}
        if result:
            curves = result.curves.items()
            content["curves"] = {name: [float(f"{y:.4g}") for y in ys] for name, ys in curves if ys}
        if result and result.filters is not None:
            picture = io.BytesIO()
            np.save(picture, result.filters)
            content["filters"] = _digest(picture.getvalue())
            self._write(f"filters/{content['filters']}.npy", picture.getvalue())
        self._write_json(f"runs/{record['id']}.json", content)

    def run(self, name: str) -> dict[str, Any]:
        """All that is stored of a run, or nothing."""
        return self._read(self.folder / "runs" / f"{Path(name).name}.json", "record")

    def record(self, name: str) -> Record | None:
        return self.run(name).get("record")

    def filters(self, name: str) -> np.ndarray | None:
        if not (digest := self.run(name).get("filters")):
            return None
        path = self.folder / "filters" / f"{Path(digest).name}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            self.damaged.add(path)
            return None

    def views(self) -> list[View]:
        """The stored tables, without those that a larger one contains."""
        files = sorted((self.folder / "tables").glob("*.json"), key=lambda f: f.stat().st_mtime)
        tables = [table for path in files if (table := self._read(path, "records"))]
        if not tables:
            raise InputError(f"{self.folder} holds no results. Make some with --out {self.folder}.")
        ids = [{run["id"] for run in table["records"]} for table in tables]
        views = [
            View(
                [self.record(run["id"]) or run for run in table["records"]],
                table["paper_table"],
                table["metric"],
            )
            for index, table in enumerate(tables)
            if not _is_superseded(index, tables, ids)
        ]
        return sorted(views, key=lambda view: view.paper_table or float("inf"))

    def _read(self, path: Path, required: str) -> dict[str, Any]:
        try:
            content = json.loads(path.read_bytes())
            is_newer = content["format"] > FORMAT
            if not is_newer and not content[required]:
                raise ValueError(required)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            raise StorageError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError):
            self.damaged.add(path)
            return {}
        if is_newer:
            raise InputError(f"{path} was written by a newer version of dbn. Upgrade dbn-toolkit.")
        return content

    def _write_json(self, name: str, content: dict[str, Any]) -> None:
        self._write(name, json.dumps({"format": FORMAT, **content}).encode())

    def _write(self, name: str, content: bytes) -> None:
        try:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / name, content)
        except OSError as error:
            raise StorageError(
                f"Cannot write to {self.folder}: {error.strerror}. What is stored there is intact; "
                "put that right and run the same command again."
            ) from error


def _is_superseded(index: int, tables: Sequence[dict[str, Any]], ids: Sequence[set[str]]) -> bool:
    return any(
        tables[index]["paper_table"] in (None, tables[other]["paper_table"])
        and (ids[index] < ids[other] or (ids[index] == ids[other] and index < other))
        for other in range(len(tables))
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


@cache
def _versions() -> dict[str, Any]:
    libraries = {name: version(name) for name in ("numpy", "numba", "scikit-learn")}
    own = {"dbn": __version__, "method_revision": METHOD_REVISION}
    return {**own, "python": platform.python_version(), **libraries}
