"""What the benchmark asks of a contestant."""

import importlib.metadata
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import formats
import toolchain
from cache import CONVERSIONS, Cache
from cases import Case, Port


@dataclass
class Program:
    """What a worker needs in order to run one model. The ports are in the order that the adapter expects."""

    adapter: Path
    arguments: list[object] = field(default_factory=list)
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    model_files: list[Path] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


# The ways to bring a model to a contestant, by name. Each may raise Unfit. All are timed, and the fastest counts.
Routes = dict[str, Callable[[], Program]]


class Contestant:
    title: str
    package: str
    can_be_held_to_avx2 = False
    # False where the runtime can only be had inside a much larger library.
    has_own_footprint = True

    def __init__(self, cache: Cache, avx2: bool, threads: int = 1) -> None:
        self.cache = cache
        self.avx2 = avx2
        self.threads = threads

    def version(self) -> str:
        return importlib.metadata.version(self.package)

    def routes(self, case: Case) -> Routes:
        raise NotImplementedError

    def translate(self, conversion: str, model: Path) -> Path:
        """Like `Cache.convert`, but under the time limit, and in a process that has not loaded TensorFlow."""
        script = CONVERSIONS / f"{conversion}.py"
        ingredients = [script, model, self.version()]
        return self.cache.get(conversion, ingredients, lambda to: toolchain.attempt(sys.executable, script, model, to))

    def onnx_routes(self, case: Case, program: Callable[[Path], Program]) -> Routes:
        routes: Routes = {"ONNX": lambda: program(formats.onnx(case.model, self.cache))}
        if case.model.format in formats.TENSORFLOW_FORMATS:
            routes["ONNX from TFLite"] = lambda: program(formats.onnx_through_tflite(case.model, self.cache))
        return routes


def in_call_order(listing: Path, case: Case) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The inputs and outputs that a file lists by their converted names: i0, o0:0 and so on."""
    names = [name.partition(":")[0] for name in listing.read_text().split()]
    inputs = tuple(case.model.inputs[int(name[1:])] for name in names if name[0] == "i")
    return inputs, tuple(case.model.outputs[int(name[1:])] for name in names if name[0] == "o")


def reading(model: Path, case: Case, adapter: Path, **environment: str) -> Program:
    """For an adapter that takes a model's file as its argument."""
    return Program(adapter, [model], case.model.inputs, case.model.outputs, [model], environment)
