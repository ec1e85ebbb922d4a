import errno
import json
import os
import shutil
import subprocess
import time
from dataclasses import replace

import pytest
from commands import DBN, QUICK, accuracies, dbn, prose, runs_of
from paths import STORED

from dbn.study.tracks.dbn.runs import DBNRun

SWEEP = f"sweep penbased --split S03-U08-T25,S03-T25 {QUICK}"
GRID = f"{SWEEP} --layers 8,8-6 --repeats 2"


@pytest.fixture
def trained(monkeypatch):
    """The runs that were really trained."""
    runs, evaluate = [], DBNRun.evaluate
    monkeypatch.setattr(
        DBNRun, "evaluate", lambda run, *rest: runs.append(run) or evaluate(run, *rest)
    )
    return runs


def test_only_missing_runs_are_trained(tmp_path, trained):
    first = runs_of(f"{GRID} --out", tmp_path)
    assert runs_of(f"{GRID} --jobs 1 --out", tmp_path) == first
    assert len(trained) == 8
    larger = f"{SWEEP} --layers 8,8-6,5 --repeats 3"
    resumed = accuracies(f"{larger} --out", tmp_path)
    assert len(trained) == 18
    assert resumed == accuracies(larger)
    assert dbn("report", tmp_path).stdout == dbn(larger).stdout


@pytest.mark.parametrize(
    "change", ["--epochs 6", "--recipe paper", "--stratify", "--l2 1", "--seed 2", "--momentum 0"]
)
def test_changed_settings_are_not_reused(tmp_path, trained, change):
    dbn(f"{GRID} --out", tmp_path)
    dbn(f"{GRID} {change} --out", tmp_path)
    assert len(trained) == 16


def test_changed_data_or_methods_are_not_reused(tmp_path, trained, monkeypatch, penbased):
    dbn(f"{GRID} --out", tmp_path)
    y = penbased.y.copy()
    y[-1] = (y[-1] + 1) % 10
    monkeypatch.setattr("dbn.data.opening.load_named", lambda *_: replace(penbased, y=y))
    dbn(f"{GRID} --out", tmp_path)
    monkeypatch.setattr("dbn.study.store.METHOD_REVISION", 0)
    dbn(f"{GRID} --out", tmp_path)
    assert len(trained) == 24


def test_a_stored_run_says_how_it_was_made(tmp_path):
    record = runs_of(f"{GRID} --out", tmp_path)[0]
    stored = json.loads((tmp_path / "runs" / f"{record['id']}.json").read_text())
    assert stored["format"] == 1
    assert stored["record"].items() <= record.items()
    assert {"dbn", "numpy", "numba"} <= stored["versions"].keys()
    assert {name: len(curve) for name, curve in stored["curves"].items()} == {
        "cd_1": 2, "top": 3, "fine_tuning": 5,
    }  # fmt: skip


def test_resuming_after_kill_9(tmp_path, trained):
    line = f"{SWEEP} --layers 8,8-6 --repeats 30"
    with subprocess.Popen(
        [DBN, *line.split(), "--out", tmp_path], stderr=subprocess.PIPE
    ) as process:
        while len(list(tmp_path.glob("runs/*.json"))) < 10 and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    n_stored = len(list(tmp_path.glob("runs/*.json")))
    assert 10 <= n_stored < 120
    assert "unfinished" in dbn("report", tmp_path).stdout
    resumed = dbn(f"{line} --out", tmp_path)
    assert len(trained) == 120 - n_stored
    assert resumed.stdout == dbn(line).stdout


def test_resuming_after_a_full_disk(tmp_path, monkeypatch):
    room = iter(range(5))  # the table, the study file and three runs

    def fill_up(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        result = dbn(f"{GRID} --out", tmp_path)
    assert result.exit_code == 1
    assert "No space left" in result.stderr
    assert "5 runs are shown, but not stored" in result.stderr
    assert result.stdout == dbn(GRID).stdout
    assert len(list(tmp_path.glob("runs/*"))) == 3
    resumed = dbn(f"{GRID} --out", tmp_path)
    assert "3 of 8 runs" in resumed.stderr
    assert resumed.stdout == dbn(GRID).stdout


def test_a_failed_run_is_reported_and_tried_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(DBNRun, "pretrain", lambda *_: exec("raise OSError('<b>unplugged</b>')"))
        assert dbn(f"{GRID} --out", tmp_path).exit_code == 1
    assert dbn("report", tmp_path).stdout.count("failed (2 of 2)") == 2
    assert "&lt;b&gt;unplugged" in (tmp_path / "report.html").read_text("utf-8")
    assert accuracies(f"{GRID} --out", tmp_path) == accuracies(GRID)


@pytest.mark.parametrize("content", ["", '{"format": 1', "[]", '{"format": 1}'])
def test_a_damaged_run_is_made_again(tmp_path, trained, content):
    expected = dbn(f"{GRID} --out", tmp_path).stdout
    next(tmp_path.glob("runs/*")).write_text(content)
    result = dbn(f"{GRID} --out", tmp_path)
    assert (result.stdout, len(trained)) == (expected, 9)
    assert "damaged" in result.stderr


@pytest.mark.parametrize("has_checksum", [True, False])
@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record.update(acuracy=record.pop("accuracy")),
        lambda record: record.update(layer=record.pop("layers")),
        lambda record: record.update(accuracy=float("nan")),
        lambda record: record.update(accuracy=None),
        lambda record: record.update(macro_f1="0.5"),
    ],
)
def test_an_edited_run_is_made_again(tmp_path, trained, edit, has_checksum):
    line = f"run penbased --split S03-T25 --layers 4 {QUICK} --out"
    expected = dbn(line, tmp_path).stdout
    content = json.loads((path := next(tmp_path.glob("runs/*"))).read_text())
    edit(content["record"])
    path.write_text(
        json.dumps({k: v for k, v in content.items() if has_checksum or k != "checksum"})
    )
    result = dbn(line, tmp_path)
    assert (result.stdout, len(trained)) == (expected, 2)
    assert "damaged" in result.stderr


def test_a_bug_in_a_run_shows_its_type_and_on_request_its_place(monkeypatch):
    monkeypatch.setattr(DBNRun, "evaluate", lambda *_: {}["foo"])
    brief, full = (dbn(f"run penbased --split S03-T25 {flag}") for flag in ("", "--traceback"))
    assert "KeyError: 'foo'" in brief.stderr
    assert "--traceback" in brief.stderr
    assert "test_store.py" not in brief.stderr
    assert "test_store.py" in full.stderr


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    dbn(f"{GRID} --out", tmp_path)
    (path := next(tmp_path.glob("runs/*"))).write_text('{"format": 99}')
    for line in (f"{GRID} --out", "report"):
        assert "newer version" in dbn(line, tmp_path).stderr
    assert path.read_text() == '{"format": 99}'


def test_a_folder_without_results(tmp_path):
    assert "holds no results" in dbn("report", tmp_path).stderr


def test_a_folder_of_format_1_still_opens(tmp_path):
    folder = shutil.copytree(STORED / "results-1", tmp_path / "results")
    stored = (STORED / "results-1.txt").read_text("utf-8")
    too_few = "2 seeds are too few for a verdict. Use --repeats 5 or more."
    assert prose(dbn("report", folder).stdout) == prose(stored) + f" {too_few}"
    assert (folder / "figures" / "1-filters.png").exists()


def test_csm_and_diagnosis_runs_of_format_1_still_open(tmp_path):
    folder = shutil.copytree(STORED / "tracks-1", tmp_path / "results")
    shown, _, advice = prose(dbn("report", folder).stdout).partition(" Accuracy: so few seeds")
    assert shown == prose((STORED / "tracks-1.txt").read_text("utf-8"))
    assert "Residual: the pretrained stack loses 50% of its input" in advice
    assert len(list(folder.glob("figures/*.png"))) == 3
    assert dbn("report --format csv", folder).stdout.count("\n") == 24
