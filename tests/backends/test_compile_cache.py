"""An unusable cache costs a compilation, and no more."""

import errno
import runpy

import pytest
from numba import config

from dbn import source
from dbn.backends import compile_cache

KERNEL = """
from dbn.backends.cpu.engine.jit import entry_point

@entry_point
def double(x):
    return 2 * x
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Like a new process: define the kernel, call it, and say if it came from the cache."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(compile_cache, "_events", set())
    (tmp_path / "kernel.py").write_text(KERNEL)

    def was_cached():
        double = runpy.run_path(str(tmp_path / "kernel.py"), run_name="dbn")["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return was_cached


def test_only_a_real_compilation_is_announced(start, caplog):
    caplog.set_level("INFO", "dbn.progress")
    assert (start(), caplog.text.count("Compiling")) == (False, 1)
    compile_cache._events.clear()
    assert (start(), caplog.text.count("Compiling")) == (True, 1)


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_replaced(start, tmp_path, suffix, kept):
    assert [start(), start()] == [False, True]
    (path,) = tmp_path.glob(f"cache/*/*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert [start(), start()] == [False, True]


@pytest.mark.parametrize(
    ("part", "number"),
    [("_CacheLocator.ensure_cache_path", errno.EROFS), ("IndexDataCacheFile.save", errno.ENOSPC)],
)
def test_a_cache_that_cannot_be_written_is_named(start, tmp_path, monkeypatch, part, number):
    def refuse(*_):
        raise OSError(number, "refused")

    monkeypatch.setattr(f"numba.core.caching.{part}", refuse)
    with pytest.warns(UserWarning, match=f"{tmp_path}.*NUMBA_CACHE_DIR"):
        assert not start()


@pytest.mark.parametrize("name", ["backends/interface.py", "backends/cpu/engine/kernel.py"])
def test_an_edit_anywhere_in_the_back_ends_recompiles(start, tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "__file__", str(tmp_path / "source.py"))
    monkeypatch.setattr(compile_cache, "source_digest", source.source_digest.__wrapped__)
    (path := tmp_path / name).parent.mkdir(parents=True)
    path.write_text("RATE = 1")
    assert [start(), start()] == [False, True]
    path.write_text("RATE = 2")
    assert not start()
