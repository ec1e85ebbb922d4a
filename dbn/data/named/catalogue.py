"""What is known about the named data sets without opening them."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from dbn.errors import InputError


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    rows: int
    features: int
    classes: int
    largest: int
    credit: str
    format: str
    files: list[str]
    image: list[int] | None = None
    channels: int = 1
    class_titles: list[str] | None = None  # for legends; the labels are numbers
    may_be_mirrored: bool = False  # an image keeps its class when flipped left to right
    is_convolved: bool = False  # by default
    test_rows: int = 0  # of the rows, those in the official test set
    drop_constant: bool = False
    downloads: dict[str, str] = field(default_factory=dict)  # address: SHA-256; none if bundled
    first_labels: list[int] | None = None  # tells apart data sets whose files have the same names

    @property
    def source(self) -> str:
        return "download" if self.downloads else "bundled"


@cache
def catalogue() -> dict[str, Entry]:
    text = files("dbn_datasets").joinpath("catalogue.toml").read_text(encoding="utf-8")
    return {name: Entry(name, **fields) for name, fields in tomllib.loads(text).items()}


def find(name: str) -> Entry:
    if (entry := catalogue().get(name.strip().lower())) is None:
        raise InputError(f"Unknown data set {name!r}. Use one of: {', '.join(catalogue())}.")
    return entry
