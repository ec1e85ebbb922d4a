"""Study files, and the one that a result folder keeps."""

import html
import re
import shlex
import shutil
from pathlib import Path

import pytest
from commands import QUICK, dbn, prose, runs_of
from paths import ROOT, STORED
from sklearn.datasets import load_wine

from dbn import load, sweep
from dbn.study.store import Store
from dbn_cli.main import commands

STUDY = """dataset = "penbased"
split = ["S01-U03-T05"]
layers = [[6, 4]]
optimizer = ["rprop", "adam"]
centred = [false, true]
learning_rate = 0.2
cd-epochs = 2
top_epochs = 3
epochs = 5
l2 = 1
stratify = true
"""
FLAGS = "penbased --split S01-U03-T05 --layers 6-4 --optimizer rprop,adam --centred no,yes"
FLAGS += f" --alpha 0.2 {QUICK} --l2 1 --stratify"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)
    load_wine(as_frame=True).frame.to_csv("my wine.csv", index=False)


def ids(line, *words):
    return [run["id"] for run in runs_of(line, *words)]


def test_a_file_equals_its_flags():
    assert dbn("sweep --config study.toml").stdout == dbn(f"sweep {FLAGS}").stdout != ""


def test_the_files_first_list_gives_the_columns():
    table = dbn("sweep --momentum 0,0.5 --config study.toml").stdout
    assert re.search("optimizer=rprop +optimizer=adam\n---", table)


def test_flags_override_it():
    flags = "optdigits8 --no-centred --no-stratify --optimizer sgd --baselines logistic"
    run, baseline = runs_of(f"sweep --config study.toml {flags}")
    keys = ("dataset", "centred", "stratify", "optimizer", "alpha")
    assert [run[key] for key in keys] == ["optdigits8", False, False, "sgd", 0.2]
    assert baseline["model"] == "logistic regression"


def test_every_command_takes_it():
    names = [*(n for n in commands.commands if n != "csm"), "csm run", "csm reproduce"]
    assert all("--config FILE" in dbn(f"{name} --help").stdout for name in names)


def test_paths_count_from_the_file():
    Path("in").mkdir()
    lines = (
        'file = "../my wine.csv"\nout = "m.dbn"\nlayers = [[5, 4]]\nclassification = true\nl2 = 1'
    )
    Path("in/fit.toml").write_text(lines)
    assert dbn(f"fit --config in/fit.toml {QUICK}").exit_code == 0
    assert load("in/m.dbn").estimator.hidden_layer_sizes == (5, 4)
    Path("p.toml").write_text('model = "in/m.dbn"\nproba = true\nfile = "my wine.csv"')
    assert dbn("predict --config p.toml").stdout.startswith("prediction,probability_0")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("momentun = [0]", "'momentun' is not an option of dbn sweep. Is it momentum?"),
        ("split = S25", "line 1"),
        ("stratify = 'yes'", "true or false"),
        ("momentum = []", "needs a value"),
        ("alpha = 0.1\nlearning_rate = 0.2", "second time"),
        ("[sweep]\nl2 = 1", "no sections"),
        ("repeats = 1.5", "not a valid integer"),
        ("version = 2", "Upgrade"),
        ("command = 'csm run'\nlambda = 1", "is for dbn csm run"),
        ("momentum = [0, 7]", "below 1"),
        (None, "No such file"),
    ],
)
def test_mistakes(content, cause):
    if content:
        Path("bad.toml").write_text(content)
    result = dbn("sweep penbased --config bad.toml")
    (message,) = result.stderr.splitlines()
    assert (result.exit_code, cause in message) == (2, True), message


def test_a_folder_reruns_from_its_file_and_from_its_reports_command(monkeypatch):
    line = f"sweep --radius none,1 --balanced --classification --drop 1,2 --folds 2 {QUICK} --l2 1"
    expected = ids(f"{line} --layers 4 --baselines logistic --jobs 1 --out a/b", "my wine.csv")
    dbn("report a/b")
    page = Path("a/b/report.html").read_text("utf-8")
    command = html.unescape(re.search("<pre>dbn (.*)</pre>", page)[1])
    assert ids("", *shlex.split(command)) == expected
    monkeypatch.chdir("a")
    assert ids("sweep --config b/study.toml") == expected


def test_python_records_its_study_too():
    options = {"layers": [(4, 3), "5"], "class_weight": [None, "balanced"], "radius": None, "l2": 1}
    options |= {"cd_epochs": 1, "epochs": 2, "is_regression": False, "pretrain_layers": [None, 0]}
    runs = sweep(Path("my wine.csv"), out="results", verbose=False, **options)
    assert ids("sweep --config results/study.toml") == runs.id.tolist()


def test_a_folder_that_is_named_like_its_data_set_reruns():
    expected = ids(f"run penbased --split S01-U03-T05 --layers 4 {QUICK} --l2 1 --out penbased")
    assert ids("run --config penbased/study.toml") == expected


@pytest.mark.parametrize(
    "line",
    [
        "csm run optdigits8 --width 0.05 --images 50 --test-images 9 --epochs 1 --lambda 0.5 "
        "--noise sym-20 --learning-rate 0.2 --no-flip",
        f"diagnose penbased --labels 20 --split U03-T01 --layers 4-3 {QUICK} --l2 1 --no-centred",
        f"run penbased --labels 30 --split U03-T01 --layers 4 {QUICK} --unit-noise 0.1 --balanced",
    ],
    ids=lambda line: line[:3],
)
def test_each_command_reruns_from_its_folder(line):
    expected, command = ids(f"{line} --out a"), re.match("(csm )?[a-z]+", line)[0]
    shutil.copytree("a", "b")
    assert ids(f"{command} --config b/study.toml --out a") == expected
    (view,) = Store(Path("b")).views()
    assert ids("", *shlex.split(view.commands[0])[1:]) == expected


def test_a_files_options_are_recorded():
    line = f"run --layers 4 {QUICK} --l2 1 --missing -99,100 --drop hue --decimal . --out a"
    assert ids(line, "my wine.csv") == ids("run --config a/study.toml")


def test_a_baseline_under_a_former_name():
    Path("old.toml").write_text(
        f'version = 1\n{STUDY}baselines = ["ridge", "svm", "Random-Forest"]'
    )
    plan = prose(dbn("sweep --config old.toml --dry-run").stdout)
    assert "logistic regression, SVC, random forest" in plan


def test_a_users_own_file_is_not_replaced():
    assert dbn("sweep --config study.toml --out .").exit_code == 0
    assert Path("study.toml").read_text() == STUDY


def test_a_study_file_of_version_1_still_opens():
    shutil.copytree(STORED / "folds-1", "results")
    stored = runs_of("report results")
    assert dbn("report results").stdout == (STORED / "folds-1.txt").read_text("utf-8")
    assert Path("results/figures/1-confusion.png").exists()
    keys = ("split", "model", "fold", "n_test", "metric")
    again = runs_of("run --config results/study.toml")
    assert [[run[k] for k in keys] for run in again] == [[run[k] for k in keys] for run in stored]


def test_the_worked_example():
    path, page = (
        ROOT / "docs/examples/study.toml",
        (ROOT / "docs/guides/study.md").read_text("utf-8"),
    )
    assert f"```toml\n{path.read_text()}```" in page
    (plan,) = runs_of("sweep --dry-run --out results --config", path)
    assert (plan["runs"], plan["minutes"] > 0, Path("results").exists()) == (60, True, False)


def test_a_dry_run_counts_what_is_stored_and_downloads_nothing():
    dbn("sweep --config study.toml --out results")
    (plan,) = runs_of("sweep --config study.toml --out results --repeats 3 --dry-run")
    assert (plan["runs"], plan["to_run"], len([*Path("results/runs").iterdir()])) == (12, 8, 4)
    assert "will be downloaded" in dbn("run optdigits --layers 4 --dry-run").stdout
