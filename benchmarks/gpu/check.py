"""Check and time the CUDA path on a GPU, and write the figures and the logs to a folder.

    python -m benchmarks.gpu.check [--out FOLDER] [--rehearse] [PART ...]

It needs torch, numba-cuda and pytest, but no network, and the package need not be installed.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = {"dbn": "dbn", "dbn_cli": "cli", "dbn_datasets": "datasets", "benchmarks": "benchmarks"}
SECONDS = 570  # for all parts together

# Each part's module and most seconds. The checks come before the timings.
PARTS = {
    "machine": ("dbns", 60),
    "parity": ("dbns", 200),
    "second_grid": ("dbns", 90),
    "memory": ("dbns", 90),
    "resnet_replay": ("resnets", 90),
    "resnet_memory": ("resnets", 60),
    "cd_epoch": ("dbns", 45),
    "gibbs": ("dbns", 45),
    "annealing": ("dbns", 45),
    "table_rbm": ("dbns", 60),
    "convolution": ("dbns", 45),
    "resnet_epoch": ("resnets", 120),
    "table_6": ("dbns", 200),
}


def run_part(module: str, name: str, device: str, seconds: float | None, log: Path) -> dict:
    """In a process of its own: a CUDA error spoils all later work in the one that met it."""
    program = (
        f"import json, pathlib, sys; from benchmarks.gpu import {module}; "
        f"pathlib.Path(sys.argv[1]).write_text(json.dumps({module}.{name}({device!r})))"
    )
    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder, "figures.json")
        with log.open("wb") as output:
            command = [sys.executable, "-u", "-c", program, figures]
            process = subprocess.Popen(
                command, stdout=output, stderr=output, start_new_session=True
            )
            try:
                process.wait(seconds)
                cause = f"Exit status {process.returncode}."
            except subprocess.TimeoutExpired:
                cause = f"Stopped after {seconds:.0f} s."
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode:
            return {"passed": False, "error": cause}
        return {"passed": True} | json.loads(figures.read_text())


def run_parts(names: list[str], device: str, out: Path) -> bool:
    end, figures = time.monotonic() + SECONDS, {}
    for name in names:
        (module, limit), start, log = PARTS[name], time.monotonic(), out / f"{name}.log"
        if device == "cpu" or start < end:
            seconds = None if device == "cpu" else min(limit, end - start)
            if not (found := run_part(module, name, device, seconds, log))["passed"]:
                print(log.read_text(errors="replace"), end="")
        else:
            found = {"passed": False, "error": "No time was left. Run it by its name."}
        figures[name] = found | {"wall_seconds": round(time.monotonic() - start, 1)}
        print(name, figures[name], flush=True)
        if name == "machine" and not found.get("has_gpu", True):
            return False  # and the figures of a machine that had one stay
        if device != "cpu":
            write_figures(out / "gpu.json", name, figures[name])
    failed = [name for name, found in figures.items() if not found["passed"]]
    print(f"Failed: {', '.join(failed)}." if failed else "All parts passed.", f"See {out}.")
    return not failed


def write_figures(path: Path, name: str, found: dict) -> None:
    """Those of other parts stay, if they are from this machine."""
    figures = json.loads(path.read_text()) if path.exists() else {}
    if name != "machine":
        figures[name] = found
    elif figures.get(name) != (machine := found.get("name")):
        figures = {name: machine}
    path.write_text(json.dumps(figures, indent=1) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"All by default: {', '.join(PARTS)}.")
    parser.add_argument(
        "--rehearse", action="store_true", help="Tiny and on the CPU, to try the installation."
    )
    parser.add_argument(
        "--out", type=Path, default=ROOT / "build" / "gpu-check", help="For gpu.json and the logs."
    )
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"There is no part {unknown[0]}. Use: {', '.join(PARTS)}.")
    names = [name for name in PARTS if name in ["machine", *(options.parts or PARTS)]]
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"Cannot make {options.out}: {error.strerror}. Choose another --out.")
    if nvcc := shutil.which("nvcc"):  # Numba needs the toolkit's NVVM, unless pip installed one
        os.environ.setdefault("CUDA_HOME", str(Path(nvcc).resolve().parent.parent))
    with tempfile.TemporaryDirectory() as links:
        for name, folder in PACKAGES.items():
            Path(links, name).symlink_to(ROOT / folder)
        paths = [links, os.getenv("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        return 0 if run_parts(names, "cpu" if options.rehearse else "cuda", options.out) else 1


if __name__ == "__main__":
    sys.exit(main())
