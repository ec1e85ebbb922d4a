"""The code in the docs runs."""

import re
import shlex
from pathlib import Path

import pytest
from commands import dbn

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("page", "languages"),
    [
        ("README.md", "python"),
        ("docs/python.md", "python"),
        ("docs/tutorial.md", "python|sh"),
        *((f"docs/{name}.md", "python") for name in ("generative", "semi", "csm")),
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
