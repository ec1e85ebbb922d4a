"""Reading a Parquet file, or a folder of them whose subfolders are named column=value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from dbn.errors import InputError
from dbn.text import listed

from .raw_table import RawTable, check_size, from_frame, numbered
from .table_file import TableFile

SUFFIXES = (".parquet", ".pq")

_INT96_UNIT = "us"  # Spark's. In nanoseconds, its 9999-12-31 would wrap around to 1816.
# Their folders keep deleted and replaced rows, and only a log says which files count.
_VERSIONED_TABLES = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json*": "an Iceberg",
    "manifest/manifest-list-*": "a Paimon",
}


def read_parquet(file: TableFile) -> Iterator[RawTable]:
    from pyarrow import parquet

    with file.open() as stream:
        source = parquet.ParquetFile(
            stream, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit=_INT96_UNIT
        )
        schema = source.schema_arrow
        batches = source.iter_batches(file.piece_rows(len(schema)), use_threads=False)
        yield from _tables(file, schema, source.metadata.num_rows, batches)


def read_parquet_folder(file: TableFile, paths: list[Path]) -> Iterator[RawTable]:
    from pyarrow import dataset

    _refuse_versioned_table(paths)
    source = dataset.dataset(
        list(map(str, paths)),
        format=dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT),
        partitioning="hive",
        partition_base_dir=str(file.path),
    )
    parts = list(source.get_fragments())
    schemas = [part.physical_schema for part in parts]
    schema = _union([source.schema, *schemas], parts)
    notes = [f"Joining the folder's {len(paths):,} Parquet files."]
    counts = Counter(name for one in schemas for name in one.names)
    if partial := [repr(name) for name, count in counts.items() if count < len(parts)]:
        notes.append(f"Some files lack {listed(partial)}, whose values are missing there.")
    size = file.piece_rows(len(schema))
    batches = (
        batch
        for part in parts
        for batch in part.to_batches(schema, batch_size=size, use_threads=False)
    )
    for raw in _tables(file, schema, source.count_rows(), batches):
        raw.notes += notes
        yield raw


def _refuse_versioned_table(paths: list[Path]) -> None:
    """Also a folder within one, or above one."""
    for folder in sorted({above for path in paths for above in path.absolute().parents}):
        for pattern, title in _VERSIONED_TABLES.items():
            if any(folder.glob(pattern)):
                raise InputError(
                    f"{folder} is {title} table, whose files also hold deleted and replaced rows. "
                    "Export its present rows to Parquet."
                )


def _union(schemas: list[Any], parts: list[Any]) -> Any:
    """Every column, in a type that holds its values from all files."""
    kinds = defaultdict[str, set[Any]](set)
    for field in chain.from_iterable(schemas):
        kinds[field.name].add(field.type)
    common = {
        name: _common_type(name, types, parts) if len(types) > 1 else types.pop()
        for name, types in kinds.items()
    }
    return pa.schema(common, schemas[0].metadata)


def _common_type(name: str, types: set[Any], parts: list[Any]) -> Any:
    """Arrow's promotion, or text where there is none or it fails a value, as floats do long IDs."""
    types = {kind.value_type if pa.types.is_dictionary(kind) else kind for kind in types}
    candidates = [pa.string()]
    with suppress(pa.ArrowException):
        alone = [pa.schema({name: kind}) for kind in sorted(types, key=str)]
        promoted = pa.unify_schemas(alone, promote_options="permissive").types[0]
        candidates.insert(0, pa.float64() if pa.types.is_floating(promoted) else promoted)
    for kind in candidates:
        with suppress(pa.ArrowException):
            for part in parts:
                part.to_table(pa.schema({name: kind}), use_threads=False)
            return kind
    raise InputError(
        f"Its files give {name!r} the types {listed(sorted(map(str, types)))}. Save it as one type."
    )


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
        table = pa.table(batch).select([n for n in order if not n.startswith("__index_level_")])
        for name, numbers in ranges.items():
            if name not in (None, *table.column_names) and len(numbers) == n_rows:
                part = numbers[n_above : n_above + len(table)]
                table = table.add_column(0, name, pa.array(part, pa.int64()))
        raw = from_frame(table.to_pandas(ignore_metadata=True, types_mapper=_nullable), n_above + 1)
        stored = table.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
        raw.as_written = (
            numbered(stored, n_above + 1).set_axis(raw.frame.columns, axis=1).__getitem__
        )
        yield raw
        n_above += len(table)


def _nullable(kind: Any) -> Any:
    """Whole numbers beside a missing value would become floats, which long IDs do not survive."""
    if pa.types.is_integer(kind):
        return pd.UInt64Dtype() if kind == pa.uint64() else pd.Int64Dtype()
    return pd.BooleanDtype() if pa.types.is_boolean(kind) else None
