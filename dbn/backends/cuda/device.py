"""Whether torch can use the GPU, and its failures in this library's words."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dbn.errors import GPUMemoryError, InputError

_OLDEST_FOR_CUDA_13 = (7, 5)


def require_gpu() -> None:
    if not torch.cuda.is_available():
        remedy = "Check the driver" if torch.version.cuda else "Install a build of torch for CUDA"
        raise InputError(
            f"torch {torch.__version__} finds no CUDA GPU. {remedy}, or use the device cpu."
        )
    if int((torch.version.cuda or "0").split(".")[0]) >= 13:
        require_capability(_OLDEST_FOR_CUDA_13, "torch")


def require_capability(oldest: tuple[int, int], library: str) -> None:
    if (own := torch.cuda.get_device_capability()) < oldest:
        raise InputError(
            f"The GPU has compute capability {own[0]}.{own[1]}, and this build of {library} needs "
            f"{oldest[0]}.{oldest[1]}. Install one for an older CUDA, or use the device cpu."
        )


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        traceback.clear_frames(error.__traceback__)  # they hold the tensors that filled it
        raise GPUMemoryError(
            "The GPU is out of memory. Use fewer jobs, smaller batches or a smaller network."
        ) from error
