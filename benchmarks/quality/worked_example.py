"""Run docs/examples/study.toml, and put its tables and figure into docs/guides/study.md.

python -m benchmarks.quality.worked_example FOLDER
"""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.commands import DBN
from benchmarks.pages import DOCS, fill


def tables(*words: object) -> list[str]:
    """Each with its caption, and without the notes."""
    line = [*DBN, *map(str, words), "--format=markdown"]
    parts = subprocess.check_output(line, encoding="utf-8").strip().split("\n\n")
    return [f"{parts[n - 1]}\n\n{part}" for n, part in enumerate(parts) if part.startswith("|")]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    scores, pretraining, _ = tables(
        "sweep", "--config", DOCS / "examples" / "study.toml", "--out", folder
    )
    _, optimisers, _ = tables("report", folder, "--columns=optimizer")
    fill("../guides/study.md", "tables", "\n\n".join([scores, pretraining, optimisers]))
    shutil.copy(folder / "figures" / "1-pretrain.png", DOCS / "figures" / "study.png")
