"""Users' names and values within a message."""

from collections.abc import Iterable


def listed(values: Iterable[object], most: int = 8) -> str:
    texts = [str(value)[:30] for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def printable(text: str) -> str:
    """On one line, with escapes for control characters and for a file name's undecodable bytes."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
