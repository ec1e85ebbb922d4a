import gc
import hashlib
import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from dbn import RBM
from dbn.config.recipes import resolve
from dbn.study.execution.runner import run_locally
from dbn.study.planning.folds import folds_of
from dbn.study.planning.grid import Grid
from dbn.study.planning.splits import SplitCode
from dbn.study.store import METHOD_REVISION
from dbn.study.tracks.dbn.baselines import with_baselines
from dbn.study.tracks.dbn.runs import DBNRun

QUICK = {"cd_epochs": 2, "top_epochs": 3, "epochs": 8}
CODES = ["S03-U25-T25", "S08-U25-T25", "S08-L25-T25", "S25-U03-T25", "S08-T25", "S08-T50"]


def make_run(code, layers=(12, 9), seed=0, recipe="standard", **settings):
    cell = {"split": SplitCode.parse(code), "layers": layers, "seed": seed}
    return DBNRun(
        dataset="penbased", settings=resolve({**QUICK, "recipe": recipe, **settings}), **cell
    )


def accuracies(dataset, runs, jobs=1, advance=lambda work: None):
    grid = Grid({"penbased": dataset}, runs)
    for outcome in run_locally(grid.roots, jobs, 2**40, advance):
        grid.enter(outcome)
    return [record["accuracy"] for record in grid.records]


def weights(run, dataset):
    stack = None
    for step in run.steps(dataset)[:-1]:
        stack = step.function(dataset, stack, 1)
    return np.concatenate([w.ravel() for w in run.fine_tune(dataset, stack, 1).model.coefs_])


@pytest.mark.parametrize("recipe", ["standard", "paper"])
@pytest.mark.parametrize("code", CODES)
def test_nothing_is_learned_from_other_rows_or_labels(penbased, rng, code, recipe):
    run = make_run(code, recipe=recipe)
    rows = run.rows(penbased)
    seen = np.union1d(rows.supervised, rows.unsupervised)
    X, y = rng.integers(256, size=penbased.X.shape, dtype=np.uint8), rng.integers(99, size=10992)
    X[seen], y[rows.supervised] = penbased.X[seen], penbased.y[rows.supervised]
    expected = weights(run, penbased)
    np.testing.assert_array_equal(weights(run, replace(penbased, X=X, y=y)), expected)

    X[seen[::2]] //= 2
    assert not np.array_equal(weights(run, replace(penbased, X=X, y=y)), expected)


def test_results_depend_on_neither_jobs_nor_neighbours(penbased, eager_threads):
    runs = [
        make_run(code, layers, seed, learning_rate=alpha, l2=0.1)
        for code, layers, seed, alpha in product(CODES, [(40,), (40, 9)], [0, 1], [0.1, 0.4])
    ]
    together = accuracies(penbased, runs)
    assert len(set(together)) > len(runs) / 2
    assert accuracies(penbased, runs, jobs=3) == together
    assert [accuracies(penbased, [run], jobs=2)[0] for run in runs] == together


def test_each_shared_layer_is_trained_once(penbased, monkeypatch):
    trained, fit = [], RBM.pretrain
    monkeypatch.setattr(
        RBM, "pretrain", lambda rbm, *a, **k: trained.append(rbm.n_components) or fit(rbm, *a, **k)
    )
    networks = [(12,), (12, 9), (12, 9, 5), (12, 7)]
    accuracies(penbased, [make_run(*cell) for cell in product(CODES[:3], networks)], jobs=2)
    assert sorted(trained) == [5, 7, 9, 12]


def test_progress_adds_up_to_the_estimate(penbased):
    runs, reported = [make_run(code) for code in CODES], []
    accuracies(penbased, runs, advance=reported.append)
    assert sum(reported) == pytest.approx(Grid({"penbased": penbased}, runs).work)


def test_a_failure_spares_the_other_runs(penbased):
    runs = [make_run("S08-U25-T25", learning_rate=alpha, epochs=100) for alpha in (1e9, 0.1)]
    failed, fine = accuracies(penbased, runs, jobs=2)
    assert failed is None
    assert [fine] == accuracies(penbased, runs[1:])
    assert fine > 0.8


def test_ids_are_hashes_of_the_records_json(penbased):
    """The neighbours differ in their keys, or in values that Python holds equal."""
    runs = [make_run(CODES[0], l2=l2) for l2 in (1, 1.0, 0.0, -0.0)]
    runs += [make_run(CODES[1], recipe="semi"), make_run("S08-T25", seed=3)]
    data = replace(penbased, roles={"target": 'é"', "drop": ["a", "b"]})
    records = Grid({"penbased": data}, with_baselines(runs, data, True)).records
    for record in records:
        described = {key: value for key, value in record.items() if key != "id"}
        text = json.dumps([METHOD_REVISION, described], sort_keys=True)
        assert record["id"] == hashlib.sha256(text.encode()).hexdigest()[:20]
    assert gc.isenabled()


@pytest.mark.parametrize("has_groups", [False, True])
@pytest.mark.parametrize("folds", [[None], folds_of(7)], ids=len)
def test_planned_sizes_are_those_of_the_rows(penbased, rng, has_groups, folds):
    data = replace(penbased, groups=rng.integers(40, size=10992) if has_groups else None)
    split = SplitCode.parse("S08-U50", has_folds=True) if folds[0] else SplitCode.parse(CODES[0])
    runs = [replace(make_run(CODES[0], seed=s), split=split, fold=f) for s in (0, 1) for f in folds]
    for run, record in zip(runs, Grid({"penbased": data}, runs).records, strict=True):
        planned = [record[f"n_{part}"] for part in ("supervised", "unsupervised", "test")]
        assert planned == list(map(len, run.rows(data)))


def test_a_rare_class_is_missed_among_many_labels(penbased):
    data = replace(penbased, y=np.where(np.arange(10992) == 0, 10, penbased.y))
    runs = [make_run("S50-T25", seed=seed) for seed in range(8)]
    seeds = ", ".join(str(run.seed) for run in runs if 0 not in run.rows(data).supervised)
    assert f"predicted (penbased, seed {seeds})." in "".join(
        Grid({"penbased": data}, runs).warnings()
    )
    assert not list(Grid({"penbased": penbased}, runs).warnings())
