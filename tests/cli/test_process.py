"""The program among the operating system's signals, streams and odd files."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from commands import DBN, QUICK, dbn

from dbn import RBM, load
from dbn.errors import StorageError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's devices and signals")

TABLE = "a,b,y\n" + "".join(f"{n % 7},{n % 5},{'pq'[n % 7 > 3]}\n" for n in range(40))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    return tmp_path / "t.csv"


def interrupted(command, folder, wait):
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run in the background would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait(process)
            process.send_signal(signal.SIGINT)
            printed, complaints = process.communicate(timeout=30)
        finally:
            process.kill()
    return process.returncode, printed, complaints


def until_loaded(library, then=0):
    def wait(process):
        while library not in Path(f"/proc/{process.pid}/maps").read_text():
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(then)

    return wait


@pytest.mark.parametrize(
    ("line", "wait"),
    [
        ("run penbased --repeats 4 --cd-epochs 1000000", lambda process: process.stderr.read(5)),
        ("run penbased --cd-epochs 1000000", until_loaded("numpy")),
        ("fit t.csv --cd-steps 1000000 --out m.dbn", until_loaded("llvmlite", then=2)),
    ],
    ids=["grid", "imports", "kernel"],
)
def test_ctrl_c_ends_the_program(file, line, wait):
    status, printed, complaints = interrupted([DBN, *line.split()], file.parent, wait)
    assert (status, printed) == (130, b"")
    assert b"Traceback" not in complaints


def test_ctrl_c_ends_a_long_chain_in_python(tmp_path):
    script = """
from dbn import RBM
RBM(2).fit([[0.0, 1.0]])
try:
    print(flush=True), RBM(500, cd_steps=10**8).fit([[0.0, 1.0]])
except KeyboardInterrupt:
    print(RBM(2).fit([[0.0, 1.0]]).components_.shape)
"""
    outcome = interrupted(
        [sys.executable, "-c", script], tmp_path, lambda p: (p.stdout.readline(), time.sleep(0.5))
    )
    assert outcome[:2] == (0, b"(2, 2)\n")


def test_nowhere_to_print_is_one_line_before_training():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([DBN, "run", "penbased"], stdout=full, stderr=subprocess.PIPE)
    (message,) = result.stderr.splitlines()
    assert (result.returncode, b"No space left" in message) == (1, True)


@pytest.mark.parametrize("line", ["run", "fit {file} --out", "run penbased --out", "report"])
def test_a_name_that_is_too_long(file, line):
    result = dbn(line.format(file=file), file.with_name("x" * 300 + ".csv"))
    assert result.exit_code in (1, 2)
    assert len(result.stderr.splitlines()) == 1


def test_a_name_that_is_not_utf_8(file, tmp_path):
    odd, out = (
        file.rename(tmp_path / os.fsdecode(b"caf\xe9\n# x.csv")),
        tmp_path / os.fsdecode(b"\xff"),
    )
    result = dbn(f"run --layers 4 {QUICK} --format markdown --out", out, odd)
    assert r"caf\\udce9 # x.csv" in result.stdout
    assert dbn("report", out).exit_code == 0
    assert dbn(f"fit --layers 4 {QUICK} --out", out / "m.dbn", odd).exit_code == 0
    assert dbn("predict", out / "m.dbn", odd).exit_code == 0


def test_only_a_regular_file_is_replaced(file, tmp_path):
    os.mkfifo(pipe := tmp_path / "model.dbn")
    result = dbn("fit --out", pipe, file)
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    with pytest.raises(StorageError, match="regular file"):
        RBM(2).fit(np.eye(2)).save(pipe)
    assert pipe.is_fifo()


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    (path := tmp_path / "model.dbn").touch(0o600)
    (link := tmp_path / "latest.dbn").symlink_to(path)
    RBM(2).fit(np.eye(2)).save(link)
    assert (path.stat().st_mode & 0o777, link.is_symlink()) == (0o600, True)
    assert load(path).n_components == 2


@pytest.mark.parametrize(
    "lines",
    [
        [f"run t.csv {QUICK}"],
        [f"fit t.csv --out m.dbn {QUICK}", "predict m.dbn t.csv", "transform m.dbn t.csv"],
    ],
)
def test_commands_import_only_what_they_use(file, lines):
    """And what they have put off is there when it is asked for."""
    script = """
import sys
from dbn_cli.entry import main
try:
    main()
except SystemExit as end:
    assert not end.code
slow = {"scipy.stats._stats_py", "sklearn.metrics", "sklearn.ensemble", "matplotlib"}
assert not slow & sys.modules.keys(), slow & sys.modules.keys()
from sklearn.preprocessing import PowerTransformer
assert PowerTransformer().fit_transform([[1], [2], [4]]).std().round(6) == 1
"""
    for line in lines:
        subprocess.run([sys.executable, "-c", script, *line.split()], cwd=file.parent, check=True)
