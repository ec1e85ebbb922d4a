"""Run `dbn diagnose` on Penbased and MNIST-10k, and update docs/results/theory.md.

python -m benchmarks.quality.theory FOLDER
"""

import sys
from pathlib import Path

from benchmarks.commands import dbn
from benchmarks.pages import DOCS, fill
from dbn.study.report.style import TWO_COLUMNS, for_print
from dbn.study.store import Store, View
from dbn.study.tracks.diagnosis.figures import figures_of
from dbn.study.tracks.diagnosis.report import tables_of

if __name__ == "__main__":
    for name in ("penbased", "mnist10k"):
        view = View(dbn(f"diagnose {name} --layers 100-50 --repeats 3"))
        (table,) = tables_of(view)
        table.caption, table.notes = "", []
        print(text := table.render("markup"), flush=True)
        fill("theory.md", name, text)
        with for_print():
            ((_, _, figure),) = figures_of(view, Store(Path(sys.argv[1])), TWO_COLUMNS)
            figure.savefig(DOCS / "figures" / f"theory-{name}.png", dpi=140)
