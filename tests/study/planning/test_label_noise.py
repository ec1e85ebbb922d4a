"""--noise in dbn run and dbn sweep. tests/cli/test_cli_csm.py compares it with the ResNets'."""

import numpy as np
import pandas as pd
import pytest
from commands import QUICK, dbn, prose, runs_of
from sklearn.linear_model import LogisticRegression

from dbn import DBNClassifier, sweep
from dbn.data.named.loader import load_named
from dbn.errors import InputError, SettingWarning
from dbn.study.planning.request import Request
from dbn.study.planning.splits import SplitCode
from dbn.study.planning.sweeps import plan_sweep
from dbn.study.store import Store
from dbn.study.tracks.dbn.figures import training_curves
from dbn.study.tracks.dbn.lines import against_labels, against_noise, against_setting

SMALL = f"penbased --split S03-U03-T05 --layers 8 --l2 0.1 {QUICK}"
IN_PYTHON = {"split": "S03-U03-T05", "layers": "8", "l2": 0.1, "verbose": False}
IN_PYTHON |= {"cd_epochs": 2, "top_epochs": 3, "epochs": 5}


def test_the_dbn_and_the_baselines_learn_the_same_wrong_labels_and_are_tested_on_true_ones(
    monkeypatch,
):
    learned = {}
    for kind in (DBNClassifier, LogisticRegression):

        def fit(model, X, y, *, _fit=kind.fit, **more):
            learned[type(model)] = y
            return _fit(model, X, y, **more)

        monkeypatch.setattr(kind, "fit", fit)
    runs = runs_of(f"run {SMALL} --noise pair-45 --baselines logistic")
    data = load_named("penbased")
    rows = SplitCode.parse("S03-U03-T05").rows(data, 0)
    np.testing.assert_array_equal(learned[DBNClassifier], learned[LogisticRegression])
    shifts = (learned[DBNClassifier] - data.y[rows.supervised]) % 10
    assert set(shifts) == {0, 1} and shifts.mean() == pytest.approx(0.45, abs=0.08)
    for run in runs:
        assert run["per_class"]["support"] == np.bincount(data.y[rows.test]).tolist()


@pytest.mark.parametrize("ordered", [["ant", "bee", "cat"], [2, 10, 33]])
def test_pair_noise_gives_the_next_class_in_sorted_order_whichever_comes_first(ordered):
    y = pd.Series(ordered).iloc[np.tile([1, 0, 2], 20)].reset_index(drop=True)
    X = np.random.default_rng(0).normal(size=(60, 2))
    grid = plan_sweep(Request.of((X, y), label_noise="pair-100", is_regression=False)).grid
    (run,), (data,) = grid.runs, grid.datasets.values()
    names = np.array(data.class_names)
    flips = set(
        zip(names[data.y[run.rows(data).supervised]], names[run.targets(data)], strict=True)
    )
    assert flips == {(str(ordered[n]), str(ordered[(n + 1) % 3])) for n in range(3)}


def test_a_sweep_shares_pretraining_and_each_run_is_as_it_would_be_alone():
    runs = runs_of(f"sweep {SMALL} --noise none,sym-50,pair-45 --baselines logistic")
    for noise in ("", "--noise sym-50", "--noise pair-45"):
        for alone in runs_of(f"run {SMALL} {noise} --baselines logistic"):
            (swept,) = (run for run in runs if run["id"] == alone["id"])
            assert swept["log_loss"] == alone["log_loss"]
            assert swept.get("baseline_gains") == alone.get("baseline_gains")
    assert len({run["log_loss"] for run in runs}) == 6
    request = Request.of("penbased", layers="8", label_noise="none,sym-50")
    assert len(plan_sweep(request).grid.roots) == 1


def test_a_row_has_the_baseline_and_the_best_mean_of_its_own_noise():
    line = f"sweep {SMALL} --noise none,sym-80 --momentum 0,0.5 --baselines logistic"
    baselines = [f"{100 * run['accuracy']:.2f}" for run in runs_of(line) if run["model"] != "dbn"]
    rows = [row.split() for row in dbn(line).stdout.splitlines() if "S03" in row][:2]
    assert [(row[0], row[-1]) for row in rows] == [*zip(["none", "sym-80"], baselines, strict=True)]
    bold = [row for row in dbn(f"{line} --format latex").stdout.splitlines() if "S03" in row][:2]
    assert all("textbf" in row or "mathbf" in row for row in bold)


def test_figures_draw_each_baseline_beside_its_own_noise(tmp_path):
    line = f"sweep {SMALL} --labels 50,99 --noise sym-80,none --momentum 0,0.5 --baselines logistic"
    runs = [run for run in runs_of(f"{line} --out", tmp_path) if run["model"] != "dbn"]
    score = {(run["label_noise"], run["n_supervised"]): 100 * run["accuracy"] for run in runs}
    records = Store(tmp_path).views()[0].records

    def heights(figure):
        return [list(axes.containers[-1][0].get_ydata()) for axes in figure.axes]

    by_noise = [[score[noise, n] for n in (50, 99)] for noise in ("sym-80", "none")]
    assert heights(against_labels(records, "accuracy")) == by_noise
    by_labels = [[score[noise, n] for noise in ("none", "sym-80")] for n in (50, 99)]
    assert heights(against_noise(records, "accuracy")) == by_labels
    (legend,) = training_curves(records, Store(tmp_path), 6.9).legends
    assert [text.get_text().split()[-1] for text in legend.get_texts()] == [
        *["sym-80"] * 2,
        *["none"] * 2,
    ]
    panels = against_setting(records, "accuracy", "momentum").axes
    assert [axes.lines[-1].get_ydata()[0] for axes in panels] == [*by_noise[0], *by_noise[1]]


def test_grids_join_over_noise_and_a_caption_names_a_single_one(tmp_path):
    dbn(f"run {SMALL} --out", tmp_path)
    assert "label noise sym-50" in prose(dbn(f"run {SMALL} --noise sym-50 --out", tmp_path).stdout)
    printed = prose(dbn("report --columns noise --compare", tmp_path).stdout)
    assert "label noise=sym-50" in printed and "over label noise=none" in printed


def test_noise_names_labels_or_units_by_its_value_in_python_and_in_study_files(tmp_path):
    frame = sweep("penbased", noise=["none", "sym-50"], unit_noise=0.2, out=tmp_path, **IN_PYTHON)
    assert frame.label_noise.tolist() == ["none", "sym-50"] and set(frame.noise) == {0.2}
    assert [run["id"] for run in runs_of("sweep --config", tmp_path / "study.toml")] == [*frame.id]
    with pytest.warns(SettingWarning, match="makes no label wrong"):
        assert sweep("penbased", noise=0.2, label_noise="sym-50", **IN_PYTHON).id[0] == frame.id[1]
    for text, expected in [("0.2", (0.2, "none")), ('"pair-45"', (0, "pair-45"))]:
        (path := tmp_path / "own.toml").write_text(f"noise = {text}")
        (run,) = runs_of(f"run {SMALL} --config", path)
        assert (run["noise"], run["label_noise"]) == expected
        notes = prose(dbn(f"run {SMALL} --config", path).stderr)
        assert ("makes no label wrong" in notes) == bool(run["noise"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"noise": "sym-101"}, "from 0 to 100"),
        ({"label_noise": 0.3}, "Use none, sym-50 or pair-45"),
        ({"noise": "sym-5", "label_noise": "sym-9"}, "twice"),
        ({"noise": "sym-50", "is_regression": True}, "a regression has none"),
    ],
)
def test_a_mistake_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        sweep((np.random.default_rng(0).random((40, 2)), np.arange(40) % 4), **options)


def test_a_rate_that_looks_like_a_share_draws_a_warning():
    assert "write sym-50" in prose(dbn(f"run {SMALL} --noise sym-0.5").stderr)
