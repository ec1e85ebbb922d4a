"""Damage small files at random, and check that each gives a table or a clear error.

python -m benchmarks.quality.fuzz_readers text|arff|others SECONDS_OF_CPU [SEED]
"""

import random
import re
import resource
import signal
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from dbn.data.columns.new_rows import RowReader
from dbn.data.formats.raw_table import ReadOptions
from dbn.data.opening import read_table
from dbn.errors import DataWarning, InputError, ResultWarning

CASES = Path(__file__).parents[2] / "tests" / "data" / "cases"
SUFFIXES = {
    "text": (".csv", ".txt", ".data"),
    "arff": (".arff", ".dat"),
    "others": (".jsonl", ".svm"),
}
MOST_SECONDS, MOST_BYTES = 5, 2**30  # of CPU time for an input, and of the whole process
WORDS = [*",;\t |\"'{}[]%#@:?-.\\\n\r\0=", "", "\n\n", "1e999", "nan", "inf", "9" * 30, "0", "é"]
WORDS += ["Total", "2024-02-30", "1/2/2024", "12:30", "unlabeled", "@data\n", "@inputs", "date"]
WORDS += ["{0 1}", ",{2}", "99999999:1", "null", "true", "# ", "Unnamed: 0", "1,000", "\ufeff"]


def damaged(text: str, rng: random.Random) -> str:
    lines = text.splitlines(keepends=True)[: rng.choice([3, 14, 25, 25, 60])]
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        at, word = rng.randrange(len(lines)), rng.choice(WORDS)
        parts = re.findall(r"\w+|\W", lines[at]) or [""]
        spot = rng.randrange(len(parts))
        match rng.randrange(7):
            case 0:
                lines.insert(rng.randrange(len(lines)), lines[at])
            case 1:
                lines[at] = ""
            case 2:
                lines = [line.replace(parts[spot], word) for line in lines]
            case kind:
                repeated = (word or parts[spot]) * rng.choice([2, 2, 30, 3000])
                parts[spot] = [word, word + parts[spot], "", repeated][kind - 3]
                lines[at] = "".join(parts)
    return "".join(lines)


def outcome(path: Path) -> str:
    """As dbn fit and then dbn predict read it."""
    try:
        table = read_table(path, {})
        (encoding := table.encoding).apply_compactly(table.features)
        labels = None if table.is_regression else table.target.dropna().unique()
        reader = RowReader(encoding, table.columns, str(table.target.name), labels)
        for piece in reader.pieces(path, ReadOptions()):
            encoding.apply_compactly(piece.features)
    except InputError:
        return "clear error"
    return "table"


def too_slow(*_: object) -> None:
    raise SystemError(f"over {MOST_SECONDS} s")


def main(kind: str, seconds: float, seed: int) -> None:
    rng, counts, slowest = random.Random(seed), Counter[str](), 0.0
    seeds = {
        p: p.read_text("cp1252") for p in sorted(CASES.iterdir()) if p.suffix in SUFFIXES[kind]
    }
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    signal.signal(signal.SIGPROF, too_slow)
    warnings.simplefilter("error")
    for category in (DataWarning, ResultWarning):  # for the user, unlike those of libraries
        warnings.simplefilter("ignore", category)
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())  # to report on a run that is cut short
    while (start := time.process_time()) < seconds and not stopped.is_set():
        source = rng.choice(list(seeds))
        (path := folder / f"input{source.suffix}").write_bytes(damaged(seeds[source], rng).encode())
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        try:
            counts[outcome(path)] += 1
        except Exception as error:
            ours = [f for f in traceback.extract_tb(error.__traceback__) if "dbn" in f.filename]
            failure = f"{type(error).__name__} in {ours[-1].name}"
            if not counts[failure]:
                print(
                    path.rename(folder / f"{counts.total()}{path.suffix}"),
                    failure,
                    error,
                    flush=True,
                )
            counts[failure] += 1
        signal.setitimer(signal.ITIMER_PROF, 0)
        slowest = max(slowest, time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"{kind}: {counts.total():,} inputs in {time.process_time():.0f} s of CPU: {dict(counts)}"
    )
    print(f"slowest {slowest:.2f} s, peak {peak >> 20} MiB")
    sys.exit(bool(counts.keys() - {"table", "clear error"}) or peak > MOST_BYTES)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 0)
