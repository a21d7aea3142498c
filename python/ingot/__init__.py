"""Compiles trained models to native code, and runs them on arrays."""

from __future__ import annotations

import json
import os
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, overload

from ingot._errors import CheckError
from ingot._live import export
from ingot._live.agreement import check_agreement
from ingot._native import Error, Model
from ingot._program import Options, flags_for, merged, run

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "CheckError",
    "Error",
    "Model",
    "Obstacle",
    "Options",
    "Verdict",
    "check",
    "compile",
    "load",
    "supported_ops",
]


class Obstacle(TypedDict):
    node: str
    op: str
    function: str
    message: str


class Verdict(TypedDict):
    ok: bool
    obstacles: list[Obstacle]
    ops: dict[str, int]


class _Source:
    """The file of a model. That of a live object lasts as long as this does."""

    def __init__(self, model: object, example_inputs: Any, options: Options) -> None:
        self.asked = self.options = options
        self.export = None
        if isinstance(model, (str, bytes, os.PathLike)):
            if example_inputs is not None:
                raise TypeError("example_inputs are for a live object; a file tells its own inputs")
            self.path = os.path.abspath(os.fsdecode(model))
            return
        flags_for(options)  # A wrong name is refused before the long export.
        self.folder = tempfile.TemporaryDirectory(prefix="ingot-")
        self.export = export(model, Path(self.folder.name), example_inputs, options)
        self.path = os.fspath(self.export.path)
        self.options = merged(self.export.options, options)

    def verify(self, loaded: Model | None = None) -> None:
        if self.export is not None:
            here = {key: value for key, value in self.options.items() if key not in ("target", "cpu", "device")}
            check_agreement(loaded or Model(self.path, flags_for(here), 0), self.export, self.asked)


def load(
    path: object,
    example_inputs: Any = None,
    *,
    seed: int = 0,
    threads: int = 1,
    verify: bool = True,
    **options: Unpack[Options],
) -> Model:
    """Opens a compiled library, a model's file or a framework's object. A model is compiled once, and then cached."""
    source = _Source(path, example_inputs, options)
    model = Model(source.path, flags_for(source.options), seed)
    if source.export:
        # A model is compiled again if a size from the data passes its bound.
        weakref.finalize(model, source.folder.cleanup)
        if verify:
            source.verify(model)
            model.reset(seed)
    model.threads = threads
    return model


def compile(
    model: object,
    output: str | os.PathLike[str],
    example_inputs: Any = None,
    *,
    name: str = "net",
    shared: bool = False,
    verify: bool = True,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Writes the files of `ingot compile` into the folder `output`, and returns the manifest."""
    source = _Source(model, example_inputs, options)
    if verify:
        source.verify()
    flags = [f"--output={os.fspath(output)}", f"--name={name}", *["--shared"] * shared, *flags_for(source.options)]
    run("compile", source.path, *flags)
    manifest: dict[str, Any] = json.loads((Path(output) / f"{name}.json").read_bytes())
    return manifest


def check(model: object, example_inputs: Any = None, **options: Unpack[Options]) -> Verdict:
    """Whether a model will compile, with every obstacle."""
    source = _Source(model, example_inputs, options)
    verdict: Verdict = json.loads(run("check", source.path, "--json", *flags_for(source.options), may_fail=True))
    return verdict


@overload
def supported_ops() -> dict[str, list[str]]: ...
@overload
def supported_ops(format: str) -> list[str]: ...
def supported_ops(format: str | None = None) -> dict[str, list[str]] | list[str]:
    """The ops of "tensorflow", "tflite" or "onnx", or of all three by name."""
    ops: dict[str, list[str]] = json.loads(run("ops", "--json", *([f"--format={format}"] if format else [])))
    return ops[format] if format else ops
