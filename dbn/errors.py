"""Failures that are the user's to fix. Each message names the cause and the remedy."""


class InputError(ValueError):
    """A setting or a file is wrong. Raised before training starts."""


class DivergenceError(FloatingPointError):
    """The weights stopped being finite."""


class StorageError(OSError):
    """Results could not be read or written."""
