"""Ingot's default object, for every CPU level and batch size. It is compiled anew in every run."""

import functools
import json
import subprocess
from pathlib import Path
from typing import Any

import harness

import toolchain
from cache import Cache
from cases import Case, Port, Unfit
from contestants.base import Contestant, Program, Routes


def ingot(*arguments: object) -> str:
    done = subprocess.run([harness.BINARY, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unfit(f"cannot compile: {done.stderr or 'the compiler crashed'}")
    return done.stdout


@functools.cache
def compile_model(model: Path, folder: Path, *flags: str) -> Any:
    ingot("compile", model, "-o", folder, "--shared", *flags)
    return json.loads((folder / "net.json").read_text())


def axis_sizes(inputs: list[Any], case: Case) -> dict[str, int]:
    shapes = {port.name: port.shape for port in case.model.inputs}
    pairs = (pair for port in inputs for pair in zip(port["shape"], shapes[port["name"]], strict=True))
    return {axis: size for axis, size in pairs if isinstance(axis, str)}


def multiply_adds(case: Case) -> int | None:
    """None where the count says nothing about the float peak: it takes a loop's body once, and integers too."""

    def inspect(*flags: str) -> Any:
        return json.loads(ingot("inspect", case.model.path, "--json", *case.source.flags(), *flags))

    try:
        about = inspect()
        if about["has_loops"] or any(port.dtype in ("int8", "uint8") for port in case.model.outputs):
            return None
        fixing = [f"--dim={axis}={size}" for axis, size in axis_sizes(about["inputs"], case).items()]
        return int(inspect(*fixing)["multiply_adds"])
    except Unfit:
        return None


class Ingot(Contestant):
    title = "Ingot"
    can_be_held_to_avx2 = True
    flags: tuple[str, ...] = ()

    def __init__(self, cache: Cache, avx2: bool, folder: Path, threads: int = 1) -> None:
        super().__init__(cache, avx2, threads)
        self.folder = folder / type(self).__name__

    def program(self, case: Case) -> Program:
        folder = self.folder / case.name
        level = ["--cpu=x86-64-v3"] if self.avx2 else []
        manifest = compile_model(case.model.path, folder, *case.source.flags(), *self.flags, *level)
        sizes = axis_sizes(manifest["inputs"], case)

        def in_call_order(side: str) -> tuple[Port, ...]:
            by_name = {port.name: port for port in getattr(case.model, side)}
            return tuple(by_name[port["name"]] for port in manifest[side])

        arguments: list[object] = [folder / "libnet.so", *(sizes[axis] for axis in manifest["dims"])]
        adapter = toolchain.adapter(self.cache, "ingot", "-ldl", *toolchain.openmp_flags(self.threads))
        return Program(adapter, arguments, in_call_order("inputs"), in_call_order("outputs"))

    def routes(self, case: Case) -> Routes:
        return {"directly": lambda: self.program(case)}


class ReproducibleIngot(Ingot):
    title = "Reproducible"
    flags = ("--reproducible",)
