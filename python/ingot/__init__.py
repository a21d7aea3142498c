"""Compiles trained models to native code, and runs them on NumPy arrays."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, overload

from ingot._errors import CheckError
from ingot._native import Error, Model
from ingot._program import Options, flags_for, run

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


def load(path: str | os.PathLike[str], *, seed: int = 0, threads: int = 1, **options: Unpack[Options]) -> Model:
    """Opens a compiled library, or a source model, which is compiled once and then found in the cache."""
    model = Model(path, flags_for(options), seed)
    model.threads = threads
    return model


def compile(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    name: str = "net",
    shared: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Writes the files of `ingot compile` into the folder `output`, and returns the manifest."""
    flags = [f"--output={os.fspath(output)}", f"--name={name}", *["--shared"] * shared, *flags_for(options)]
    run("compile", os.path.abspath(model), *flags)
    manifest: dict[str, Any] = json.loads((Path(output) / f"{name}.json").read_bytes())
    return manifest


def check(model: str | os.PathLike[str], **options: Unpack[Options]) -> Verdict:
    """Whether a model will compile, with every obstacle."""
    verdict: Verdict = json.loads(run("check", os.path.abspath(model), "--json", *flags_for(options), may_fail=True))
    return verdict


@overload
def supported_ops() -> dict[str, list[str]]: ...
@overload
def supported_ops(format: str) -> list[str]: ...
def supported_ops(format: str | None = None) -> dict[str, list[str]] | list[str]:
    """The ops of "tensorflow", "tflite" or "onnx", or of all three by name."""
    ops: dict[str, list[str]] = json.loads(run("ops", "--json", *([f"--format={format}"] if format else [])))
    return ops[format] if format else ops
