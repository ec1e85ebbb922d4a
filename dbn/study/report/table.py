"""What a table holds, whatever its format."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field


@dataclass
class Content:
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    notes: list[str] = field(default_factory=list)
    align: str = "right"  # of all columns but the first
    n_keys: int = 1  # leading columns that name a row
    best: Collection[tuple[int, int]] = ()  # by row and column
    best_note: str = ""  # for the formats that have bold type
    subject: str = ""  # such as the data set, to keep LaTeX's labels apart

    @property
    def notes_with_bold(self) -> list[str]:
        return [self.best_note] * bool(self.best and self.best_note) + self.notes


def with_minus_signs(text: str) -> str:
    """In place of the hyphen before a negative number or exponent, but not within 60-45."""
    return re.sub(r"(?:(?<![^\s\[(=])|(?<=[0-9]e))-(?=[0-9])", "−", text)
