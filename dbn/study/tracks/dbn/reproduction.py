"""The tables of Rusiecki & Kordos (2015) as grids."""

from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from dbn.config.recipes import refuse_idle, resolve
from dbn.data.named.loader import load_named, load_or_imitate
from dbn.study.execution.study import Study, check_run_count
from dbn.study.planning.idle import warn_of_idle_settings
from dbn.study.published import paper_table

from .baselines import with_baselines
from .runs import DBNRun


def plan_reproduction(
    numbers: Iterable[int], given: Mapping[str, Any], *, repeats: int, seed: int, stratify: bool,
    baselines: list[str] | None, device: str, data_dir: Path | None, out: Path | None,
    dry_run: bool,
) -> Study:  # fmt: skip
    papers, settings = [paper_table(number) for number in numbers], {"recipe": "paper", **given}
    check_run_count(repeats * sum(len(paper.cells) for paper in papers))
    refuse_idle([resolve(settings)])
    load = load_or_imitate if dry_run else load_named
    datasets = {name: load(name, data_dir) for name in dict.fromkeys(p.dataset for p in papers)}
    runs_of = {}
    for paper in papers:
        runs = [
            DBNRun(
                dataset=paper.dataset,
                split=cell.split,
                seed=seed + repeat,
                stratify=stratify,
                layers=cell.layers,
                settings=resolve({**settings, "learning_rate": cell.alpha}),
                device=device,
            )
            for cell, repeat in product(paper.cells, range(repeats))
        ]
        runs_of[paper.number] = with_baselines(runs, datasets[paper.dataset], baselines)
    study = Study(datasets, runs_of, out)
    warn_of_idle_settings(given, study.grid.runs)
    return study
