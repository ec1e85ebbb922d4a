"""Cross-validation: its rows, and its intervals."""

from dataclasses import replace

import numpy as np
import pytest
from commands import QUICK, dbn, prose, runs_of
from scipy import stats

from dbn.data.dataset import Dataset
from dbn.errors import InputError
from dbn.study.planning.folds import folds_of
from dbn.study.planning.splits import SplitCode
from dbn.study.report.output import stored_views
from dbn.study.store import Store

LINE = f"run penbased --split S03-U08 --layers 6 {QUICK} --l2 1"


@pytest.fixture
def data(rng):
    """103 labelled rows of uneven classes, and 20 without a label."""
    y = rng.permutation(np.repeat([0, 1, 2], [70, 30, 3]))
    return Dataset("toy", rng.random((123, 2)), y, None)


def splits(data, code="S100-U100", seed=0):
    return [SplitCode.parse(code, has_folds=True).rows(data, seed, fold=f) for f in folds_of(5)]


@pytest.mark.parametrize("kind", ["classes", "regression", "groups"])
def test_each_row_is_tested_once_and_trains_the_other_folds(data, rng, kind):
    data = replace(data, y=rng.random(103)) if kind == "regression" else data
    data = replace(data, groups=rng.integers(17, size=123)) if kind == "groups" else data
    assert sorted(np.concatenate([split.test for split in splits(data)])) == list(range(103))
    for labelled, unlabelled, test in splits(data):
        assert sorted([*labelled, *test]) == list(range(103))
        assert not set(unlabelled) & set(test)
        if kind == "groups":
            assert not set(data.groups[unlabelled]) & set(data.groups[test])
            assert 10 < len(test) < 32
    assert set(splits(data)[0].test) != set(splits(data, seed=1)[0].test)


def test_each_fold_has_the_classes_shares(data):
    counts = np.array([np.bincount(data.y[split.test], minlength=3) for split in splits(data)])
    assert np.ptp(counts, axis=0).tolist() == [0, 0, 1]


def test_percentages_count_the_training_rows_and_codes_are_paired(data):
    for part, whole in zip(splits(data, "S50"), splits(data), strict=True):
        assert len(part.supervised) == pytest.approx(len(whole.supervised) / 2, abs=0.5)
        np.testing.assert_array_equal(part.test, whole.test)


def test_more_folds_than_groups(data):
    with pytest.raises(InputError, match="Use --folds 3 or fewer"):
        splits(replace(data, groups=np.arange(123) % 3))


def test_the_interval_is_that_of_nadeau_and_bengio():
    line = f"{LINE} --folds 4 --repeats 2 --pretrain-layers all,0"
    runs = runs_of(line)
    assert [(run["seed"], run["fold"]) for run in runs[3:5]] == [(0, 4), (1, 1)]
    assert sum(run["n_test"] for run in runs[:4]) == 10992
    gains = np.subtract(*np.reshape([run["accuracy"] for run in runs], (2, 8)))
    error = np.sqrt((1 / 8 + 2748 / 8244) * gains.var(ddof=1))
    assert runs[0]["gain_interval"] == pytest.approx(stats.t.interval(0.95, 7, gains.mean(), error))
    assert len(set(gains)) == 8
    assert "4 folds × 2 seeds" in prose(dbn(line).stdout)


def test_a_report_joins_only_the_same_folds(tmp_path):
    for change in ("2 --momentum 0", "2 --momentum 0.9", "3 --momentum 0.5"):
        dbn(f"{LINE} --folds {change} --out", tmp_path)
    assert [len(view.records) for view in stored_views(Store(tmp_path))] == [4, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--split S25-T25", "--folds gives the test rows"), ("--test official", "both give")],
)
def test_folds_take_the_place_of_other_test_rows(options, cause):
    result = dbn(f"run penbased --folds 5 {options}")
    assert (result.exit_code, cause in result.stderr) == (2, True)
