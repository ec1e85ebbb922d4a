"""Time and memory to read and encode a CSV file, against its length."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

# In a process of its own, for a clean peak. ru_maxrss would count the parent's memory too.
READ = """
import sys, threading, time, pathlib, psutil
from dbn.data.columns.roles import Roles
from dbn.data.columns.user_tables import ReadOptions, read_training_table
sizes = [psutil.Process().memory_info().rss]
def watch():
    while not time.sleep(0.02):
        sizes.append(psutil.Process().memory_info().rss)
threading.Thread(target=watch, daemon=True).start()
start = time.perf_counter()
table = read_training_table(pathlib.Path(sys.argv[1]), Roles(), ReadOptions())
table.encoding.apply(table.features)
print(time.perf_counter() - start, max(sizes) - sizes[0])
"""


def reading() -> Iterator[dict]:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(10_000, 100)).round(4)).add_prefix("x")
    header, body = frame.assign(y=rng.choice(["a", "b"], 10_000)).to_csv(index=False).split("\n", 1)
    for n_rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            with path.open("w") as file:
                file.writelines([header + "\n", *[body] * (n_rows // 10_000)])
            seconds, peak = map(
                float, subprocess.check_output([sys.executable, "-c", READ, path]).split()
            )
            yield {
                "rows": n_rows,
                "bytes": path.stat().st_size,
                "seconds": seconds,
                "peak_bytes": peak,
            }
