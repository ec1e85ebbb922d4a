"""All hot arithmetic, behind the interface in `interface.py`."""

from ..errors import InputError
from .interface import Backend


def get_backend(device: str, n_threads: int | None = None) -> Backend:
    if device != "cpu":
        raise InputError(f"Unknown device {device!r}. Use cpu.")
    from .cpu import CPUBackend  # Numba takes half a second to import

    return CPUBackend(n_threads)
