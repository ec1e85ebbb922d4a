"""Taking a model from dbn fit over the rows of a file."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dbn.errors import ResultWarning
from dbn.text import listed

from .messages import tell

if TYPE_CHECKING:
    import pandas as pd

    from dbn.data.columns.new_rows import NewRows
    from dbn.stack.table_model import TableModel


def load_for(model_file: Path, file: Path, device: str, **_: Any) -> Any:
    from dbn import load
    from dbn.study.execution.study import check_device

    check_device(device)
    if file.suffix == ".dbn":
        command = click.get_current_context().info_name
        raise click.UsageError(f"The model comes first: dbn {command} {file} {model_file}")
    return load(model_file)


def model_of_a_file(**arguments: Any) -> "TableModel":
    return ready_for_a_file(load_for(**arguments), **arguments)


def ready_for_a_file(
    model: Any, model_file: Path, jobs: int | None, device: str, **_: Any
) -> "TableModel":
    from dbn.stack.table_model import TableModel

    if not isinstance(model, TableModel):
        option = " --autoencoder" if hasattr(model, "outputs_") else ", without --joint"
        raise click.UsageError(
            f"{model_file} holds a {type(model).__name__}, not a model of a file's target. Use "
            f"dbn.load in Python, or train with dbn fit{option}."
        )
    model.estimator_.set_params(device=device, n_threads=jobs)
    return model


def pieces_of(
    model: "TableModel", arguments: Mapping[str, Any]
) -> Iterator[tuple["NewRows", Any, Any]]:
    """Rows of the file, the places of some among them, and those as the network takes them.

    Of a log, these are the rows at which a whole window ends.
    """
    import numpy as np

    from dbn.data.columns.description import RowTally
    from dbn.data.opening import read_options
    from dbn.stack.series_model import SeriesModel

    from .series import log_file

    file, tally, far = arguments["file"], RowTally(model.encoding_), dict[str, None]()
    if isinstance(model, SeriesModel):
        found = log_file(model, arguments, looks_ahead=False)
        for encoded in model.pieces(found.log, whole := model.whole_windows(found.log)):
            which, whole = np.split(whole, [len(encoded)])
            yield found.rows, which, encoded
        return
    for rows in model.reader().pieces(file, read_options(arguments)):
        tally.add(rows)
        with model.encoded(rows.features, warns=False) as encoded:
            yield rows, np.arange(encoded.shape[0]), encoded
        far |= dict.fromkeys(model.far_columns(encoded))
    tell(*tally.describe(str(file)))
    tally.warn_of_empty_columns()
    tally.warn_of_unknown_categories()
    if far:
        message = (
            f"{listed(map(repr, far))}: some values lie far beyond the usual ones in training."
        )
        warnings.warn(message, ResultWarning, stacklevel=1)


def apply_to_pieces(
    model: "TableModel",
    compute: Callable[[Any, Any], "pd.DataFrame"],
    keep: list[str] | None,
    float_format: str | None = None,
    looks_like_data: bool = False,
    **arguments: Any,
) -> None:
    """`compute` gets encoded rows, and their targets if the file has them."""
    from .row_output import Destination

    with Destination.of(arguments, looks_like_data).writing(float_format=float_format) as write:
        for rows, _, encoded in pieces_of(model, arguments):
            with model.naming(rows.features):
                write(after_kept(rows, keep, compute(encoded, rows.target)))


def encoded_rows(model: "TableModel", arguments: Mapping[str, Any], most: int) -> tuple[Any, Any]:
    """At most so many, from all over the file and in its order, and their places in it."""
    import numpy as np
    import pandas as pd

    from dbn.backends.rows import Rows

    rng, lots, kept = np.random.default_rng(0), list[pd.Series](), list[Any]()
    for rows, which, encoded in pieces_of(model, arguments):
        own = np.sort(np.argsort(drawn := rng.random(len(which)))[:most])
        joined = pd.concat([*lots, pd.Series(drawn[own], rows.features.index[which[own]])])
        best = np.sort(np.argsort(joined.to_numpy())[:most])
        lots, kept = [joined.iloc[best]], [np.vstack([*kept, Rows(encoded).unscaled(own)])[best]]
    return kept[0], [f"{lots[0].index.name} {place}" for place in lots[0].index]


def after_kept(
    rows: "NewRows", keep: list[str] | None, output: "pd.DataFrame", which: Any = slice(None)
) -> "pd.DataFrame":
    kept = rows.written(keep or ()).iloc[which]
    refuse_clashes(kept.columns, output.columns)
    return kept.reset_index(drop=True).join(output)


def refuse_clashes(of_file: Iterable[str], added: Iterable[str]) -> None:
    if clash := set(of_file) & set(added):
        raise click.UsageError(f"The output has a column {min(clash)!r}. Rename the file's.")
