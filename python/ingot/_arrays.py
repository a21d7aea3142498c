"""The slow paths of a call, which the native module leaves to Python."""

import ctypes
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

STRING = np.dtype([("data", np.uint64), ("size", np.uint64)])


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "string":
        return STRING
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def as_strings(value: ArrayLike, name: str) -> NDArray[Any]:
    """The elements lie in one buffer with the bytes that they point to, which so lives as long as they do."""
    # As objects, bytes keep the zeros at their end.
    array = np.asarray(value, object)
    if not all(isinstance(text, (bytes, str)) for text in array.flat):
        raise TypeError(f"input '{name}' holds something that is neither bytes nor str")
    texts = [text.encode() if isinstance(text, str) else text for text in array.flat]
    start = len(texts) * STRING.itemsize
    buffer = np.frombuffer(bytearray().join([bytes(start), *texts]), np.uint8)
    elements = buffer[:start].view(STRING)
    elements["size"] = [len(text) for text in texts]
    elements["data"] = buffer.ctypes.data + start + np.cumsum(elements["size"]) - elements["size"]
    return elements.reshape(array.shape)


def true_result(bounded: NDArray[Any], shape: list[int]) -> NDArray[Any]:
    """Strings become bytes, as in TensorFlow."""
    elements = bounded.reshape(-1)[: math.prod(shape)]
    if bounded.dtype == STRING:
        return np.array([ctypes.string_at(data, size) for data, size in elements.tolist()], object).reshape(shape)
    return (elements if elements.size == bounded.size else elements.copy()).reshape(shape)


def as_array(value: Any) -> NDArray[Any]:
    """Without a copy, where the value allows that."""
    if getattr(value, "requires_grad", False):
        value = value.detach()
    torch = sys.modules.get("torch")
    if torch and getattr(value, "dtype", None) is torch.bfloat16:
        bits: NDArray[Any] = np.asarray(value.view(torch.int16))
        return bits.view(dtype_named("bfloat16"))
    has_array_protocol = any(hasattr(value, name) for name in ("__array__", "__array_interface__", "__array_struct__"))
    return np.from_dlpack(value) if hasattr(value, "__dlpack__") and not has_array_protocol else np.asarray(value)


def in_order_of(features: list[str], frame: Any, name: str) -> Any:
    """A data frame's columns are found by their names, if it has those that the model was trained on."""
    # LightGBM stores names with underscores for spaces.
    columns = {str(column).replace(" ", "_"): column for column in frame.columns}
    columns |= {str(column): column for column in frame.columns}
    missing = [feature for feature in features if feature not in columns]
    if missing == features:
        return frame
    if missing:
        raise TypeError(f"input '{name}' lacks the column '{missing[0]}'; to go by position, give a plain array")
    return frame[[columns[feature] for feature in features]]


def as_rows(frame: Any, features: list[str], name: str) -> NDArray[Any]:
    frame = in_order_of(features, frame, name)
    if features and any(str(dtype) == "category" for dtype in getattr(frame, "dtypes", [])):
        raise TypeError(
            f"input '{name}' has a column of categories; give their codes for XGBoost or LightGBM, or else their values"
        )
    rows = np.asarray(frame)
    # Columns of booleans and of numbers have no common type in pandas.
    return rows.astype(np.float64) if rows.dtype == object else rows


def converted(value: ArrayLike, dtype: np.dtype[Any], name: str, features: list[str]) -> NDArray[Any]:
    """An array of the model's type. Floats may be rounded, but integers must keep their values."""
    if dtype == STRING:
        return as_strings(value, name)
    array = as_rows(value, features, name) if hasattr(value, "columns") else as_array(value)
    accepted = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
    if array.dtype != dtype and array.size:
        if array.dtype.kind not in accepted and not ("f" in accepted and array.dtype.name == "bfloat16"):
            raise TypeError(f"input '{name}' is {array.dtype}, but the model takes {dtype}")
        if (
            dtype.kind in "iu"
            and not np.iinfo(dtype).min <= int(array.min()) <= int(array.max()) <= np.iinfo(dtype).max
        ):
            raise OverflowError(f"input '{name}' holds a number that does not fit {dtype}")
    return np.require(array, dtype, ["ALIGNED"])


def by_name(wanted: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The inputs of a call that has a positional argument."""
    if len(args) == 1 and isinstance(args[0], Mapping) and not args[0].keys() & kwargs.keys():
        return {**args[0], **kwargs}
    if len(args) == 1 and not kwargs and {*wanted} <= {*getattr(args[0], "columns", [])} and len(wanted) > 1:
        return {name: args[0][[name]] for name in wanted}
    if len(args) == len(wanted) == 1 and not kwargs:
        return {wanted[0]: args[0]}
    raise TypeError(f"give each input once, by its name, as a keyword or in one dict; they are {', '.join(wanted)}")


def signature_of(manifest: dict[str, Any]) -> str:
    def listed(ports: list[dict[str, Any]]) -> str:
        return ", ".join(f"{port['name']}: {port['dtype']}[{', '.join(map(str, port['shape']))}]" for port in ports)

    return f"<ingot.Model ({listed(manifest['inputs'])}) -> {{{listed(manifest['outputs'])}}}>"


def describe_wrong_names(wanted: list[str], given: Iterable[str]) -> str:
    faults = [f"'{name}' is missing" for name in wanted if name not in given]
    faults += [f"{name!r} is no input" for name in given if name not in wanted]
    return f"{', '.join(faults)}; the model's inputs are {', '.join(wanted)}"
