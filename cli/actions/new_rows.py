"""What predict and transform share: a model goes over a file's rows, a piece at a time."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import pandas as pd

from dbn import load
from dbn.data.columns.description import NewRows
from dbn.data.columns.matching import Matcher
from dbn.data.columns.pieces import read_matching_pieces
from dbn.data.opening import read_options
from dbn.stack.table_model import TableModel
from dbn.study.execution.study import check_device
from dbn.text import listed
from dbn_cli.messages import tell

from .row_output import check_output, writing_rows

_SHOWN_VALUES = 8


def load_table_model(path: Path, file: Path, jobs: int | None, device: str) -> TableModel:
    check_device(device)
    if file.suffix == ".dbn":
        command = click.get_current_context().info_name
        raise click.UsageError(f"The model comes first: dbn {command} {file} {path}")
    if not isinstance(model := load(path), TableModel):
        raise click.UsageError(
            f"{path} holds a {type(model).__name__}, not a model of a file's target. Use dbn.load "
            "in Python, or train with dbn fit, without --joint."
        )
    model.estimator_.set_params(device=device, n_threads=jobs)
    return model


def apply_to_rows(
    model: TableModel,
    file: Path,
    compute: Callable[[Any, pd.Series | None], pd.DataFrame],
    first_column: str,
    *,
    keep: list[str] | None,
    out: Path | None,
    **reading: Any,
) -> None:
    """`compute` gets encoded rows and their targets. Its output starts with `first_column`."""
    if out:
        check_output(out, file, first_column)
    classes = model.classes_.tolist() if hasattr(model, "classes_") else None
    matcher = Matcher(model.encoding_.columns, model.target, model.columns, classes)
    rows, far = NewRows(), dict[str, None]()
    unknown = defaultdict[str, list[str]](list)
    with writing_rows(out) as write:
        for table, kept in read_matching_pieces(file, matcher, read_options(reading), keep or ()):
            rows.add(table)
            for name, new in model.encoding_.unknown_categories(table.features):
                unknown[name] = [*dict.fromkeys(unknown[name] + new)][: _SHOWN_VALUES + 1]
            with model.encoded(table.features, warns=False) as encoded:
                output = compute(encoded, table.target)
            far |= dict.fromkeys(model.far_columns(encoded))
            if clash := [name for name in kept if name in output]:
                raise click.UsageError(f"The output has a column {clash[0]!r}. Rename the file's.")
            write(kept.reset_index(drop=True).join(output))

    tell(*rows.describe(str(file)))
    for name, new in unknown.items():
        shown = listed(new[:_SHOWN_VALUES]) + " and more" * (len(new) > _SHOWN_VALUES)
        tell(f"Warning: ignoring values of {name!r} that training did not see twice: {shown}.")
    if far:
        tell(f"Warning: {listed(map(repr, far))}: some values lie far beyond the training data.")
    if out:
        tell(f"Wrote {out}.")
