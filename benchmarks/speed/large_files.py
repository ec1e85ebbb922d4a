"""Peak memory and CPU time of whole commands on large files. Linux only."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter
from sklearn.datasets import dump_svmlight_file

TRAINING = "--layers 50 --cd-epochs 1 --top-epochs 2 --epochs 2 --l2 0.1"
# The process reports its own peak, since ru_maxrss would count the parent's memory too.
COMMAND = """
import pathlib, re, sys, time
from dbn_cli.main import commands
commands(sys.argv[1:], standalone_mode=False)
status = pathlib.Path("/proc/self/status").read_text()
print(re.search(r"VmHWM:\\s*(\\d+)", status)[1], time.process_time())
"""


def measure(title: str, line: str, folder: Path) -> None:
    command = [sys.executable, "-c", COMMAND, *line.split()]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    kibibytes, seconds = map(float, result.stdout.split()[-2:])
    print(f"| {title} | {kibibytes * 1.024e-3:,.0f} | {seconds:.1f} |", flush=True)


def categories(folder: Path, rng: np.random.Generator) -> None:
    frame = pd.DataFrame(rng.integers(100, size=(100_000, 20))).map("v{}".format).add_prefix("c")
    frame.assign(y=rng.choice(["a", "b"], 100_000)).to_csv(folder / "wide.csv", index=False)
    title = "`fit`, 100,000 rows, 20 columns of 100 categories"
    measure(title, f"fit wide.csv --out wide.dbn {TRAINING}", folder)


def libsvm(folder: Path, rng: np.random.Generator) -> None:
    X = sparse.random(10_000, 20_000, 0.002, "csr", random_state=rng)
    dump_svmlight_file(X, rng.integers(2, size=10_000), str(folder / "a.svm"), zero_based=False)
    title = "`fit`, LIBSVM, 10,000 rows, 40 of 20,000 features each"
    measure(title, f"fit a.svm --out a.dbn {TRAINING}", folder)


def predictions(folder: Path, rng: np.random.Generator) -> None:
    frame = pd.DataFrame(rng.normal(size=(10_000, 10)).round(3)).add_prefix("x")
    words = {name: rng.choice(list("abc"), 10_000) for name in ("kind", "y")}
    text = frame.assign(id=[f"r{n}" for n in range(10_000)], **words).to_csv(index=False)
    (folder / "a.csv").write_text(text)
    measure("`fit`, 10,000 rows, 13 columns", f"fit a.csv --out a.dbn {TRAINING}", folder)
    header, body = text.split("\n", 1)
    for n_rows, out in [(100_000, "csv"), (1_000_000, "csv"), (1_000_000, "parquet")]:
        with (folder / "new.csv").open("w") as file:
            file.writelines([header + "\n", *[body] * (n_rows // 10_000)])
        line = f"predict a.dbn new.csv --keep id --proba --out out.{out}"
        measure(f"`predict --keep --proba`, {n_rows:,} such rows, to `.{out}`", line, folder)


def windows(folder: Path, rng: np.random.Generator) -> None:
    values = lfilter([1], [1, -0.95], rng.normal(size=(10**6, 10)), axis=0)
    times = pd.date_range("2020", periods=len(values), freq="min", name="time")
    pd.DataFrame(values.round(3), times).add_prefix("s").to_csv(folder / "log.csv")
    title = "`fit --window 100 --horizon 1`, 1,000,000 rows of 10 columns and a time"
    measure(title, "fit log.csv --window 100 --horizon 1 --out log.dbn", folder)
    measure("`predict` of the same", "predict log.dbn log.csv --out out.parquet", folder)


if __name__ == "__main__":
    print("| command | peak MB | CPU seconds |\n| --- | --- | --- |")
    for part in (predictions, categories, libsvm, windows):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name), np.random.default_rng(0))
