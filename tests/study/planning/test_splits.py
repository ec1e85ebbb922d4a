import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbn.data.dataset import Dataset
from dbn.errors import InputError
from dbn.study.planning.splits import SplitCode


def blank(n_rows, n_separate_test=0, y=None):
    y = np.zeros(n_rows, int) if y is None else y
    return Dataset("blank", np.zeros((n_rows, 1)), y, 1, None, n_separate_test)


@pytest.mark.parametrize(
    ("text", "canonical", "sizes"),
    [
        ("S25-U75-T25", "S25-U75-T25", (2748, 8244, 2748)),
        ("s08-u75-t25", "S08-U75-T25", (879, 8244, 2748)),
        ("S8-T25", "S08-T25", (879, 0, 2748)),
        ("S0.5-U75-T25", "S0.5-U75-T25", (55, 8244, 2748)),
        (" T10.0 – L3 – S90", "S90-L03-T10", (9893, 330, 1099)),
    ],
)
def test_codes(text, canonical, sizes):
    code = SplitCode.parse(text)
    assert str(code) == canonical
    assert code == SplitCode.parse(canonical)
    assert code.sizes(blank(10992)) == sizes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("S80-U75-T25", "105%"),
        ("S25-L76-T25", "101%"),
        ("S25-U75-L75-T25", "both U"),
        ("S25-U75", "no test rows"),
        ("S25-T0", "no test rows"),
        ("U75-T25", "no labelled rows"),
        ("S0-T25", "no labelled rows"),
        ("S25-U0-T25", "leave that part out"),
        ("S25-S25-T25", "twice"),
        ("S-25-T25", "not S, U"),
        ("S25U75T25", "not S, U"),
        ("SNaN-T25", "not S, U"),
        ("", "not S, U"),
    ],
)
def test_bad_codes(text, cause):
    with pytest.raises(InputError, match=f"{cause}.*S25-U75-T25"):
        SplitCode.parse(text)


@pytest.mark.parametrize("text", ["S0.001-T25", "S25-T0.001", "S25-U0.001-T25"])
def test_a_share_that_rounds_to_no_rows(text):
    with pytest.raises(InputError, match="leaves no"):
        SplitCode.parse(text).sizes(blank(10992))


def test_halves_that_both_round_up_still_fit():
    assert SplitCode.parse("S75-U75-T25").sizes(blank(1934)) == (1450, 1450, 484)


@pytest.mark.parametrize(
    ("text", "override", "expected"),
    [
        ("S25-U75-T25", None, 3),
        ("S25-L75-T25", None, 1),
        ("S25-T25", None, 0),
        ("S25-L75-T25", 2, 2),
        ("S25-U75-T25", 0, 0),
        ("S25-U75-T25", 9, 3),
        ("S25-T25", 2, 0),
    ],
)
def test_pretrained_layers(text, override, expected):
    assert SplitCode.parse(text).pretrained_layers(3, override) == expected


@given(
    st.integers(100, 3000),
    st.integers(1, 70),
    st.integers(1, 70),
    st.integers(0, 2**32),
    st.booleans(),
)
def test_splits_are_nested_paired_and_disjoint(n_rows, s, u, seed, stratify):
    split, other = (
        SplitCode.parse(text).rows(blank(n_rows), seed, stratify)
        for text in (f"S{s}-U{u}-T30", "S05-T30")
    )
    smaller, larger = sorted([set(split.supervised), set(split.unsupervised)], key=len)
    assert smaller <= larger
    assert not larger & set(split.test)
    assert list(split.test) == list(other.test)
    assert abs(len(split.supervised) - n_rows * s / 100) <= 0.5


def test_labels_as_a_count():
    code = SplitCode.parse("S25-U75-T25", n_labels=100)
    assert code == SplitCode.parse("U75-T25", n_labels=100) == SplitCode.parse("n100-U75-T25")
    assert str(code) == "N100-U75-T25"
    assert code.sizes(blank(1000)) == (100, 750, 250)
    with pytest.raises(InputError, match="more labels than the 75 "):
        code.sizes(blank(100))


def test_a_separate_test_set():
    code = SplitCode.parse("S10-U100", separate_test=True)
    labelled, unlabelled, test = code.rows(blank(700, n_separate_test=100), seed=0)
    assert (len(labelled), sorted(unlabelled), list(test)) == (
        60,
        [*range(600)],
        [*range(600, 700)],
    )
    with pytest.raises(InputError, match="no official test set"):
        code.sizes(blank(700))
    with pytest.raises(InputError, match="has a T"):
        SplitCode.parse("S10-T25", separate_test=True)


@pytest.mark.parametrize("seed", range(5))
def test_stratified_parts_keep_the_class_shares(seed):
    shares = np.array([0.7, 0.2, 0.05, 0.05])
    y = np.repeat(np.arange(4), (2000 * shares).astype(int))
    code = SplitCode.parse("S1-U33-T25")
    for rows in code.rows(blank(2000, y=y), seed, stratify=True):
        assert np.abs(np.bincount(y[rows], minlength=4) - len(rows) * shares).max() <= 1
    assert set(code.rows(blank(2000, y=y), seed + 1, stratify=True).test) != set(rows)
