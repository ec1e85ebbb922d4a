"""Rerun the speed comparison, or the named parts of it, and update docs/results/performance.md.

    python -m benchmarks.speed.performance [training table_1 other_shapes prediction tunings ...]

Run it on an idle machine. The parts training and fine_tuning need JAX.
"""

import json
import sys

from matplotlib.figure import Figure

from benchmarks import inputs
from benchmarks.pages import DOCS, RESULTS, fill
from benchmarks.speed.conditions import crowded, limit, tunings
from benchmarks.speed.fine_tuning import fine_tuning
from benchmarks.speed.growth import growth
from benchmarks.speed.prediction import prediction
from benchmarks.speed.races import training
from benchmarks.speed.reading import reading
from benchmarks.speed.startup import startup
from benchmarks.speed.training import other_shapes, table_1
from benchmarks.timing import THREAD_COUNTS, machine
from dbn import DBNClassifier
from dbn.study.report.rendering import Table

PARTS = {f.__name__: f for f in (training, table_1, other_shapes, prediction, tunings, crowded)} | {
    f.__name__: f for f in (fine_tuning, growth, reading, startup, limit)
}
PAGE, STORED = "performance.md", RESULTS / "speed.json"


def measure(names: list[str]) -> dict:
    results = json.loads(STORED.read_text("utf-8")) if STORED.exists() else {}
    if results.get("machine") != machine():
        results = {"machine": machine()}
    X, y = inputs.named("penbased")
    DBNClassifier((5,), cd_epochs=1, epochs=1).fit(X, y).predict(X[:1])  # compiles every kernel
    for name in names:
        results[name] = []
        for row in PARTS[name]():
            print(
                f"{speedup(row):.2f}×" if isinstance(row.get("seconds"), dict) else "",
                row,
                flush=True,
            )
            results[name].append(row)
        STORED.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", "utf-8")
    return results


def speedup(row: dict) -> float:
    return min(t for name, t in row["seconds"].items() if name != "dbn") / row["seconds"]["dbn"]


def race_table(rows: list[dict], limits: dict[int, float]) -> str:
    def duration(seconds: float | None) -> str:
        if seconds is None:
            return ""
        return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.0f} ms"

    def describe(row: dict) -> dict[str, str]:
        times = row["seconds"]
        return {
            "work": row["work"],
            "threads": str(row["threads"]),
            **{name: duration(times.get(name)) for name in ("dbn", "JAX", "torch", "scikit-learn")},
            "accuracy": " / ".join(f"{a:.1f}" for a in row.get("accuracy", {}).values()),
            "speed-up": f"**{speedup(row):.2f}×**",
            "of the limit": f"{row['flops'] / times['dbn'] / 1e9 / limits[row['threads']]:.0%}"
            if "flops" in row
            else "",
        }

    cells = [describe(row) for row in rows]
    header = [name for name in cells[0] if any(row[name] for row in cells)]
    return Table(header, [[row[name] for name in header] for row in cells]).render("markup")


def growth_table(rows: list[dict]) -> str:
    header = ["input", "rows", "seconds", "µs per row", "peak MB", "less the layer's output"]
    cells = [
        [
            row["storage"],
            f"{row['rows']:,}",
            f"{row['seconds']:.2f}",
            f"{row['seconds'] / row['rows'] * 1e6:.1f}",
            f"{row['peak_bytes'] / 1e6:.0f}",
            f"{(row['peak_bytes'] - row['output_bytes']) / 1e6:.0f}",
        ]
        for row in sorted(rows, key=lambda row: row["storage"])
    ]
    return Table(header, cells).render("markup")


def reading_table(rows: list[dict]) -> str:
    cells = [
        [
            f"{r['rows']:,}",
            f"{r['bytes'] / 1e6:,.0f}",
            f"{r['seconds']:.1f}",
            f"{r['peak_bytes'] / 1e6:,.0f}",
        ]
        for r in rows
    ]
    return Table(["rows", "file MB", "seconds", "peak MB"], cells).render("markup")


def startup_table(rows: list[dict]) -> str:
    return Table(["work", "seconds"], [[r["work"], f"{r['seconds']:.2f}"] for r in rows]).render(
        "markup"
    )


def plot(rows: list[dict]) -> None:
    works = list(dict.fromkeys(row["work"] for row in rows))
    figure = Figure(figsize=(8, 0.42 * len(works) + 1), layout="constrained")
    axes = figure.subplots()
    for index, (n, colour) in enumerate(zip(THREAD_COUNTS, ("#0072b2", "#e69f00"), strict=False)):
        ratios = [speedup(row) for row in rows if row["threads"] == n]
        places = [place + 0.4 * index - 0.2 for place in range(len(works))]
        bars = axes.barh(places, ratios, 0.4, color=colour, label=f"{n} thread" + "s" * (n > 1))
        axes.bar_label(bars, fmt="%.1f×", padding=2, fontsize=8)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(works)), works)
    axes.set(xlabel="times faster than the fastest peer", ymargin=0.01)
    axes.set_xlim(0, 1.15 * max(map(speedup, rows)))
    axes.legend(loc="lower right", frameon=False)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "figures" / "speed.png", dpi=110)


def publish(results: dict) -> None:
    limits = {row["threads"]: row["gflops"] for row in results["limit"]}
    rates = " and ".join(f"{rate:.0f} GFLOP/s on {n}" for n, rate in limits.items())
    fill(PAGE, "machine", f"{results['machine']}. A dense product reaches {rates} threads.")
    fill(PAGE, "training", race_table(results["training"] + results["table_1"], limits))
    for name in ("fine_tuning", "other_shapes", "prediction"):
        fill(PAGE, name, race_table(results[name], limits))
    fill(PAGE, "growth", growth_table(results["growth"]))
    fill(PAGE, "reading", reading_table(results["reading"]))
    fill(PAGE, "startup", startup_table(results["startup"]))
    for name in ("tunings", "crowded"):
        cells = [list(map(str, row.values())) for row in results[name]]
        fill(PAGE, name, Table(list(results[name][0]), cells).render("markup"))
    plot(results["training"])


if __name__ == "__main__":
    if not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    measured = measure(sys.argv[1:] or list(PARTS))
    if measured.keys() >= PARTS.keys():
        publish(measured)
