from itertools import count, takewhile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbn import DBNRegressor
from dbn.errors import InputError
from dbn.holding_out import Ties, hold_out

numbers = st.lists(st.integers(0, 30), min_size=2, max_size=80).map(np.array)


def all_folds(n_rows, **options):
    return list(takewhile(bool, (hold_out(n_rows, 0.2, 0, fold, **options) for fold in count())))


@given(numbers)
def test_groups_stay_whole_and_no_row_is_held_out_twice(groups):
    folds = all_folds(len(groups), ties=Ties(groups))
    held = np.concatenate([validation for _, validation in folds])
    assert len(set(held)) == len(held)
    for training, validation in folds:
        assert len(training) and sorted([*training, *validation]) == list(range(len(groups)))
        assert len(set(groups)) == 1 or not set(groups[training]) & set(groups[validation])


@given(numbers.filter(np.ptp))
def test_training_comes_before_validation(times):
    folds = all_folds(len(times), ties=Ties(times=times))
    assert folds
    if np.mean(times == times.min()) <= 0.8:
        assert all(times[training].max() < times[held].min() for training, held in folds)


def test_each_group_has_its_own_future():
    groups, times = np.repeat([0, 1], 10), np.arange(20)
    assert hold_out(20, 0.2, 0, ties=Ties(groups, times)).validation.tolist() == [8, 9, 18, 19]


def test_classes_keep_their_shares():
    classes = np.repeat([0, 1], [90, 10])
    assert [classes[held].sum() for _, held in all_folds(100, classes=classes)] == [2] * 5


def test_the_penalty_is_not_chosen_by_recognising_groups(rng):
    groups = np.repeat(np.arange(40), 10)
    X, y = rng.normal(size=(40, 8))[groups], rng.normal(size=40)[groups]
    model = DBNRegressor((30,), cd_epochs=5, random_state=0)
    assert model.fit(X, y).l2_ < 1 <= model.fit(X, y, groups=groups).l2_


@pytest.mark.parametrize("ties", [{"groups": [1, 2]}, {"times": [1, None, 3]}])
def test_unusable_ties_are_refused(ties):
    with pytest.raises(InputError, match=next(iter(ties))):
        DBNRegressor((3,)).fit([[0], [1], [2]], [0, 1, 2], **ties)
