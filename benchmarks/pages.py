"""Writing measured figures into the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
RESULTS = Path(__file__).parent / "results"


def fill(page: str, name: str, text: str) -> None:
    """Replace what stands between a page's <!-- name --> and <!-- /name -->."""
    path = DOCS / "results" / page
    marked = re.compile(f"(<!-- {name} -->).*?(<!-- /{name} -->)", re.DOTALL)
    content, found = marked.subn(lambda m: f"{m[1]}\n{text}\n{m[2]}", path.read_text("utf-8"))
    if not found:
        raise LookupError(f"{path} has no place for {name}")
    path.write_text(content, "utf-8")
