"""dbn export"""

import click

from dbn_cli.file_options import MODEL_FILE, NEW_FILE
from dbn_cli.lazy import runs_in


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.option("--out", type=NEW_FILE, required=True, help="The ONNX file, such as model.onnx.")
@runs_in("export")
def export() -> None:
    """Write MODEL as ONNX, with its scaling and column encoding. It needs the extra onnx.

    \b
    dbn export model.dbn --out model.onnx
    """
