import json
import re
import shutil
import subprocess
import sys
import warnings
from functools import reduce

import pytest
from commands import QUICK, dbn
from paths import ROOT, STORED

from dbn import progress
from dbn.errors import DataWarning, MachineWarning, ResultWarning, SettingWarning
from dbn_cli.main import commands
from dbn_cli.messages import reporting


def test_json_has_an_object_per_run():
    result = dbn(
        f"run penbased --split s25-u75-t25,S25-T25 --layers 12-8 --repeats 2 --seed 5 {QUICK} "
        "--format json"
    )
    runs = json.loads(result.stdout)
    assert [(run["split"], run["seed"]) for run in runs] == [
        (split, seed) for split in ("S25-U75-T25", "S25-T25") for seed in (5, 6)
    ]
    expected = {"dataset": "penbased", "layers": "12-8", "alpha": 0.25, "recipe": "standard"}
    expected |= {"n_supervised": 2748, "n_unsupervised": 8244, "n_test": 2748}
    assert runs[0].items() >= expected.items()
    assert all(0 < run["accuracy"] < 1 and run["seconds"] > 0 for run in runs)
    assert "100%" in result.stderr


@pytest.mark.parametrize(
    ("swept", "header"),
    [
        ("--layers 8 --alpha 0.05,.2,0.2", "split,α=0.05,α=0.2"),
        ("--layers 8,8-4", "split,8,8-4"),
        ("--depth 1-2,4 --width 5", "split,5,5-5,5-5-5-5"),
    ],
)
def test_sweeps(swept, header):
    result = dbn(f"sweep optdigits8 --split S8-U8-T25,S8-T25 {swept} {QUICK} --format csv")
    lines = result.stdout.splitlines()
    assert lines[0] == header
    assert [line.split(",")[0] for line in lines[1:]] == ["S08-U08-T25", "S08-T25"]


@pytest.mark.parametrize(
    ("style", "mark"),
    [
        ("table", " ± "),
        ("markdown", "|:--"),
        ("latex", r"\begin{tabular}"),
        ("latex --float", r"\label{tab:penbased-"),
    ],
)
def test_formats(style, mark):
    assert mark in dbn(f"run penbased --layers 5 --repeats 2 {QUICK} --format {style}").stdout


@pytest.mark.parametrize(
    ("line", "cause", "example"),
    [
        ("run penbased --split S80-U75-T25", "105%", "S25-U75-T25"),
        ("run penbased --split S25-U75-L75-T25", "both U", "S25-U75-T25"),
        ("run penbased --split S25-U75", "no test rows", "S25-U75-T25"),
        ("run penbased --split S25-T25,S0.001-T25", "no supervised rows", "S25-U75-T25"),
        ("run penbased --layers 60-0", "size 0", "60-45-30"),
        ("run penbased --layers 60,45", "dbn sweep", "60-45-30"),
        ("run penbased --layers 9000000-9000000", "memory", "500-200"),
        ("run penbased --batch-size 99999999999999", "memory", "100"),
        ("run penbased --alpha -0.1", "above 0", "0.1"),
        ("sweep penbased --alpha 0.1,nan", "above 0", "0.1"),
        ("run penbased --momentum 1.5", "momentum", "0.5"),
        ("run pendigits", "Unknown data set", "penbased"),
        ("run penbased --repeats 1000000000", "limit", "--repeats"),
        ("run penbased --test official", "no official test set", "S25-U75-T25"),
        ("run penbased --labels 0", "number of rows", "100"),
        ("run penbased --split S25-T25 --pretrain-layers 1", "U or L", "S25-U75-T25"),
        ("run --baselines penbased", "Unknown baseline 'penbased'", "put --baselines last"),
        ("reproduce 8", "no table", "1 to 7"),
        ("sweep penbased", "Nothing to sweep", "--depth 1-6"),
        ("sweep penbased --depth 3-1", "range", "1-6"),
        ("sweep penbased --depth 2 --layers 5", "either", "--depth 1-6"),
        ("sweep penbased --alpha 0.1 --width 5", "goes with", "--depth 1-6"),
    ],
)
def test_mistakes_get_one_line_before_any_training(line, cause, example):
    result = dbn(line)
    (message,) = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in message
    assert example in message


@pytest.mark.parametrize("code", ["S0.05-T25", "S0.01-U08-T25"])
def test_a_class_without_labels_warns_and_runs(code):
    result = dbn(f"run penbased --split {code} --layers 5 {QUICK}")
    assert result.exit_code == 0
    assert "leaves a class without labelled rows" in result.stderr
    assert code in result.stdout


def test_fractions_in_place_of_percentages_warn():
    assert "percentages" in dbn(f"run penbased --split S0.5-T0.25 --layers 5 {QUICK}").stderr


def test_divergence_is_shown_and_the_rest_goes_on():
    result = dbn(f"sweep penbased --layers 5 --alpha 0.1,1e9 {QUICK} --format csv")
    _, fine, failed = result.stdout.splitlines()[1].split(",")
    assert (result.exit_code, failed) == (1, "failed (1 of 1)")
    assert float(fine) > 0
    assert "diverged" in result.stderr


def test_progress_in_a_log_is_a_few_plain_lines(monkeypatch):
    monkeypatch.setattr("dbn.study.execution.meter._LEAST_PAUSE_SECONDS", 0)
    said = dbn(f"run penbased --split S03-U08-T05 --layers 5 --repeats 9 {QUICK} --l2 1").stderr
    first, *middle, last = said.split("\n")[:-1]
    assert (first, len(middle), last[:14]) == ("Training 9 runs.", 4, "100%: 9/9 runs")
    assert said.replace("\n", "").isprintable()


def test_datasets_are_listed_with_credits():
    listed = {entry["name"]: entry for entry in json.loads(dbn("datasets --format json").stdout)}
    assert listed["mnist10k"]["features"] == 668
    assert "Alpaydin" in dbn("datasets").stdout


@pytest.mark.parametrize("name", ["run", "sweep", "fit", "reproduce", "diagnose", "csm run"])
def test_the_short_help_fits_a_screen_and_the_long_one_has_every_option(name):
    brief, full = (dbn(f"{name} {flag}").stdout for flag in ("-h", "--help"))
    assert len(brief.splitlines()) <= 60
    assert "--out" in brief and f"dbn {name} --help" in brief
    command = reduce(lambda group, word: group.commands[word], name.split(), commands)
    flags = {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    assert flags <= set(re.findall("--[a-z0-9-]+", full))


def test_the_demo_is_the_helps_example():
    (example,) = re.findall("dbn run .*", dbn("--help").stdout)
    assert f"/{example}\n" in (ROOT / "Makefile").read_text()


def test_each_warning_is_shown_once_and_the_gravest_first(capsys):
    with reporting():
        for kind in (MachineWarning, SettingWarning, ResultWarning, SettingWarning):
            warnings.warn(kind.__name__, kind, stacklevel=1)
        progress.log.info("Training.")
        warnings.warn("ResultWarning", ResultWarning, stacklevel=1)
        warnings.warn("late", DataWarning, stacklevel=1)
    assert capsys.readouterr().err.splitlines() == [
        *(f"Warning: {kind}Warning" for kind in ("Result", "Setting", "Machine")),
        "Training.",
        "Warning: late",
    ]


def test_help_imports_nothing_heavy():
    script = """
import sys
from dbn_cli.main import commands
for words in ([], ["sweep"], ["fit"], ["csm", "run"]):
    commands([*words, "--help"], standalone_mode=False)
assert not {"numpy", "numba", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_report_imports_nothing_that_trains(tmp_path):
    folder = shutil.copytree(STORED / "f658260/results", tmp_path / "results")
    script = """
import sys
from dbn_cli.main import commands
commands(["report", sys.argv[1]], standalone_mode=False)
assert not {"numba", "pandas", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, folder], check=True, capture_output=True)


def test_compiled_code_is_cached_between_runs():
    script = """
from dbn import RBM
from dbn.backends.cpu import cd
RBM(2).fit([[0.0, 1.0]])
print(len(cd._train.stats.cache_hits), len(cd._train.stats.cache_misses))
"""
    exec(script)
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1", b"0"]
