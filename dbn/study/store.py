"""Result folders. docs/reference/results.md describes the format."""

import hashlib
import io
import json
import math
import platform
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from dbn import __version__
from dbn.data.dataset import Dataset
from dbn.errors import DataWarning, InputError, StorageError
from dbn.io.atomic import write_atomically

from .metrics import METRICS
from .planning.invocation import STUDY_FILE, STUDY_HEADER, Invocation
from .record import RunRecord, upgraded
from .run import Record, Result, Run

FORMAT = 1

# Raise this when a change to the library alters what the same settings compute, which
# tests/test_method_revision.py notices. Runs stored before then still open, but are not reused.
METHOD_REVISION = 5

# A table's file lists its runs without these keys, which the runs' own files hold.
_OUTCOMES = {*METRICS, "commonest_share", "importance", "seconds", "error"}
_OUTCOMES |= {"classes", "confusion_matrix", "per_class", "jackknife"}


class View(NamedTuple):
    """The runs that one command asked for, in the order of its table."""

    records: list[RunRecord]
    paper_table: int | str | None = None  # as its paper numbers it, or such as "figure-1"
    metric: str = "accuracy"
    columns: str | None = None  # the swept setting that gives them
    compare: bool = False  # each column with the first
    commands: tuple[str, ...] = ()  # that made it, for the shell

    @property
    def track(self) -> str:
        return self.records[0].get("track", "dbn")

    @property
    def title(self) -> str:
        if str(self.paper_table).startswith("figure-"):
            return str(self.paper_table).replace("figure-", "Figure ")
        return f"Table {self.paper_table}" if self.paper_table else "Grid"

    def can_show(self, metric: str) -> bool:
        """A paper's table stands beside published accuracies."""
        is_stored = any(run.get(metric) is not None for run in self.records)
        return metric == self.metric or (is_stored and not self.paper_table)


def identified(run: Run, data: Dataset) -> RunRecord:
    """The run's record, with an id that changes whenever its result could."""
    record = RunRecord(run.describe(data), data_hash=data.digest)
    identity = json.dumps([run.revision or METHOD_REVISION, record], sort_keys=True)
    record["id"] = _digest(identity.encode())
    return record


class Store:
    """Every file is written whole under a name that follows from what it describes."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Name a folder, such as results/.")
        self.folder = folder
        self.damaged: set[Path] = set()

    def add_view(self, view: View) -> None:
        planned = [{k: v for k, v in run.items() if k not in _OUTCOMES} for run in view.records]
        name = _digest(repr([view.paper_table, [run["id"] for run in planned]]).encode())
        self._write_json(f"tables/{name}.json", {**view._asdict(), "records": planned})

    def add_study(self, invocation: Invocation) -> None:
        """A study file that the user wrote is left alone."""
        path = self.folder / STUDY_FILE
        if not path.exists() or path.read_bytes().startswith(STUDY_HEADER.encode()):
            self._write(STUDY_FILE, invocation.as_toml(self.folder).encode(errors="replace"))

    def add_run(self, record: Record, result: Result | None) -> None:
        versions = {**_versions(), **(result.libraries if result else {})}
        content: dict[str, Any] = {"record": record, "versions": versions}
        if result:
            curves = result.curves.items()
            content["curves"] = {name: [float(f"{y:.4g}") for y in ys] for name, ys in curves if ys}
        if result and result.filters is not None:
            picture = io.BytesIO()
            np.save(picture, result.filters)
            content["filters"] = _digest(picture.getvalue())
            self._write(f"filters/{content['filters']}.npy", picture.getvalue())
        for name, file in result.files.items() if result else ():
            self._write(name.format(id=record["id"]), file)
        self._write_json(f"runs/{record['id']}.json", content)
        for name in result.obsolete if result else ():
            (self.folder / name.format(id=record["id"])).unlink(missing_ok=True)

    def run(self, name: str) -> dict[str, Any]:
        """All that is stored of a run, or nothing."""
        return self._read(self.folder / "runs" / f"{Path(name).name}.json", "record")

    def record(self, planned: Record) -> RunRecord | None:
        """The planned run with its outcome, if that is stored."""
        record = self.run(planned["id"]).get("record")
        if record and not (planned.keys() <= record.keys() and _has_outcome(record)):
            self.damaged.add(self.folder / "runs" / f"{planned['id']}.json")
            return None
        return RunRecord(record) if record else None

    def filters(self, name: str) -> np.ndarray | None:
        if not (digest := self.run(name).get("filters")):
            return None
        path = self.folder / "filters" / f"{Path(digest).name}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            self.damaged.add(path)
            return None

    def arrays(self, place: str, name: str, *keys: str) -> list[np.ndarray] | None:
        """From an .npz file among a run's `Result.files`."""
        path = self.folder / place.format(id=Path(name).name)
        try:
            with np.load(path) as file:
                return [file[key] for key in keys]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, EOFError, KeyError, BadZipFile):
            self.damaged.add(path)
            return None

    def warn_of_damage(self) -> None:
        for path in sorted(self.damaged):
            warnings.warn(f"{path} is damaged, and counts as missing.", DataWarning, stacklevel=2)

    def views(self) -> list[View]:
        """The stored tables, without those that a larger one contains."""
        files = sorted((self.folder / "tables").glob("*.json"), key=lambda f: f.stat().st_mtime)
        tables = [table for path in files if (table := self._read(path, "records"))]
        if not tables:
            raise InputError(f"{self.folder} holds no results. Name a folder that --out wrote.")
        ids = [{run["id"] for run in table["records"]} for table in tables]
        views = [
            View(
                upgraded([self.record(run) or run for run in table["records"]]),
                table["paper_table"],
                table["metric"],
                table.get("columns"),
                table.get("compare", False),
                tuple(table.get("commands", ())),
            )
            for index, table in enumerate(tables)
            if not _is_superseded(index, tables, ids)
        ]
        return sorted(views, key=lambda view: (not view.paper_table, str(view.paper_table)))

    def _read(self, path: Path, required: str) -> dict[str, Any]:
        try:
            content = json.loads(path.read_bytes())
            is_newer = content["format"] > FORMAT
            if not is_newer and not _is_whole(content, required):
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
        self._write(
            name, json.dumps({"format": FORMAT, **content, "checksum": _checksum(content)}).encode()
        )

    def _write(self, name: str, content: bytes) -> None:
        try:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / name, content)
        except OSError as error:
            raise StorageError(
                f"Cannot write to {self.folder}: {error.strerror}. What is stored there is intact; "
                "put that right and run the same command again."
            ) from error


def _is_whole(content: dict[str, Any], required: str) -> bool:
    """The first release wrote no checksums, so the keys that every reader needs are checked."""
    body = {key: value for key, value in content.items() if key not in ("format", "checksum")}
    runs = content["records"] if required == "records" else [content["record"]]
    has_names = all({"id", "dataset", "model", "seed"} <= set(run) for run in runs)
    has_names &= required == "record" or {"paper_table", "metric"} <= content.keys()
    return bool(runs) and has_names and content.get("checksum") in (None, _checksum(body))


def _has_outcome(record: Record) -> bool:
    if "error" in record:
        return True
    of_classes = ["accuracy"] + ["balanced_accuracy", "macro_f1"] * ("track" not in record)
    values = map(record.get, ["seconds", *(["rmse"] if "r2" in record else of_classes)])
    return all(isinstance(value, int | float) and math.isfinite(value) for value in values)


def _checksum(content: dict[str, Any]) -> str:
    return _digest(json.dumps(content, sort_keys=True).encode())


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
