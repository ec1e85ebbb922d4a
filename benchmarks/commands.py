"""Calling the command line from a benchmark, whose first argument is a result folder."""

import json
import subprocess
import sys
from pathlib import Path

DBN = [sys.executable, "-c", "from dbn_cli.entry import main; main()"]


def dbn(line: str, *paths: Path) -> list[dict]:
    options = ["--format=json", "--out", sys.argv[1]]
    return json.loads(subprocess.check_output([*DBN, *line.split(), *paths, *options]))
