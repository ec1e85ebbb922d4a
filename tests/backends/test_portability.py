"""The kernels on other CPUs, as far as this one can stand in for them."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding
from numba.core.codegen import get_host_cpu_features

from dbn.backends.cpu.engine import tiles

# Vectors as wide as AVX-512's, which LLVM splits into the registers that this CPU has.
WIDE_VECTORS = """
from numba.core import codegen, registry
registry.cpu_target.target_context  # fixes the real features for code generation
codegen.get_host_cpu_features = lambda: "+avx512f"
from dbn.backends.cpu.engine import simd
assert simd.PANEL == 32
"""


@pytest.mark.parametrize("target", ["baseline", "other width"])
def test_kernels_pass_their_tests(target, tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    if target == "baseline":  # SSE2 without fused multiply-add, or NEON
        environment["NUMBA_CPU_NAME"] = "generic"
    elif "+avx512f" in get_host_cpu_features():
        environment |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    is_widened = target != "baseline" and "NUMBA_CPU_NAME" not in environment
    chosen = "odd_shapes or every_variant or autograd or single_rows or in_integers or largest_sums"
    files = "test_cd.py", "test_rprop.py", "test_shorts.py", "test_convolution.py"
    arguments = ["-q", "-p", "no:cacheprovider", *files, "-k", chosen]
    script = WIDE_VECTORS * is_widened + f"import pytest; exit(pytest.main({arguments}))"
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parent,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


TILES = """
import json, re
from numba import njit
from dbn.backends.cpu.engine.tiles import dense_tile, sparse_tiles

@njit
def tiles(four, pair, three, keep):
    dense_tile(four, pair, pair, three, keep)
    sparse_tiles(three, pair, pair, pair, keep)

tiles.compile("UniTuple(intp, 4), UniTuple(intp, 2), UniTuple(intp, 3), float32")
module = next(iter(tiles.inspect_llvm().values()))
"""

# The multiply-adds in each basic block of the optimised tiles, which unrolling would multiply.
TILE_SHAPES = f"""{TILES}
code = module.split("\\ndefine")[1]
counts = [len(re.findall("call .*fmuladd", block)) for block in code.split("\\n\\n")]
print(json.dumps(sorted(filter(None, counts))))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="tunes for x86")
@pytest.mark.parametrize("cpu", ["znver1", "znver3", "znver5", "skylake", "sapphirerapids"])
def test_tiles_have_one_term_in_a_turn_whatever_llvm_tunes_for(cpu):
    tuning = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": get_host_cpu_features()}
    found = subprocess.check_output([sys.executable, "-c", TILE_SHAPES], env=os.environ | tuning)
    heights, widths = range(1, tiles.DENSE_ROWS + 1), range(1, tiles.DENSE_REGISTERS + 1)
    dense = [height * width for height in heights for width in widths]
    assert json.loads(found) == sorted([*dense, *range(1, tiles.SPARSE_REGISTERS + 1)])


PARTIAL_STORE = """
from numba import njit
from dbn.backends.cpu.engine.simd import read, write_where

@njit
def kernel(a, b):
    write_where(a, read(b) > 0.0, read(b))

kernel.compile("intp, intp")
print(next(iter(kernel.inspect_asm().values())))
"""


@pytest.mark.skipif("+avx2" not in get_host_cpu_features(), reason="needs AVX2")
def test_a_partial_store_is_not_the_masked_one_that_is_slow_on_zen():
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    code = subprocess.check_output([sys.executable, "-c", PARTIAL_STORE], env=os.environ | avx2)
    assert b"vblendv" in code
    assert b"maskmov" not in code


@pytest.fixture
def arm():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        return binding.Target.from_triple("aarch64-linux-gnu")
    except RuntimeError:
        pytest.skip("this llvmlite cannot compile for Arm")


SHORT_TILES = """
from numba import njit
from dbn.backends.cpu.engine import shorts

shorts._PRODUCT, shorts._LANES = shorts.rounding_product("aarch64-linux-gnu", "")
kernel = njit(lambda a, shape: shorts.short_tiles(a, a, a, shape, True))

def print_module(library):  # before the host's code generator would refuse it
    print(library._final_module)
    raise SystemExit

from numba.core.codegen import CPUCodeLibrary
finalize = CPUCodeLibrary._finalize_final_module
CPUCodeLibrary._finalize_final_module = lambda library: (
    print_module if "sqrdmulh" in str(library._final_module) else finalize
)(library)
kernel.compile("UniTuple(intp, 2), UniTuple(intp, 3)")
"""


def test_integer_tiles_are_neon_rounding_products(arm):
    generic = os.environ | {"NUMBA_CPU_NAME": "generic"}
    code = subprocess.check_output([sys.executable, "-c", SHORT_TILES], env=generic, text=True)
    module = binding.parse_assembly(re.sub("^target .*", "", code, flags=re.MULTILINE))
    assembly = arm.create_target_machine("apple-m1").emit_assembly(module)
    assert len(re.findall(r"sqrdmulh\s+v\d+\.8h", assembly)) >= 2 * sum(range(13))


def test_tiles_are_neon_multiply_adds_on_apple_and_graviton(arm):
    script, generic = f"{TILES}print(module)", os.environ | {"NUMBA_CPU_NAME": "generic"}
    code = subprocess.check_output([sys.executable, "-c", script], env=generic, text=True)
    code = re.sub("^target .*", "", code, flags=re.MULTILINE)
    n_lanes = sum(map(int, re.findall(r"call .*fmuladd\.v(\d+)f32", code)))
    newest_known = "neoverse-v2" if binding.llvm_version_info >= (16,) else "neoverse-v1"
    for cpu in ("apple-m1", "neoverse-n1", newest_known):
        assembly = arm.create_target_machine(cpu).emit_assembly(binding.parse_assembly(code))
        assert 4 * len(re.findall(r"fmla\s+v\d+\.4s", assembly)) == n_lanes > 0
