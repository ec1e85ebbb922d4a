"""A grid of DBNs over any settings. `dbn run`, `dbn sweep` and `dbn.sweep` all come here."""

import logging
import os
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd

from dbn import progress
from dbn.config import rules
from dbn.config.defaults import hidden_layers
from dbn.config.recipes import refuse_idle, resolve
from dbn.config.settings import SETTINGS, setting_named
from dbn.data.dataset import Dataset
from dbn.data.named.loader import load_or_imitate
from dbn.data.opening import FILE_OPTIONS, is_name, open_data
from dbn.errors import InputError, ResultWarning
from dbn.study.execution.study import Study, check_device, check_run_count
from dbn.study.metrics import metric_for
from dbn.study.report.output import json_records
from dbn.study.tracks.dbn.axes import axes_of
from dbn.study.tracks.dbn.baselines import with_baselines
from dbn.study.tracks.dbn.runs import DBNRun

from .folds import folds_of
from .python_call import invocation_of
from .sweep_options import checked, listed, networks_in, settings_in, splits_in

_LEADING = ("dataset", "split", "model", "layers", "pretrain_layers")


def sweep(
    dataset: Any,
    *,
    split: str | Sequence[str] | None = None,
    layers: Any = None,
    repeats: int = 1,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Train and test a DBN for each combination of settings, as ``dbn sweep`` does.

    Runs share all the pretraining that they can.

    Parameters
    ----------
    dataset : str, path-like, DataFrame or (X, y)
        The name of a data set, a file, or a table whose last column is the target.
    split : str or list of str, default=None
        Split codes, such as "S08-U75-T25". None is "S75-U75-T25", or with `test` or `folds`
        "S100-U100".
    layers : tuple of int, str, or a list of them, default=None
        Hidden layer sizes, such as (60, 45) or "60-45". None is the estimators' default.
    repeats : int, default=1
        Runs for each cell, with the seeds `seed`, `seed` + 1, …
    seed : int, default=0
    out : str, path-like or None, default=None
        Store each run in this folder, and reuse the runs that are there.
    jobs : int or None, default=None
        Cores to use. None is all of them. It changes no result.
    scheduler : str or None, default=None
        The address of a Dask scheduler to run on.
    verbose : bool, default=True
        Show what was read, and the progress, on stderr.
    **options
        Any training setting of `DBNClassifier`, as one value or a list, such as
        ``momentum=[0, 0.5]``. `alpha` is `learning_rate`. Also the command's other options:
        `depth`, `width`, `labels`, `pretrain_layers`, `test`, `folds`, `stratify`, `baselines`
        (True, or names such as ``["forest"]``), `metric`, `compare`, `columns`, `device` and
        `data_dir`, and for a table `target`, `drop`, `categorical`, `group`, `is_regression`,
        `has_header`, `decimal`, `sheet` and `encoding`.

    Returns
    -------
    DataFrame
        A row for each run, with the keys of ``--format json`` as columns. Scores run from 0 to 1.
        A run that failed has its cause in `error`, and draws a warning.

    Examples
    --------
    >>> import dbn
    >>> runs = dbn.sweep("penbased", split="S03-U08-T25", layers="20", momentum=[0, 0.5], repeats=2)
    >>> runs.groupby("momentum").size().to_dict()
    {0.0: 2, 0.5: 2}
    """
    if "dry_run" in options:
        raise InputError("dry_run is for the command, as in dbn sweep --dry-run. Leave it out.")
    if jobs is not None:
        rules.whole(1, 2).check("jobs", jobs)
    cells = {"split": split, "layers": layers, "repeats": repeats, "seed": seed}
    with progress.logging_to(logging.StreamHandler()) if verbose else nullcontext():
        study = plan_sweep(dataset, out=out, scheduler=scheduler, **cells, **options)
        study.invocation = invocation_of(dataset, cells | options | {"out": out})
        study.run(jobs, scheduler, has_bar=verbose)
    for failure in study.failures():
        warnings.warn(failure, ResultWarning, stacklevel=2)
    frame = pd.DataFrame(json_records(study.views))
    first = [*_LEADING, *axes_of(study.grid.records), "seed", *["fold"] * ("fold" in frame)]
    first.append(study.views[0].metric)
    return frame[list(dict.fromkeys([*first, *frame.columns]))]


def plan_sweep(
    dataset: Any, *, split: Any = None, labels: Any = None, test: Any = None,
    layers: Any = None, depth: Any = None, width: int | None = None, pretrain_layers: Any = None,
    repeats: int = 1, seed: int = 0, stratify: bool = False, baselines: Any = False,
    metric: str | None = None, columns: str | None = None, compare: bool = False,
    device: str = "cpu", scheduler: str | None = None, data_dir: Any = None, out: Any = None,
    folds: int | None = None, dry_run: bool = False, **options: Any,
) -> Study:  # fmt: skip
    """Everything is checked here, before any training."""
    rules.whole(1, 5).check("repeats", repeats)
    rules.whole(0, 0).check("seed", seed)
    for name, value in [("stratify", stratify), ("compare", compare)]:
        rules.FLAG.check(name, value)
    if folds is not None:
        rules.whole(2, 10).check("folds", folds)
        if test is not None:
            raise InputError("--folds and --test both give the test rows. Leave out one of them.")
    of_file = {name: options.pop(name) for name in FILE_OPTIONS if name in options}
    axes, networks = settings_in(options), networks_in(layers, depth, width)
    splits = splits_in(split, labels, test is not None, bool(folds))
    depths = listed("pretrain_layers", pretrain_layers)
    depths = [None if n in (None, "all") else checked("pretrain_layers", n, 0) for n in depths]
    if any(depths) and not any(code.unsupervised for code in splits):
        raise InputError("--pretrain-layers needs a code with U or L, as in S25-U75-T25.")
    n_cells = prod(map(len, [splits, depths, networks, *axes.values()]))
    check_run_count(n_cells * repeats * (folds or 1))
    variants = [resolve(dict(zip(axes, values, strict=True))) for values in product(*axes.values())]
    refuse_idle(variants)
    check_device(device, None if dry_run else scheduler)
    data = _open(dataset, test, data_dir and Path(data_dir), of_file, dry_run)
    metric = metric_for(metric, data.is_regression)

    # Recipes that are compared get the same network.
    default_recipe = "paper" if {s.recipe for s in variants} == {"paper"} else "standard"
    parts: list[Any] = folds_of(int(folds)) if folds else [None]
    stacks = [hidden_layers(network, default_recipe, data.width) for network in networks]
    distinct = {tuple(map(vars(s).get, SETTINGS)): s for s in variants}.values()
    # Several depths come to the same in a shallow network, or in a code without U or L.
    cells = {
        (code, code.pretrained_layers(len(sizes), n), sizes): n
        for code, n, sizes in product(splits, depths, stacks)
    }
    runs = [
        DBNRun(
            dataset=data.name, split=code, seed=int(seed) + repeat, stratify=bool(stratify),
            fold=fold, layers=sizes, pretrain_layers=n, settings=settings, device=device,
        )
        for (code, _, sizes), n in cells.items()
        for settings, repeat, fold in product(distinct, range(repeats), parts)
    ]  # fmt: skip
    swept = [SETTINGS[name].key for name, values in axes.items() if len(values) > 1]
    columns = column_key(columns) if columns else next(iter(swept), None)
    if columns and columns not in swept + ["layers"] * (len(networks) > 1):
        raise InputError(f"--columns names {columns}, which has only one value. Name a swept one.")
    if compare and not swept and len(networks) < 2:
        raise InputError(
            "--compare needs several columns. Sweep a setting, as in --momentum 0,0.5."
        )
    table = with_baselines(runs, data, baselines or False)
    shown = {"metric": metric, "columns": columns, "compare": bool(compare)}
    return Study({data.name: data}, {None: table}, out and Path(out), **shown)


def column_key(name: str) -> str:
    """A record's key, from a setting's name in Python or on the command line."""
    if name in ("layers", "depth"):
        return "layers"
    if setting := setting_named(name):
        return setting.key
    raise InputError(
        f"{name!r} is not a setting. Name one that is swept, such as momentum or layers."
    )


def _open(source: Any, test: Any, data_dir: Any, of_file: dict[str, Any], dry_run: bool) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if dry_run and is_name(source) and not of_file and test in (None, "official"):
        return load_or_imitate(source, data_dir)
    return open_data(source, test, data_dir, of_file)
