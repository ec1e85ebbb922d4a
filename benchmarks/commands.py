"""Calling the command line from a benchmark, whose first argument is a result folder."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.pages import fill
from dbn.study.record import RunRecord
from dbn.study.report.rendering import Table

DBN = [sys.executable, "-c", "from dbn_cli.entry import main; main()"]


def dbn(line: str, *paths: Path) -> list[RunRecord]:
    options = ["--format=json", "--out", sys.argv[1]]
    printed = subprocess.check_output([*DBN, *line.split(), *paths, *options])
    return list(map(RunRecord, json.loads(printed)))


def measure_into(page: str, *measures: Callable[[], Table]) -> None:
    """Those that the further arguments name, or else all."""
    Path(sys.argv[1]).mkdir(exist_ok=True)
    for measure in measures:
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print(text := measure().render("markup"), flush=True)
            fill(page, measure.__name__, text)
