"""Failures that are the user's to fix, and warnings. Each names the cause and the remedy."""


class InputError(ValueError):
    """A setting or a file is wrong. Raised before training starts."""


class RowError(InputError):
    """A row's values are beyond what float32 arithmetic can carry through the network."""

    CAUSE = "has a value too far from the training data to compute with. Correct or remove it."

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row

    def __str__(self) -> str:
        return f"Row {self.row} (counting from 0) {self.CAUSE}"


class DivergenceError(FloatingPointError):
    """The weights stopped being finite."""


class GPUMemoryError(MemoryError):
    """The GPU's memory ran out."""


class GPUStateError(RuntimeError):
    """An earlier failure has left the GPU of no use to this process."""


class StorageError(OSError):
    """Results could not be read or written."""


class ResultWarning(UserWarning):
    """A score or a prediction may mislead, as with a leak or a network that learned nothing."""


class DataWarning(UserWarning):
    """The data may not have been read as it was meant."""


class SettingWarning(UserWarning):
    """An option has no effect, or probably not the one that was meant."""


class MachineWarning(UserWarning):
    """The results are right, but something here costs time or cannot be stored."""


FORESEEN_FAILURES = (DivergenceError, GPUMemoryError, GPUStateError, StorageError)
BY_GRAVITY = (ResultWarning, DataWarning, SettingWarning, MachineWarning)


def describe_failure(error: BaseException) -> str:
    """Anything unforeseen is a bug, whose bare message may be as little as a key."""
    if isinstance(error, (InputError, *FORESEEN_FAILURES)):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
