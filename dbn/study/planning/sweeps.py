"""A grid of DBNs over any settings. `dbn run`, `dbn sweep` and `dbn.sweep` all come here."""

import logging
import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from itertools import product
from math import prod
from typing import Any

import pandas as pd

from dbn import progress
from dbn.config.defaults import hidden_layers
from dbn.config.recipes import refuse_idle, resolve
from dbn.config.settings import SETTINGS, Settings, setting_named
from dbn.data.dataset import Dataset
from dbn.data.label_noise import warn_of_shares
from dbn.data.named.loader import load_or_imitate
from dbn.data.opening import is_name, open_data
from dbn.errors import InputError, ResultWarning
from dbn.study.execution.study import (
    Study,
    check_device,
    check_run_count,
    warn_of_idle_data_dir,
    warn_of_no_effect,
)
from dbn.study.metrics import metric_for
from dbn.study.report.output import json_records
from dbn.study.tracks.dbn.axes import axes_of
from dbn.study.tracks.dbn.baselines import with_baselines
from dbn.study.tracks.dbn.runs import DBNRun

from .folds import folds_of
from .idle import warn_of_idle_settings, warn_of_idle_spread, warn_of_passed_over
from .invocation import Invocation, meaning_of_noise
from .request import Request
from .splits import SplitCode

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
        Hidden layer sizes, such as (60, 45) or "60-45". None is each recipe's default.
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
        `data_dir`, and for a table `group`, `time`, `shuffle` and the options of `load_dataset`,
        such as `target`. For a series also `window` (one or a list), `stride`, `horizon`,
        `spectrum` and `summary`. ``noise=["none", "sym-50", "pair-45"]``, or `label_noise`, makes
        training labels wrong; the hidden units' noise is `unit_noise`.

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
    if (noise := options.pop("noise", None)) is not None:
        if options.get(name := meaning_of_noise(noise)) is not None:
            raise InputError(f"{name} is given twice, once as noise.")
        options[name] = noise
    options |= {"split": split, "layers": layers, "repeats": repeats, "seed": seed}
    request = Request.of(dataset, out=out, jobs=jobs, scheduler=scheduler, **options)
    with progress.logging_to(logging.StreamHandler()) if verbose else nullcontext():
        study = plan_sweep(request)
        study.invocation = _invocation_of(request)
        study.run(request.jobs, scheduler, has_bar=verbose)
    warn_of_idle_spread(study.grid)
    for failure in study.failures():
        warnings.warn(failure, ResultWarning, stacklevel=2)
    frame = pd.DataFrame(json_records(study.views))
    first = [*_LEADING, *axes_of(study.grid.records), "seed", *["fold"] * ("fold" in frame)]
    first.append(study.views[0].metric)
    return frame[list(dict.fromkeys([*first, *frame.columns]))]


def plan_sweep(request: Request) -> Study:
    """Everything is checked here, before any training."""
    splits, axes = _splits(request), request.settings
    n_cells = prod(map(len, [splits, request.networks, request.windows, *axes.values()]))
    n_cells *= (len(request.pretrain_layers) or 1) * len(request.noises)
    check_run_count(n_cells * request.repeats * (request.folds or 1))
    variants = [resolve(dict(zip(axes, values, strict=True))) for values in product(*axes.values())]
    refuse_idle(variants)
    columns = _columns(request)
    check_device(request.device, None if request.dry_run else request.scheduler)
    data = _open(request)
    metric = metric_for(request.metric, data.is_regression)
    if data.is_regression and any(noise.percent for noise in request.noises):
        raise InputError("--noise changes classes, and a regression has none. Leave it out.")
    runs = list(_runs(request, data, splits, variants))
    table = with_baselines(runs, data, request.baselines)
    shown = {"metric": metric, "columns": columns, "compare": request.compare}
    study = Study({data.name: data}, {None: table}, request.out, **shown)
    warn_of_idle_settings(axes, runs)
    warn_of_passed_over(variants)
    warn_of_shares(request.noises)
    return study


def column_key(name: str, swept: Collection[str]) -> str:
    """A record's key, from a setting's name in Python or on the command line."""
    if name in ("layers", "depth"):
        return "layers"
    if name == "window":
        return name
    if name in ("label_noise", "label-noise") or (name == "noise" and name not in swept):
        return "label_noise"
    if setting := setting_named(name):
        return setting.key
    raise InputError(
        f"{name!r} is not a setting. Name one that is swept, such as momentum or layers."
    )


def _splits(request: Request) -> list[SplitCode]:
    has_test_set, has_folds = request.test is not None, bool(request.folds)
    codes = request.split or ["S100-U100" if has_test_set or has_folds else "S75-U75-T25"]
    counts: list[int | None] = [*request.labels]
    pairs = product(counts or [None], codes)
    splits = [SplitCode.parse(code, has_test_set, n, has_folds) for n, code in pairs]
    if set(request.pretrain_layers) - {0} and not any(code.unsupervised for code in splits):
        if set(request.pretrain_layers) - {0, "all"}:
            raise InputError("--pretrain-layers needs a code with U or L, as in S25-U75-T25.")
        warn_of_no_effect(["--pretrain-layers"], "no code has U or L, as S25-U75-T25 does")
    return list(dict.fromkeys(splits))


def _columns(request: Request) -> str | None:
    """The key of the swept setting that gives the table's columns."""
    swept = [SETTINGS[name].key for name, values in request.settings.items() if len(values) > 1]
    swept += ["window"] * (len(request.windows) > 1)
    columns = column_key(request.columns, swept) if request.columns else next(iter(swept), None)
    swept += ["layers"] * (len(request.networks) > 1)
    swept += ["label_noise"] * (len(request.noises) > 1)
    if columns and columns not in swept:
        raise InputError(
            f"--columns names {request.columns}, which has only one value. Name a swept one."
        )
    if request.compare and not swept:
        raise InputError(
            "--compare needs several columns. Sweep a setting, as in --momentum 0,0.5."
        )
    return columns


def _open(request: Request) -> Dataset:
    source, test = request.dataset, request.test
    if isinstance(source, Dataset):
        return source
    warn_of_idle_data_dir(request.data_dir, [source])
    is_plain = not request.of_file and (test is None or str(test) == "official")
    if request.dry_run and is_name(source) and is_plain:
        return load_or_imitate(source, request.data_dir)
    return open_data(source, test, request.data_dir, request.of_file)


def _runs(
    request: Request, data: Dataset, splits: list[SplitCode], variants: list[Settings]
) -> Iterator[DBNRun]:
    distinct = {tuple(map(vars(s).get, SETTINGS)): s for s in variants}.values()
    recipes = {settings.recipe for settings in distinct}
    # Not by `data.width`, which counts the test rows' categories too.
    networks = [
        {
            recipe: hidden_layers(
                network or data.usual_layers(recipe), recipe, data.n_numbers, data.are_images
            )
            for recipe in recipes
        }
        for network in request.networks
    ]
    depths = [None if n == "all" else n for n in request.pretrain_layers] or [None]
    seeds = range(request.seed, request.seed + request.repeats)
    folds: list[Any] = folds_of(request.folds) if request.folds else [None]
    cells = set()
    grid = product(request.noises, splits, depths, networks, request.windows, distinct)
    for noise, code, depth, network, window, settings in grid:
        layers = network[settings.recipe]
        # Several depths come to the same in a shallow network, or in a code without U or L.
        n_pretrained = code.pretrained_layers(len(layers), depth)
        cell = noise, code, n_pretrained, layers, window, id(settings)
        if cell in cells:
            continue
        cells.add(cell)
        for seed, fold in product(seeds, folds):
            yield DBNRun(
                dataset=data.name, split=code, seed=seed, stratify=request.stratify, fold=fold,
                layers=layers, pretrain_layers=depth, settings=settings, device=request.device,
                window=window, noise=noise,
            )  # fmt: skip


def _invocation_of(request: Request) -> Invocation | None:
    """None if no command can say it, as of a table in memory."""
    settings = {name: values for name, values in request.settings.items() if values != [None]}
    if not all(isinstance(s, str | os.PathLike | None) for s in (request.dataset, request.test)):
        return None
    for name, values in settings.items():
        # A flag has no word for a switch's auto, or for the recipe's value within a list.
        if ("auto" in values and SETTINGS[name].rule.switch) or (
            None in values and SETTINGS[name].values["standard"] is not None
        ):
            return None
    lists = request.windows, *settings.values()
    is_sweep = request.layers or request.depth or any(values[1:] for values in lists)
    return Invocation.of("sweep" if is_sweep else "run", request.given(), settings)
