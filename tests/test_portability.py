"""The kernels on other CPUs, as far as this one can stand in for them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# Vectors as wide as AVX-512's, which LLVM splits into the registers that this CPU has.
WIDE_VECTORS = """
from numba.core import codegen, registry
registry.cpu_target.target_context  # fixes the real features for code generation
codegen.get_host_cpu_features = lambda: "+avx512f"
from dbn.backends.cpu import simd
assert simd.PANEL == 32
"""


@pytest.mark.parametrize("target", ["baseline", "wide"])
def test_kernels_pass_their_tests(target, tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    if target == "baseline":  # SSE2 without fused multiply-add, or NEON
        environment["NUMBA_CPU_NAME"] = "generic"
    chosen = "odd_shapes or every_variant or autograd or single_rows"
    arguments = ["-q", "-p", "no:cacheprovider", "test_cd.py", "test_rprop.py", "-k", chosen]
    script = WIDE_VECTORS * (target == "wide") + f"import pytest; exit(pytest.main({arguments}))"
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parent,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
