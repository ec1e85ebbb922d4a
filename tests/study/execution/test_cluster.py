"""A real Dask scheduler and two workers, on loopback."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
from commands import DBN, QUICK, accuracies, dbn
from distributed import Client

from dbn.study.planning.grid import Grid

DASK = DBN.with_name("dask")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [DASK, *arguments, *local], cwd=folder, stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0", "--scheduler-file", "address.json")
        for _ in range(600):
            time.sleep(0.1)
            if (folder / "address.json").exists() and (
                text := (folder / "address.json").read_text()
            ):
                break
        address = json.loads(text)["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers


def test_a_failure_on_a_worker_is_that_run_alone(cluster):
    line = f"sweep penbased --split S03-U08-T25 --layers 5-5 --alpha 0.1,1e9 {QUICK} --scheduler"
    result = dbn(line, cluster[0])
    assert result.stdout.count("failed (1 of 1)") == 1
    assert "diverged" in result.stderr


def test_a_resnet_comes_back_from_a_worker(cluster, tmp_path):
    line = "csm run optdigits8 --width 0.1 --images 300 --test-images 200 --epochs 2 --lambda 1"
    assert accuracies(f"{line} --scheduler {cluster[0]} --out", tmp_path) == accuracies(line)
    assert len(list(tmp_path.glob("networks/*"))) == 1


@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_with_other_code_is_refused(cluster, monkeypatch, joins_late):
    monkeypatch.setattr("dbn.study.execution.cluster.source_digest", lambda: "other")
    if joins_late:
        monkeypatch.setattr(Client, "run", lambda *_, **__: {})
    result = dbn(f"run penbased --layers 5 {QUICK} --scheduler", cluster[0])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "other code" in result.stderr


def test_the_same_accuracies_with_a_worker_killed_midway(cluster, monkeypatch):
    address, workers = cluster
    line = "sweep penbased --split S03-U25-T25,S08-U25-T25,S03-T25 --depth 1-3 --width 30"
    line += " --repeats 4 --cd-epochs 20 --epochs 30"
    expected = accuracies(line)
    seen, enter = [], Grid.enter

    def kill_one_at_the_fifth(grid, outcome):
        seen.append(outcome)
        if len(seen) == 5:
            workers[0].kill()
        return enter(grid, outcome)

    monkeypatch.setattr(Grid, "enter", kill_one_at_the_fifth)
    assert accuracies(f"{line} --scheduler", address) == expected
    assert workers[0].poll() is not None


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr("dbn.study.execution.cluster._PATIENCE_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = dbn(f"run penbased --scheduler tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert result.exit_code == 2
    assert "dask scheduler" in result.stderr
