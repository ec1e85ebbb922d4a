import csv
import re
import statistics

import pytest
from commands import dbn, runs_of

from dbn.study.published import paper_table
from dbn.study.run import Result
from dbn.study.tracks.dbn.runs import DBNRun

SHORT = "--cd-epochs 1 --top-epochs 1 --epochs 1"


def test_the_grids_are_the_papers():
    assert [len(paper_table(n).cells) for n in range(1, 8)] == [84, 110, 70, 70, 70, 70, 40]
    doubtful = [sum(cell.is_doubtful for cell in paper_table(n).cells) for n in range(1, 8)]
    assert doubtful == [6, 10, 5, 5, 25, 1, 4]


def test_a_table_beside_the_published_one(tmp_path):
    line = f"reproduce 2 --repeats 2 {SHORT} --out"
    text, runs = dbn(line, tmp_path).stdout, runs_of(line, tmp_path)
    assert "NOT the paper's settings" in text
    assert len(runs) == 220
    assert (runs[0]["table"], runs[0]["recipe"], runs[0]["published"]) == (
        2,
        "paper",
        pytest.approx(0.9451),
    )
    ours = 100 * statistics.mean(run["accuracy"] for run in runs[:2])
    assert re.search(
        rf"S75-U75-T25 +here +{ours:.2f} .*\n +paper +94.51 .*\n +difference +{ours - 94.51:.2f} ",
        text,
    )
    trusted = [run for run in runs if run["split"] not in ("S03-U25-T25", "S03-L25-T25")]
    assert f"{100 * statistics.mean(run['accuracy'] for run in trusted):.2f} here" in text

    result = dbn(line, tmp_path, "--format=csv")
    cells = list(csv.DictReader(result.stdout.splitlines()))
    assert "Unlike the paper: cd epochs 1" in result.stderr
    assert cells[0]["departures"] == "cd epochs 1; top epochs 1; epochs 1"
    assert sum(cell["doubtful"] == "True" for cell in cells) == 10
    assert [run for run in runs if not run["doubtful"]] == trusted
    assert len(cells) == 110
    assert float(cells[0]["difference"]) == pytest.approx(ours - 94.51, abs=0.006)


def test_a_dry_run_needs_no_download_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("dbn.study.tracks.dbn.estimate._TRIAL_WORK", 1)
    plan = runs_of("reproduce 3 7 --dry-run --repeats 2 --out", tmp_path / "results")
    assert [(row["table"], row["to_run"]) for row in plan] == [(3, 140), (7, 80)]
    assert all(row["minutes"] > 0 for row in plan)
    assert not (tmp_path / "results").exists()


def test_the_default_settings_are_the_papers(monkeypatch):
    def instant(run, data, stack, n_threads):
        return Result({"accuracy": 0.5, "seconds": 0}, {})

    monkeypatch.setattr(DBNRun, "pretrain", lambda *_: None)
    monkeypatch.setattr(DBNRun, "evaluate", instant)
    assert "NOT" not in dbn("reproduce 7 --repeats 1").stdout
    assert "NOT" in dbn("reproduce 7 --repeats 1 --recipe standard").stdout
    runs = runs_of("reproduce 7,1 --repeats 1")
    assert {(run["cd_epochs"], run["epochs"], run["momentum"]) for run in runs} == {(300, 150, 0.5)}
    assert [run["alpha"] for run in runs[:4]] == [0.05, 0.1, 0.2, 0.4]
