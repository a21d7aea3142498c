"""What the benchmark asks of a contestant."""

import importlib.metadata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import formats
from cache import Cache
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

    def __init__(self, cache: Cache, avx2: bool) -> None:
        self.cache = cache
        self.avx2 = avx2

    def version(self) -> str:
        return importlib.metadata.version(self.package)

    def routes(self, case: Case) -> Routes:
        raise NotImplementedError

    def onnx_routes(self, case: Case, program: Callable[[Path], Program]) -> Routes:
        routes: Routes = {"ONNX": lambda: program(formats.onnx(case.model, self.cache))}
        if case.model.format in formats.TENSORFLOW_FORMATS:
            routes["ONNX from TFLite"] = lambda: program(formats.onnx_through_tflite(case.model, self.cache))
        return routes


def reading(model: Path, case: Case, adapter: Path, **environment: str) -> Program:
    """For an adapter that takes a model's file as its argument."""
    return Program(adapter, [model], case.model.inputs, case.model.outputs, [model], environment)
