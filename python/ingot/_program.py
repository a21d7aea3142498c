"""Runs the `ingot` program. Its own process keeps LLVM and protobuf apart from any that the interpreter has loaded."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

from ingot._native import Error, find_compiler


class Options(TypedDict, total=False):
    """The model options of the command line."""

    signature: str
    tags: str | Sequence[str]
    feed: str | Sequence[str] | Mapping[str, Sequence[int | str] | None]
    fetch: str | Sequence[str]
    dim: Mapping[str, int | tuple[int | None, int | None]]
    const: Mapping[str, float | Sequence[float]]
    target: str
    cpu: str | Sequence[str]
    device: str
    reproducible: bool
    no_amx: bool
    skip_pass: str | Sequence[str]


def merged(defaults: Options, options: Options) -> Options:
    """Where both have a mapping, its entries are merged too."""
    both: dict[str, object] = {**defaults, **options}
    for key, default in defaults.items():
        if isinstance(default, Mapping) and isinstance(given := options.get(key), Mapping):
            both[key] = {**default, **given}
    return cast("Options", both)


def _listed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)


def _bounds(sizes: object) -> str:
    ends = sizes if isinstance(sizes, (list, tuple)) else [sizes]
    return "..".join("" if end is None else str(end) for end in ends)


def flags_for(options: Mapping[str, object]) -> list[str]:
    flags = []
    for key, value in options.items():
        if key not in Options.__annotations__:
            raise TypeError(f"'{key}' is no model option; they are {', '.join(Options.__annotations__)}")
        flag = "--" + key.replace("_", "-")
        if value is None or isinstance(value, bool):
            flags += [flag] if value else []
        elif key == "dim" and isinstance(value, Mapping):
            flags += [f"{flag}={axis}={_bounds(sizes)}" for axis, sizes in value.items()]
        elif isinstance(value, Mapping):
            flags += [f"{flag}={name}" + ("" if each is None else f"={_listed(each)}") for name, each in value.items()]
        else:
            flags += [f"{flag}={each}" for each in (value if isinstance(value, (list, tuple)) else [value])]
    return flags


def run(*arguments: str | os.PathLike[str], may_fail: bool = False) -> str:
    """Returns the output. With `may_fail`, a failure counts only if there is none."""
    done = subprocess.run([find_compiler(), *arguments], capture_output=True, text=True, errors="replace", check=False)
    if done.returncode and not (may_fail and done.stdout):
        raise Error(done.stderr.removeprefix("ingot: error: ").strip() or f"ingot ended with status {done.returncode}")
    return done.stdout
