"""The slow paths of a call, which the native module leaves to Python."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def converted(value: ArrayLike, dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    """A dense array of the model's type. Floats may be rounded, but integers must keep their values."""
    array = np.asarray(value)
    accepted = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
    if array.dtype != dtype and array.size:
        if array.dtype.kind not in accepted:
            raise TypeError(f"input '{name}' is {array.dtype}, but the model takes {dtype}")
        if (
            dtype.kind in "iu"
            and not np.iinfo(dtype).min <= int(array.min()) <= int(array.max()) <= np.iinfo(dtype).max
        ):
            raise OverflowError(f"input '{name}' holds a number that does not fit {dtype}")
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def describe_wrong_names(wanted: list[str], given: Iterable[str]) -> str:
    faults = [f"'{name}' is missing" for name in wanted if name not in given]
    faults += [f"'{name}' is no input" for name in given if name not in wanted]
    return f"{', '.join(faults)}; the model's inputs are {', '.join(wanted)}"
