"""Numba's CUDA target, which is imported only here."""

from importlib import import_module

import numpy as np
from numba import config, cuda

from dbn.errors import InputError

__all__ = ["cuda", "oldest_capability"]


def oldest_capability() -> tuple[int, int]:
    return import_module("numba.cuda.cudadrv.nvrtc").get_lowest_supported_cc()


def _load_without_row_stack() -> None:
    """numba-cuda 0.30 names `np.row_stack` as it loads, which NumPy 2.5 has removed."""
    vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
    try:
        import_module("numba.cuda.descriptor").cuda_target.target_context.refresh()
    except (AttributeError, ImportError) as error:
        raise InputError(
            f"numba-cuda does not load with NumPy {np.__version__} ({error}). "
            "Run: pip install 'numpy<2.5'."
        ) from error
    finally:
        del vars(np)["row_stack"]


if not hasattr(np, "row_stack") and not config.ENABLE_CUDASIM:
    _load_without_row_stack()
