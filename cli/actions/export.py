"""dbn export"""

from importlib.util import find_spec
from pathlib import Path

import click

from dbn import load
from dbn.io.atomic import check_destination, write_file
from dbn.stack.supervised import SupervisedDBN
from dbn_cli.messages import tell


def export(model_file: Path, out: Path) -> None:
    if not find_spec("onnx"):
        raise click.UsageError("dbn export needs onnx. Run: pip install 'dbn-toolkit[onnx]'.")
    from dbn.io.onnx.network import to_onnx

    if out.suffix.lower() != ".onnx":
        raise click.UsageError(f"--out names an .onnx file, and {out} is none.")
    check_destination(out)
    model = load(model_file)
    if not isinstance(network := getattr(model, "estimator_", model), SupervisedDBN):
        raise click.UsageError(
            f"{model_file} holds a {type(model).__name__}. Export a classifier or a regressor."
        )
    write_file(out, to_onnx(network, getattr(model, "encoding_", None)))
    tell(f"Wrote {out}.")
