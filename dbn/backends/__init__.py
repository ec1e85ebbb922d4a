"""All hot arithmetic, behind the interface in `interface.py`."""

from importlib.util import find_spec

from dbn.errors import InputError

from .checked import CheckedBackend
from .interface import Backend


def get_backend(device: str, n_threads: int | None = None) -> Backend:
    """A back end is imported when it is first asked for, and never stands in for another."""
    if device == "cpu":
        from .cpu import CPUBackend

        return CheckedBackend(CPUBackend(n_threads))
    if device != "cuda":
        raise InputError(
            f"Unknown device {device!r}. Use cpu or cuda; CUDA_VISIBLE_DEVICES chooses the GPU."
        )
    if not (find_spec("torch") and find_spec("numba_cuda")):
        raise InputError("The device cuda needs an extra. Run: pip install 'dbn-toolkit[cuda]'.")
    try:
        from .cuda.backend import CUDABackend
    except ImportError as error:
        raise InputError(
            f"The packages for CUDA do not load ({error}). "
            "Run: pip install --upgrade 'dbn-toolkit[cuda]'."
        ) from error
    return CheckedBackend(CUDABackend())
