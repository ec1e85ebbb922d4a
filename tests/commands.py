"""Calling the command line from tests."""

import json
import sys
from pathlib import Path

from click.testing import CliRunner

from dbn_cli.main import commands

QUICK = "--cd-epochs 2 --top-epochs 3 --epochs 5"
DBN = Path(sys.executable).with_name("dbn")


def dbn(line, *paths):
    return CliRunner().invoke(commands, [*line.split(), *map(str, paths)], catch_exceptions=False)


def runs_of(line, *paths):
    result = dbn(line, *paths, "--format=json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def accuracies(line, *paths):
    return [run["accuracy"] for run in runs_of(line, *paths)]


def prose(text):
    """Without the breaks that fit it to a terminal."""
    return " ".join(text.split())
