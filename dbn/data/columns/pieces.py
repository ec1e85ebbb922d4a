"""Reading new rows a piece at a time, so that memory does not grow with their number."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.data.formats.raw_table import RawTable, ReadOptions
from dbn.data.formats.readers import read_pieces
from dbn.data.formats.table_file import TableFile
from dbn.data.formats.tidying import tidy
from dbn.errors import InputError

from .columns import with_text
from .matching import Matcher
from .user_tables import UserTable, about, pick_column


def read_matching_pieces(
    path: Path, matcher: Matcher, options: ReadOptions, keep: Sequence[str] = ()
) -> Iterator[tuple[UserTable, pd.DataFrame]]:
    """Each piece, and its columns `keep` as they were spelt."""
    is_first, kept = True, dict[str, str]()
    with about(path):
        for raw in read_pieces(TableFile(path, options, matcher.known, matcher.image_shape)):
            if tidy(raw, is_first).frame.empty:
                continue
            features, y = matcher.take(raw := matcher.shaped(raw))
            names = list(matcher.sources)
            table = UserTable(features, y, matcher.labels is None, names, notes=raw.notes)
            kept = kept or {
                (n := pick_column(r, names, "--keep")): matcher.sources[n] for r in keep
            }
            yield table, _as_spelt(raw, kept)
            is_first = False
        if is_first:
            raise InputError("It has no rows of data.")


def _as_spelt(raw: RawTable, sources: dict[str, str]) -> pd.DataFrame:
    frame = with_text(raw, set(sources.values()))
    if blocks := [name for name, source in sources.items() if is_block(frame[source])]:
        raise InputError(f"--keep cannot copy {blocks[0]!r}, which has many numbers in each cell.")
    return pd.DataFrame({name: frame[source] for name, source in sources.items()}, frame.index)
