"""Reading a Parquet file, or a folder of them whose subfolders are named column=value."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .raw_table import RawTable, check_size, from_frame
from .table_file import TableFile

SUFFIXES = (".parquet", ".pq")


def read_parquet(file: TableFile) -> Iterator[RawTable]:
    from pyarrow import parquet

    with file.open() as stream:
        source = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        schema = source.schema_arrow
        batches = source.iter_batches(file.piece_rows(len(schema)), use_threads=False)
        yield from _tables(file, schema, source.metadata.num_rows, batches)


def read_parquet_folder(file: TableFile, paths: list[Path]) -> Iterator[RawTable]:
    from pyarrow import dataset

    source = dataset.dataset(
        list(map(str, paths)), partitioning="hive", partition_base_dir=str(file.path)
    )
    size = file.piece_rows(len(source.schema))
    batches = (
        batch
        for part in source.get_fragments()
        for batch in part.to_batches(source.schema, batch_size=size, use_threads=False)
    )
    for raw in _tables(file, source.schema, source.count_rows(), batches):
        raw.notes.append(f"Joining the folder's {len(paths):,} Parquet files.")
        yield raw


def _tables(
    file: TableFile, schema: Any, n_rows: int, batches: Iterable[Any]
) -> Iterator[RawTable]:
    if not file.in_pieces:
        check_size(n_rows, len(schema))
        batches = [pa.Table.from_batches(batches, schema)]
    described, n_above = schema.pandas_metadata or {}, 0
    indices = described.get("index_columns", [])
    ranges = {  # pandas stores such an index as its ends alone
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in indices
        if isinstance(index, dict)
    }
    # The index comes first, and a folder's columns go back to where pandas had them.
    places = [*indices, *(column["field_name"] for column in described.get("columns", []))]
    order = dict.fromkeys(name for name in [*places, *schema.names] if name in schema.names)
    for batch in batches:
        frame = batch.to_pandas(ignore_metadata=True, types_mapper=_keeping_gaps)
        frame = frame[[name for name in order if not name.startswith("__index_level_")]]
        for name, numbers in ranges.items():
            if name not in (None, *frame.columns) and len(numbers) == n_rows:
                frame.insert(0, name, np.array(numbers[n_above : n_above + len(frame)], int))
        yield from_frame(frame, n_above + 1)
        n_above += len(frame)


def _keeping_gaps(kind: Any) -> Any:
    """Whole numbers with a gap would become floats, which long IDs do not survive."""
    if pa.types.is_integer(kind):
        return pd.UInt64Dtype() if kind == pa.uint64() else pd.Int64Dtype()
    return pd.BooleanDtype() if pa.types.is_boolean(kind) else None
