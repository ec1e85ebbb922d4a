"""The code in the docs runs, and their reproduction is that of the kept runs."""

import re
import shlex

import pytest
from commands import dbn
from paths import ROOT

GUIDES_WITH_COMMANDS = ("tutorial", "sweeps", "tables", "series", "images", "autoencoder")


@pytest.mark.parametrize(
    ("page", "languages"),
    [
        ("README.md", "python"),
        *((f"docs/guides/{name}.md", "python|sh") for name in GUIDES_WITH_COMMANDS),
        *((f"docs/guides/{name}.md", "python") for name in ("python", "generative", "semi", "csm")),
        ("docs/reference/extending.md", "python"),
        ("docs/reference/export.md", "python|sh"),
    ],
)
def test_code_runs(page, languages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(f"```({languages})\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            result = dbn("", *shlex.split(line, comments=True)[1:])
            assert result.exit_code == 0, result.stderr


def test_the_reproduction_shows_the_kept_runs(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.quality import reproduction

    page = (ROOT / "docs/results/reproduction.md").read_text("utf-8")
    for table in (reproduction.means, reproduction.conclusions):
        assert table(reproduction.kept_tables()).render("markup") in page
