"""Races recommenders, graph networks and retrieval against the runtimes that serve them.

docs/recommenders.md has the method.
"""

import argparse
import fnmatch
import importlib.metadata
import json
import math
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import harness
import numpy as np
import onnx
import onnx.parser

import report
import timing
import toolchain
from cache import Cache
from cases import Arrays, Model, Port
from contestants.base import Program
from contestants.ingot import compile_model
from contestants.onnx_runtime import OnnxRuntime
from worker import Worker, pin_to_cpus

RECOMMENDERS = harness.ROOT / "tests/tensorflow/recommenders.py"
TORCH_MODELS = harness.ROOT / "tests/onnx/torch_models.py"
CANDIDATES = 100_000


@dataclass
class Race:
    group: str
    name: str
    rows: int
    model: Path
    inputs: Arrays
    expected: Arrays
    # For a SavedModel: the tensor of the output, and of each input.
    tensors: list[str] = field(default_factory=list)


def ports(arrays: Arrays) -> tuple[Port, ...]:
    return tuple(Port(name, x.dtype.name, x.shape) for name, x in arrays.items())


def export_recommenders(folder: Path) -> None:
    import recommenders
    import tensorflow as tf
    from tensorflow.python.saved_model.loader_impl import parse_saved_model

    for name in recommenders.RECOMMENDERS:
        (folder / name).mkdir()
        model, inputs_for = recommenders.export(name, folder / name)
        loaded = tf.saved_model.load(str(model))
        for rows in (1, 256):
            inputs = inputs_for(rows)
            scores = loaded.signatures["serving_default"](**recommenders.tensors(inputs))["scores"]
            np.savez(folder / name / f"{rows}.npz", scores=scores, **inputs)
        signature = parse_saved_model(str(model)).meta_graphs[0].signature_def["serving_default"]
        tensors = {key: tensor.name for key, tensor in {**signature.inputs, **signature.outputs}.items()}
        (folder / name / "tensors.json").write_text(json.dumps(tensors))


def recommender_races(cache: Cache) -> Iterator[Race]:
    folder = cache.get("recommenders", [RECOMMENDERS, importlib.metadata.version("tensorflow")], export_recommenders)
    for file in sorted(folder.glob("*/*.npz")):
        inputs = dict(np.load(file, allow_pickle=True))
        expected = {"scores": inputs.pop("scores")}
        tensors = json.loads(file.with_name("tensors.json").read_text())
        group, rows = f"Recommenders at {file.stem}", int(file.stem)
        names = [tensors[name] for name in [*expected, *inputs]]
        yield Race(group, file.parent.name, rows, file.with_name("model"), inputs, expected, names)


def torch_races(cache: Cache) -> Iterator[Race]:
    python = harness.ROOT / ".venv/torch/bin/python"
    folder = cache.get("torch_models", [TORCH_MODELS], lambda to: toolchain.shell(python, "-I", TORCH_MODELS, to))
    for model in sorted(folder.glob("*.onnx")):
        for rows in (30, 2000):
            inputs = harness.load_arrays(model.with_suffix(f".{rows}.npz"))
            group = "Graph networks" if "edges" in inputs else "Bags and masks"
            yield Race(group, model.stem, rows, model, inputs, {"y": inputs.pop("y")})


def retrieval_races(folder: Path) -> Iterator[Race]:
    random = np.random.default_rng(0)
    # Small integers, so that no rounding decides the order.
    items = random.integers(-99, 100, [32, CANDIDATES]).astype(np.float32)
    for name, width, scoring in [("top_100", CANDIDATES, "Identity(x)"), ("score_and_top_100", 32, "MatMul(x, items)")]:
        model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
            top (float[rows, {width}] x) => (float[rows, 100] best, int64[rows, 100] places) <int64[1] k = {{100}}>
            {{ scores = {scoring}  best, places = TopK(scores, k) }}""")
        if width != CANDIDATES:
            model.graph.initializer.append(onnx.numpy_helper.from_array(items, "items"))
        onnx.save(model, folder / f"{name}.onnx")
        for rows in (1, 16):
            queries = random.integers(-99, 100, [rows, 32]).astype(np.float32)
            scores = queries @ items
            places = np.argsort(-scores, kind="stable")[:, :100]
            expected = {"best": np.take_along_axis(scores, places, 1), "places": places}
            inputs = {"x": scores if width == CANDIDATES else queries}
            yield Race("Retrieval", name, rows, folder / f"{name}.onnx", inputs, expected)


def ingot(cache: Cache, race: Race, folder: Path) -> Program:
    manifest = compile_model(race.model, folder / race.name)
    inputs = {port["name"]: race.inputs[port["name"]] for port in manifest["inputs"]}
    sizes = {
        axis: size
        for port in manifest["inputs"]
        for axis, size in zip(port["shape"], inputs[port["name"]].shape, strict=True)
    }
    arguments = [folder / race.name / "libnet.so", *(sizes[axis] for axis in manifest["dims"])]
    return Program(toolchain.adapter(cache, "ingot", "-ldl"), arguments, ports(inputs), ports(race.expected))


def tensorflow(cache: Cache, race: Race) -> Program:
    root = toolchain.installed("tensorflow", "tensorflow")
    libraries = [
        flag for name in ("cc", "framework") for flag in toolchain.linking(root / f"libtensorflow_{name}.so.2")
    ]
    flags = [f"-I{root}/include", *libraries, "-Wl,--allow-shlib-undefined"]
    adapter = toolchain.adapter(cache, "tensorflow", *flags, packages=("tensorflow",))
    environment = {"OMP_NUM_THREADS": "1"}
    return Program(adapter, [race.model, *race.tensors], ports(race.inputs), ports(race.expected), [], environment)


def onnx_runtime(cache: Cache, race: Race) -> Program:
    model = Model(race.model, "onnx", None, ports(race.inputs), ports(race.expected))
    file = cache.convert("static_onnx", ["onnx"], model) / "model.onnx"
    adapter = OnnxRuntime(cache, avx2=False).adapter
    return Program(adapter, [file], model.inputs, model.outputs, [], {"ORT_DISABLE_TELEMETRY": "1"})


def start_workers(cache: Cache, race: Race, folder: Path) -> list[Worker]:
    print(f"Preparing {race.name} at {race.rows}", file=sys.stderr)
    programs = [(tensorflow if race.tensors else onnx_runtime)(cache, race), ingot(cache, race, folder)]
    workers = [Worker(toolchain.worker(cache), program, race.inputs) for program in programs]
    for worker in workers:
        for name, expected in race.expected.items():
            harness.assert_matches(worker.outputs[name], expected, what=race.name)
    return workers


def measure(fields: list[list[Worker]], rounds: int) -> list[list[float]]:
    pin_to_cpus(running=[worker for workers in fields for worker in workers])
    times = [[math.inf] * len(workers) for workers in fields]
    for _ in range(rounds):
        for workers, best in zip(fields, times, strict=True):
            best[:] = [min(time, worker.time("window")) for time, worker in zip(best, workers, strict=True)]
    return times


def print_table(races: list[Race], times: list[list[float]]) -> None:
    lines = []
    ratios: dict[str, list[float]] = {}
    for race, (peer, own) in zip(races, times, strict=True):
        ratios.setdefault(race.group, []).append(peer / own)
        rival = "TensorFlow" if race.tensors else "ONNX Runtime"
        lines.append([race.name, rival, f"{race.rows:,}", *map(report.number, [peer, own, peer / own])])
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ("tensorflow", "onnxruntime")]
    print(f"Microseconds a call on one thread of the {timing.cpu_name()}, with {' and '.join(versions)}.\n")
    print(report.table(["Model", "Peer", "Rows", "Peer's time", "Ingot's", "Ratio"], lines), end="\n\n")
    for group, own_ratios in ratios.items():
        print(
            f"{group}: {statistics.geometric_mean(own_ratios):.2f} in geometric mean, at least {min(own_ratios):.2f}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default="*", metavar="PATTERN", help="only these, such as 'keras*'")
    parser.add_argument("--rounds", type=int, default=30, help="turns for each contestant (default: %(default)s)")
    parser.add_argument("--cache", type=Path, default=harness.ROOT / "build/bench/cache", metavar="DIR")
    options = parser.parse_args()
    cache, folder = Cache(options.cache), harness.ROOT / "build/bench/recommenders"
    folder.mkdir(parents=True, exist_ok=True)
    races = [*recommender_races(cache), *torch_races(cache), *retrieval_races(folder)]
    races = [race for race in races if fnmatch.fnmatch(race.name, options.cases)]
    fields = [start_workers(cache, race, folder) for race in races]
    print_table(races, measure(fields, options.rounds))
    for workers in fields:
        for worker in workers:
            worker.close()


if __name__ == "__main__":
    main()
