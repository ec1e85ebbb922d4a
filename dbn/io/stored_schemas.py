"""A schema in model files. Format 1 had `Column` for networks, and `Field` for whole tables."""

import re

from dbn.config.shapes import ImageShape
from dbn.data.columns.block_kinds import ImageColumn
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.schema import KINDS, Schema
from dbn.data.series.clock import Clock
from dbn.data.series.recipe import WindowRecipe

from .model_files import Stored, storable, upgrades

_STORED: list[type] = [Schema, Encoding, *KINDS, ImageShape, Clock, WindowRecipe]
for _kind in _STORED:
    storable()(_kind)


@upgrades("Column", "TimeColumn", "ImageColumn", "SparseColumn", from_format=1)
def _from_one_class_for_numbers_and_text(stored: Stored) -> None:
    given = stored.arguments
    categories, keeps_case = given.pop("categories", None), given.pop("keeps_case", False)
    keeps_thousands = given.pop("keeps_thousands", False)
    if stored.class_name == "Column":
        stored.class_name = "NumberColumn" if categories is None else "CategoryColumn"
    if categories is not None:
        # The first release took "1,000" and "1.000" for "1".
        whole = [] if keeps_thousands else [c for c in categories if re.fullmatch(r"-?\d+", c)]
        aliases = {f"{number}{mark}000": number for number in whole for mark in ".,"}
        given.update(dtype="object", categories=categories, keeps_case=keeps_case, aliases=aliases)


@upgrades("Encoding", from_format=1)
def _from_one_range_of_pixels(stored: Stored) -> None:
    if any(isinstance(column, ImageColumn) for column in stored.arguments["columns"]):
        stored.arguments["pixel_range"] = [0, 2**16]


@upgrades("Field", from_format=1)
def _from_field(stored: Stored) -> None:
    given = stored.arguments
    categories, is_date = given.pop("categories"), given.pop("is_date")
    day_first = given.pop("day_first")
    if categories:
        keys = {str(category).casefold() for category in categories}
        missing = dict.fromkeys(word for word in ("na", "n/a", "nan", "null") if word not in keys)
        stored.class_name = "CategoryColumn"
        given.update(categories=categories, aliases=missing)
    elif given["dtype"].startswith(("timedelta", "duration")):
        stored.class_name = "DurationColumn"
    elif is_date:
        stored.class_name, given["day_first"] = "TimeColumn", day_first
    else:
        stored.class_name = "NumberColumn"


@upgrades("TableRBM", "RBMImputer", from_format=1)
def _from_fields(stored: Stored) -> None:
    stored.fitted["schema_"] = Schema(stored.fitted.pop("fields_"))
