"""Runs a converted model beside its original. Exporters trace one example, and may freeze its sizes without a word."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot._arrays import dtype_named
from ingot._live.export import Export, fed_shape
from ingot._native import Error, Model
from ingot._program import Options

Sizes = dict[str, int]
ADVICE = "If the difference is meant, as with random numbers, give verify=False"


def difference(found: NDArray[Any], wanted: NDArray[Any]) -> str:
    """Empty if they agree but for rounding. Masked integers may be anything."""
    if found.shape != wanted.shape:
        return f"has the shape {found.shape}, but the original's has {wanted.shape}"
    if found.dtype.kind in "biuO":
        agree = (found == np.asarray(wanted)) | getattr(wanted, "mask", False)
    else:
        tolerance = 1e-3 if found.dtype.itemsize > 2 else 3e-2
        found, wanted = found.astype(np.float64), wanted.astype(np.float64)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3)
        agree = np.isclose(found, wanted, rtol=0, atol=tolerance * largest, equal_nan=True)
    if np.all(agree):
        return ""
    place = tuple(np.argwhere(~np.asarray(agree))[0].tolist())
    return f"is {found[place]} at {list(place)}, but the original gives {wanted[place]}"


class Comparison:
    def __init__(self, model: Model, export: Export, options: Options) -> None:
        self.model, self.export, self.options = model, export, options
        self.manifest = model.manifest
        self.ports = {port["name"]: port for port in self.manifest["inputs"]}
        self.random = np.random.default_rng(0)
        self.shapes = {name: self.shape_of(name) for name in export.shapes}

    def shape_of(self, name: str) -> list[int | str]:
        """By the compiler's names, which tell the axes that go together. One that it lacks has been frozen."""
        meant = fed_shape(self.options, name) or self.export.shapes[name]
        compiled = self.ports[name]["shape"] if name in self.ports else meant
        fixed = self.options.get("dim", {}).values()
        return [size if isinstance(size, str) or size in fixed else wish for size, wish in zip(compiled, meant)]

    def limits_of(self, axis: str) -> tuple[int, int]:
        asked = self.options.get("dim", {}).get(axis)
        least, most = asked if isinstance(asked, (tuple, list)) else (None, None)
        return least or 1, most or 2**31

    def first_sizes(self) -> Sizes:
        implied = dict(zip(self.manifest["dims"], self.manifest["min_dims"]))
        sizes: Sizes = {}
        for name, shape in self.shapes.items():
            example = self.export.examples.get(name)
            for position, axis in enumerate(shape):
                if isinstance(axis, str):
                    size = (
                        example.shape[position]
                        if example is not None
                        else max(8 if position else 3, implied.get(axis, 0))
                    )
                    least, most = self.limits_of(axis)
                    sizes.setdefault(axis, min(max(size, least), most))
        return sizes

    def array_for(self, name: str, sizes: Sizes) -> NDArray[Any]:
        example = self.export.examples.get(name)
        if name in self.options.get("const", {}):
            return np.asarray(self.options["const"][name], None if example is None else example.dtype)
        shape = [sizes[size] if isinstance(size, str) else size for size in self.shapes[name]]
        # Floats that are all the same would hide most faults.
        if example is not None and example.size and not (example.dtype.kind == "f" and np.ptp(example) == 0):
            return np.array(example[np.ix_(*(np.arange(size) % old for size, old in zip(shape, example.shape)))])
        dtype = self.ports[name]["dtype"]
        if dtype == "string":
            return np.array(self.random.choice(np.array([b"1", b"2", b"3"], object), shape), object)
        values = self.random.normal(size=shape) if "float" in dtype else self.random.integers(2, size=shape)
        return np.asarray(values, dtype_named(dtype))

    def compare(self, sizes: Sizes) -> Exception | None:
        """Returns what the original raises, if it does not take these sizes."""
        inputs = {name: self.array_for(name, sizes) for name in self.shapes}
        try:
            wanted = self.export.original({name: array.copy() for name, array in inputs.items()})
        except Exception as refusal:
            return refusal
        where = ", ".join(f"{axis} = {size}" for axis, size in sizes.items())
        start = f"the exported model differs from the original{where and ' at '}{where}"
        try:
            found = self.model({name: inputs[name] for name in self.ports})
        except Error as error:
            raise Error(
                f"{start}, which takes those sizes: {error}. "
                "Its exporter may have frozen a size; to accept that, give the size in feed"
            ) from None
        # Only what the user fetches from inside the model has no counterpart.
        for name in found.keys() & wanted.keys() if "fetch" in self.options else found:
            if fault := difference(found[name], wanted[name]) if name in wanted else "is no result of the original":
                raise Error(f"{start}: '{name}' {fault}. {self.export.doubt}. {ADVICE}")
        return None

    def other_sizes(self, first: Sizes, axes: tuple[str, ...]) -> Iterator[Sizes]:
        """Larger ones come first, since the example's indices stay in range there."""
        for times, more in [(2, 1), (2, 0), (1, 1), (1, -1)]:
            yield first | {axis: times * first[axis] + more for axis in axes}

    def is_allowed(self, sizes: Sizes) -> bool:
        return all(self.limits_of(axis)[0] <= size <= self.limits_of(axis)[1] for axis, size in sizes.items())

    def run(self) -> None:
        first = self.first_sizes()
        if refusal := self.compare(first):
            raise Error("the original refuses the inputs of its check; give example_inputs that it takes") from refusal
        groups = [(axis,) for axis in first] + [tuple(first)] * (len(first) > 1)
        for axes in groups:
            for sizes in filter(self.is_allowed, self.other_sizes(first, axes)):
                if self.compare(sizes) is None:
                    break
        # Tracers assume that no open size is 1.
        for sizes in filter(self.is_allowed, (first | {axis: 1} for axis in first)):
            self.compare(sizes)


def check_agreement(model: Model, export: Export, options: Options) -> None:
    """Raises an Error unless both agree, at two sizes or more of each open axis."""
    with export.keeping_state():
        Comparison(model, export, options).run()
