"""Reading users' files from tests."""

import io
import warnings
from contextlib import redirect_stderr

import pandas as pd
from paths import ROOT

from dbn.data.columns.encoding import Encoding
from dbn.data.columns.matching import Matcher
from dbn.data.columns.pieces import read_matching_pieces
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


def pieces_of(path, training):
    labels = None if training.is_regression else training.target.dropna().unique()
    columns = Encoding.fit(training.features).columns
    matcher = Matcher(columns, training.target.name, training.columns, labels)
    return [piece for piece, _ in read_matching_pieces(path, matcher, ReadOptions())]
