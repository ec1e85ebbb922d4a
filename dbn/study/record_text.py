"""The text from which a run's id is hashed."""

import json
from itertools import compress
from operator import is_not
from typing import Any

from .run import Record

_encode = json.JSONEncoder(sort_keys=True).encode


class RecordText:
    """Gives `json.dumps(record, sort_keys=True)`, but encodes only what the last record lacked.

    Neighbours in a grid differ in one or two of their seventy values.
    """

    def __init__(self) -> None:
        self._values: list[Any]
        self._start([])

    def __call__(self, record: Record) -> str:
        if (keys := list(record)) != self._keys:
            self._start(keys)
        values = list(record.values())
        # By identity, since 1 equals 1.0 and True.
        for index, place, label in compress(self._slots, map(is_not, values, self._values)):
            value = values[index]
            self._members[place] = label + (str(value) if type(value) is int else _encode(value))
        self._values = values
        return f"{{{', '.join(self._members)}}}"

    def _start(self, keys: list[str]) -> None:
        places = {key: place for place, key in enumerate(sorted(keys))}
        self._keys, self._members = keys, [""] * len(keys)
        self._slots = [(index, places[key], f"{_encode(key)}: ") for index, key in enumerate(keys)]
        self._values = [object()] * len(keys)
