"""The exception of a call that fails one of the model's checks."""

from ingot._native import Error


class CheckError(Error, IndexError):
    """The inputs are such that the model's own framework raises an error. The message names the node."""

    row: int | None = None
    """The first row of the batch that fails the check, if that is known."""


def check_failed(text: bytes, row: int) -> CheckError:
    error = CheckError(text.decode(errors="replace"))
    error.row = row if row >= 0 else None
    return error
