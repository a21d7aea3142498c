"""What each framework's exporter is given, and gives."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

from ingot._native import Error
from ingot._program import Options

Arrays = dict[str, NDArray[Any]]
Shape = list[Union[int, str]]


@dataclasses.dataclass
class Export:
    path: Path
    original: Callable[[Arrays], Arrays]
    shapes: dict[str, Shape]
    """Of the inputs, with a name for each axis that is meant to be open."""
    examples: Arrays = dataclasses.field(default_factory=dict)
    options: Options = dataclasses.field(default_factory=Options)
    """For the compiler. The user's come before these."""
    keeping_state: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    """Undoes what calls of the original do to it."""
    doubt: str = "Its exporter may have frozen a size or a branch"
    """The likely cause, if the results differ."""


@dataclasses.dataclass
class Request:
    folder: Path
    example_inputs: Any
    options: Options

    def arguments(self, what: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The example as positional and keyword arguments."""
        given = self.example_inputs
        if given is None:
            raise Error(f"{what} does not tell its inputs; give example_inputs=(x, ...), as you would call it")
        if isinstance(given, Mapping):
            return (), dict(given)
        return given if isinstance(given, tuple) else (given,), {}

    def open_shapes(self, shapes: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
        """As `feed` has them. Or else the first input's first axis is the batch, as is any first axis of its size."""
        batch = next((shape[0] for shape in shapes.values() if shape), None)
        opened: dict[str, Shape] = {}
        for name, shape in shapes.items():
            sizes = fed_shape(self.options, name)
            opened[name] = list(shape if sizes is None else sizes)
            if len(opened[name]) != len(shape):
                raise Error(f"feed gives '{name}' {len(opened[name])} axes, but its example has {len(shape)}")
            if sizes is None and shape and shape[0] == batch:
                opened[name][0] = "batch"
        return opened


def fed_shape(options: Options, name: str) -> Sequence[int | str] | None:
    """The shape that `feed` gives an input, if any."""
    feed = options.get("feed")
    return feed.get(name) if isinstance(feed, Mapping) else None


def declared_shape(name: str, sizes: Sequence[int | None]) -> Shape:
    return [size if size is not None else f"{name}_{axis}" if axis else "batch" for axis, size in enumerate(sizes)]


def made_up_rows(features: int) -> NDArray[Any]:
    """Of many magnitudes, to reach many leaves of a tree."""
    random = np.random.default_rng(0)
    return (random.normal(size=(64, features)) * 10.0 ** random.integers(-1, 3, (64, 1))).astype(np.float32)


def named_results(result: Any, name: str = "") -> dict[str, Any]:
    """The tensors in a result, under their keys or fields. Others are `output`, or `output_0` and so on."""
    if isinstance(result, Mapping):
        parts = {f"{name}_{key}" if name else str(key): part for key, part in result.items()}
    elif hasattr(result, "_asdict"):
        return named_results(result._asdict(), name)
    elif dataclasses.is_dataclass(result):
        return named_results({each.name: getattr(result, each.name) for each in dataclasses.fields(result)}, name)
    elif isinstance(result, (list, tuple)):
        parts = {f"{name or 'output'}_{index}": part for index, part in enumerate(result)}
    else:
        return {} if result is None else {name or "output": result}
    return {leaf: tensor for key, part in parts.items() for leaf, tensor in named_results(part, key).items()}
