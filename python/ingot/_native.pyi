from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, overload

from numpy.typing import ArrayLike, NDArray

class DeviceArray(Protocol):
    def __dlpack__(self, *, stream: int | None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class Error(ValueError):
    """The model, its options or its inputs are refused."""

class Model:
    """A loaded model. Threads may share one, and it pickles with its code and state."""

    threads: int
    """How many share the work of a call. It is 1 after unpickling."""

    def __init__(self, path: str | PathLike[str], flags: Sequence[str], seed: int, /) -> None: ...
    @overload
    def __call__(self, arrays: ArrayLike | Mapping[str, ArrayLike], /) -> dict[str, NDArray[Any]]: ...
    @overload
    def __call__(self, arrays: DeviceArray | Mapping[str, DeviceArray], /) -> dict[str, DeviceArray]: ...
    @overload
    def __call__(self, /, **arrays: ArrayLike) -> dict[str, NDArray[Any]]: ...
    @overload
    def __call__(self, /, **arrays: DeviceArray) -> dict[str, DeviceArray]: ...
    def reset(self, seed: int = 0) -> None:
        """Starts the state anew."""

    def enable_amx(self) -> bool:
        """Lets the model use Intel's AMX in this process, and returns whether it does."""

    @property
    def manifest(self) -> dict[str, Any]: ...

def find_compiler() -> Path: ...
