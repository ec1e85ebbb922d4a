"""The memory that is free to a container or a Slurm job."""

from types import SimpleNamespace

import pytest

from dbn import memory

HOST = 10_000


def version_2(folder, limit, usage):
    statistics = "anon 7\nactive_file 10\ninactive_file 20\n"
    files = {"max": limit, "current": usage, "stat": statistics}
    return {f"{folder}/memory.{name}": text for name, text in files.items()}


def version_1(folder, limit, usage):
    statistics = "inactive_file 1\ntotal_active_file 10\ntotal_inactive_file 20\n"
    files = {"limit_in_bytes": limit, "usage_in_bytes": usage, "stat": statistics}
    return {f"memory/{folder}/memory.{name}": text for name, text in files.items()}


CASES = {
    "no cgroups": (None, {}, HOST),
    "no limit": ("0::/a", version_2("a", "max", 400), HOST),
    "container": ("0::/", version_2(".", 1000, 400), 630),
    "job": ("0::/job/step", version_2("job", 1000, 900) | version_2("job/step", 2000, 5), 130),
    "over the limit": ("0::/", version_2(".", 1000, 2000), 0),
    "old container": ("5:cpu:/\n4:memory:/docker/a:b\n0::/", version_1(".", 1000, 400), 630),
    "old, no limit": ("4:memory:/a", version_1("a", 2**63 - 4096, 400), HOST),
    "damaged": ("0::/\nnonsense", version_2(".", 1000, ""), HOST),
}


@pytest.mark.parametrize(("own", "files", "expected"), CASES.values(), ids=CASES)
def test_the_tightest_limit_counts(own, files, expected, tmp_path, monkeypatch):
    for name, content in (files | ({"own": own} if own else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}".removesuffix("\n") + "\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(
        "psutil.virtual_memory", lambda: SimpleNamespace(available=HOST, total=HOST)
    )
    monkeypatch.setattr(memory, "_limited_cgroups", memory._limited_cgroups.__wrapped__)
    assert memory.memory_available() == expected
