"""Reading users' files from tests."""

import io
import warnings
from contextlib import redirect_stderr

import pandas as pd
from paths import ROOT

from dbn.data.columns.new_rows import RowReader
from dbn.data.formats.raw_table import ReadOptions
from dbn.data.opening import read_table
from dbn_cli.messages import reporting

CASES = ROOT / "tests" / "data" / "cases"


def read(path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return read_table(path, options)


def said(path, **options):
    """What a command would tell of this file."""
    with redirect_stderr(io.StringIO()) as stream, reporting():
        read_table(path, options)
    return stream.getvalue()


def write(folder, text, name="table.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def cells(table):
    frame = pd.concat([table.features, table.target], axis=1).astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


def reader_like(training):
    labels = None if training.is_regression else training.target.dropna().unique()
    return RowReader(training.encoding, training.columns, training.target.name, labels)


def pieces_of(path, training):
    return list(reader_like(training).pieces(path, ReadOptions()))
