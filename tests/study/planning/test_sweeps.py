"""Sweeps of any settings, from the command line and from Python."""

import csv
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from commands import QUICK, dbn, runs_of
from scipy import stats
from sklearn.datasets import load_wine
from threadpoolctl import threadpool_info, threadpool_limits

from dbn import load_dataset, sweep
from dbn.errors import InputError, SettingWarning
from dbn.rbm.tied import TiedLayer
from dbn.study.planning.request import Request
from dbn.study.planning.sweeps import plan_sweep
from dbn.study.record import RunRecord
from dbn.study.tracks.dbn.lines import against_setting

SMALL = f"penbased --split S03-U08-T25 --layers 8 {QUICK}"
SHORT = {"cd_epochs": 2, "top_epochs": 3, "epochs": 5, "verbose": False}

pytestmark = pytest.mark.filterwarnings("ignore:The network gives")


@pytest.fixture
def pretrained(monkeypatch):
    layers, fit = [], TiedLayer.pretrain
    monkeypatch.setattr(TiedLayer, "pretrain", lambda *a, **k: layers.append(1) or fit(*a, **k))
    return layers


def long_rows(line, *paths):
    return list(csv.DictReader(dbn(f"{line} --format csv", *paths).stdout.splitlines()))


def test_four_settings_at_once_equal_their_runs_alone(pretrained):
    lists = (
        "--momentum 0,0.9 --pretrain rbm,autoencoder --optimizer rprop,adam --recipe paper,standard"
    )
    runs, keys = runs_of(f"sweep {SMALL} {lists}"), ("momentum", "pretrain", "optimizer", "recipe")
    assert (len(runs), len(pretrained)) == (16, 8)
    for run in runs[::3]:
        (alone,) = runs_of(f"run {SMALL} " + " ".join(f"--{key} {run[key]}" for key in keys))
        assert (alone["id"], alone["accuracy"]) == (run["id"], run["accuracy"])
    assert {
        tuple(map(row.get, keys)): float(row["mean"]) for row in long_rows(f"sweep {SMALL} {lists}")
    } == {tuple(str(run[key]) for key in keys): round(100 * run["accuracy"], 2) for run in runs}


@pytest.mark.parametrize("name", ["optdigits8", "penbased"])
def test_each_recipe_gets_its_own_layers(name):
    def planned(recipe):
        return plan_sweep(Request.of(name, recipe=recipe)).grid.records

    together = planned(["paper", "standard", "generative"])
    assert [run["layers"] for run in together] == ["256-128", "256", "200-200"]
    assert planned("generative") == together[2:]


def test_the_test_rows_categories_do_not_choose_the_layers():
    def table(n_shops):
        shops = [f"shop {n % n_shops}" for n in range(600)]
        return pd.DataFrame({"x": np.arange(600) % 7, "shop": shops, "y": [*"pqq"] * 200})

    plans = [plan_sweep(Request.of(table(5), test=table(n))) for n in (5, 280)]
    assert [plan.grid.runs[0].layers for plan in plans] == [(256,), (256,)]


def test_baselines_leave_the_process_as_it_was():
    options = {"split": "S01-T05", "layers": 3, "epochs": 1, "l2": 1, "verbose": False}
    with threadpool_limits(2):
        before = threadpool_info(), list(warnings.filters)
        sweep("penbased", baselines=["logistic", "svc"], repeats=2, jobs=2, **options)
        assert (threadpool_info(), warnings.filters) == before


@pytest.mark.parametrize(
    ("study", "idle", "flags"),
    [
        ({"split": "S01-T05"}, {"alpha": 0.9, "temperature": 3.0}, "--alpha, --temperature have"),
        ({"pretrain_layers": 0}, {"sparse_initialisation": False}, "--sparse-initialisation has"),
        ({"pretrain_layers": 1}, {"top_epochs": 9}, "--top-epochs has"),
        ({"pretrain_layers": 1}, {"centred_output": False}, "--centred-output has"),
        ({"pretrain_layers": 1}, {"mirrored": True}, "--mirrored has"),
        ({"cd_epochs": 1}, {"n_updates": 500}, "--n-updates has"),
        ({}, {"validation_fraction": 0.5}, "--validation-fraction has"),
        ({"cd_epochs": 0}, {"alpha": 0.9, "momentum": 0.1}, "--alpha, --momentum have"),
        ({"cd_epochs": 0}, {"weight_decay": 0.1, "cd_steps": 2}, "--weight-decay, --cd-steps have"),
        ({"epochs": 0}, {"anchored": False, "csm": 1}, "--anchored, --csm have"),
        ({"l2": 0}, {"anchored": False}, "--anchored has"),
        ({"visible_units": "bernoulli"}, {"spread": 2}, "--spread has"),
        ({"dataset": "mnist10k", "cd_epochs": 1}, {"spread": 2}, "--spread has"),
        ({"split": "S01-T05"}, {"pretrain_layers": ["all", 0]}, "--pretrain-layers has"),
    ],
)
def test_an_option_without_effect_says_so(study, idle, flags, recwarn):
    usual = {"dataset": "penbased", "split": "S01-U01-T05", "layers": (4, 16), "epochs": 5, "l2": 1}
    plain = sweep(verbose=False, **usual | study)
    assert not [found for found in recwarn if found.category is SettingWarning]
    with pytest.warns(SettingWarning, match=f"^{flags} no effect") as found:
        changed = sweep(verbose=False, **usual | study, **idle)
    assert [warning.category for warning in found].count(SettingWarning) == 1
    assert changed.log_loss.tolist() == plain.log_loss.tolist()


def test_semi_shares_its_layers_with_standard(pretrained):
    assert len(runs_of(f"sweep {SMALL} --recipe standard,semi --epochs 1")) == 2
    assert len(pretrained) == 1


def test_a_setting_is_passed_over_where_it_has_no_effect(pretrained):
    runs = runs_of(f"sweep {SMALL} --pretrain rbm,autoencoder --corruption 0,0.3")
    assert len({run["accuracy"] for run in runs if run["pretrain"] == "rbm"}) == 1
    assert (len(runs), len(pretrained)) == (4, 3)
    assert "for autoencoders" in dbn(f"sweep {SMALL} --corruption 0,0.3").stderr


def test_one_setting_gives_the_columns_and_the_others_groups_of_rows():
    line = (
        f"sweep penbased --split S03-U08-T25,S03-T25 --depth 1-2 --width 5 --alpha 0.1,0.2 {QUICK}"
    )
    scores = [f"{100 * run['accuracy']:.2f}" for run in runs_of(line)]
    header, _, *rows = (text.split() for text in dbn(line).stdout.split("\n\n")[1].splitlines())
    assert header == ["layers", "split", "α=0.1", "α=0.2"]
    assert rows == [
        ["5", "S03-U08-T25", *scores[0:2]],
        ["S03-T25", *scores[4:6]],
        ["5-5", "S03-U08-T25", *scores[2:4]],
        ["S03-T25", *scores[6:8]],
    ]
    assert re.search(r"α +split +5 +5-5\n", dbn(f"{line} --columns depth").stdout)
    assert dbn(f"{line} --format csv").stdout.startswith(
        "split,5 α=0.1,5 α=0.2,5-5 α=0.1,5-5 α=0.2\n"
    )


@pytest.mark.parametrize(
    "words", ["--centred no,yes", "--centred=off,TRUE", "--no-centred --centred"]
)
def test_a_switch_is_swept(words):
    assert [run["centred"] for run in runs_of(f"sweep {words} {SMALL}")] == [False, True]


def test_each_value_has_its_own_twin():
    line = f"sweep {SMALL} --pretrain-layers all,0 --top-epochs 0,3 --l2 0.1,5"
    runs = runs_of(line)
    assert len(runs) == 8
    for run, twin in zip(runs[:4], runs[4:], strict=True):
        assert run["gain"] == pytest.approx(run["accuracy"] - twin["accuracy"])
    assert all(row["mean"] and row["top_epochs"] in "03" for row in long_rows(line))


def test_columns_are_compared_with_the_first_by_seed():
    line = f"sweep {SMALL} --epochs 0,30 --momentum 0.5,0 --top-epochs 0 --repeats 4 --compare"
    line += " --l2 0.1"
    runs = runs_of(line)
    values = np.reshape([run["accuracy"] for run in runs], (2, 2, 4))
    assert "column_gain" not in runs[0]
    expected = stats.ttest_rel(values[1, 1], values[0, 1]).confidence_interval()
    assert runs[-1]["column_gain_interval"] == pytest.approx(list(expected))
    assert runs[-1]["column_verdict"] == long_rows(line)[-1]["column_verdict"] == "helps"
    assert "over epochs=0" in dbn(line).stdout


def test_a_report_joins_grids_that_differ_in_settings(tmp_path):
    for change in ("0 --l2 1", "0.9 --l2 1", "0 --l2 2", "0.9 --l2 2"):
        dbn(f"run {SMALL} --momentum {change} --out", tmp_path)
    together = dbn(f"sweep {SMALL} --momentum 0,0.9 --l2 1,2 --compare").stdout
    assert dbn("report --compare", tmp_path).stdout == together
    assert {"1-momentum.png", "1-l2.png"} <= {path.name for path in tmp_path.glob("figures/*")}


def test_a_report_keeps_apart_what_makes_no_full_table(tmp_path):
    changes = ["", "--momentum 0.9", "--cd-steps 2", "--stratify", "--seed 5"]
    runs = [run for change in changes for run in runs_of(f"run {SMALL} {change} --out", tmp_path)]
    shown = runs_of("report", tmp_path)
    assert [(run["grid"], run["id"]) for run in shown] == [
        (grid, runs[index]["id"])
        for grid, index in [(1, 0), (1, 1), (2, 0), (2, 2), (3, 3), (4, 4)]
    ]
    headings = re.findall("<h2.*</h2>", (tmp_path / "report.html").read_text("utf-8"))
    assert ["stratified" in heading for heading in headings] == [False, False, True, False]
    assert runs[1]["departures"] == ["momentum 0.9", "cd epochs 2", "top epochs 3", "epochs 5"]


def test_python_gives_the_commands_runs(tmp_path):
    expected = pd.DataFrame(runs_of(f"sweep {SMALL} --momentum 0,0.5 --repeats 2 --out", tmp_path))
    lists = {"split": ["S03-U08-T25"], "layers": (8,), "momentum": np.array([0, 0.5]), "repeats": 2}
    runs = sweep("penbased", **lists, **SHORT)
    assert set(runs) == set(expected)
    pd.testing.assert_frame_equal(runs[["id", "accuracy"]], expected[["id", "accuracy"]])
    assert sweep("penbased", out=str(tmp_path), **lists, **SHORT).seconds.equals(expected.seconds)


def test_a_table_in_memory_equals_its_file(tmp_path):
    frame = load_wine(as_frame=True).frame
    frame.to_csv(path := tmp_path / "wine.csv", index=False)
    X, y = load_dataset(path)
    assert (X.shape, y.tolist()) == ((178, 13), frame.target.tolist())
    sources = [path, frame, (X, y), (X.to_numpy(), y.tolist())]
    found = [sweep(s, layers="6", alpha=[0.1, 0.2], **SHORT).accuracy.tolist() for s in sources]
    assert found[1:] == found[:-1]


def test_a_named_data_set(penbased):
    X, y = load_dataset("Penbased")
    np.testing.assert_equal((X, y), (penbased.X, penbased.y))
    with pytest.raises(InputError, match="no subset 'test'"):
        load_dataset("penbased", subset="test")


def test_a_failed_run_is_a_row_and_a_warning():
    with pytest.warns(UserWarning, match="1 of 2 runs failed"):
        runs = sweep("penbased", split="S03-U08-T25", layers=5, alpha=[0.1, 1e9], **SHORT)
    assert runs.accuracy.isna().tolist() == runs.error.notna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"momentun": [0]}, "Is it momentum"),
        ({"momentum": []}, "empty"),
        ({"momentum": [0, 1]}, "below 1"),
        ({"layers": [60, 45]}, r"Write \(60, 45\)"),
        ({"alpha": 0.1, "learning_rate": 0.2}, "twice"),
        ({"momentum": [0, 0.5], "columns": "l2"}, "only one value"),
        ({"compare": True}, "several columns"),
        ({"stratify": "no"}, "True or False"),
        ({"alpha": "0.1,0.2"}, "a list"),
        ({"random_state": 1}, "Is it seed"),
        ({"repeats": 0}, "at least 1"),
        ({"target": "x"}, "go with a file"),
    ],
)
def test_mistakes_in_python(options, cause):
    with pytest.raises(InputError, match=cause):
        sweep("penbased", **options)


@pytest.mark.parametrize("option", ["--compare", "--columns centred"])
def test_a_report_refuses_what_no_table_can_show(tmp_path, option):
    dbn(f"run {SMALL} --out", tmp_path)
    assert "same data, split codes and seeds" in dbn(f"report {option}", tmp_path).stderr


def test_a_figure_has_its_numbers_in_order():
    runs = list(map(RunRecord, runs_of(f"sweep {SMALL} --radius 5,none,1")))
    figure = against_setting(runs, "accuracy", "radius")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == [
        "1",
        "5",
        "none",
    ]


def test_slips_of_the_hand_are_named():
    assert "Only the last --l2" in dbn(f"sweep {SMALL} --l2 1 --l2 2").stderr
    assert "It is empty" in dbn(f"run {SMALL} --out", "").stderr
    assert "without test rows" in dbn(f"run {SMALL} --split S03-T0.05").stderr
