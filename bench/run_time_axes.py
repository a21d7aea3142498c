"""Times an object compiled once for all sizes beside objects compiled for one size each."""

import argparse
import ctypes
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import open_axis_models as models


def bound_call(library: Any, inputs: dict[str, Any], sizes: dict[str, int]) -> Callable[[], object]:
    """Returns net_run with its buffers bound, after one checked call."""
    outputs = list(library(inputs).values())
    arrays = [inputs[port["name"]] for port in library.manifest["inputs"]]
    dims = (ctypes.c_int64 * len(sizes))(*(sizes[axis] for axis in library.manifest["dims"]))
    scratch = harness.guarded([library.c.net_scratch_bytes(dims)], "uint8")
    sources, targets = ((ctypes.c_void_p * len(group))(*(a.ctypes.data for a in group)) for group in (arrays, outputs))
    memory = ctypes.c_void_p(scratch.ctypes.data)
    return lambda: (library.c.net_run(dims, sources, targets, None, memory), outputs, scratch)


def fastest(calls: list[Callable[[], object]]) -> list[float]:
    """Microseconds for each, taking turns so that all meet the same machine."""
    best = [float("inf")] * len(calls)
    deadline = time.perf_counter() + 2
    while time.perf_counter() < deadline:
        for i, call in enumerate(calls):
            for _ in range(5):
                start = time.perf_counter()
                call()
                best[i] = min(best[i], (time.perf_counter() - start) * 1e6)
    return best


def compare(name: str, model: Any, axes: list[str], all_sizes: list[tuple[int, ...]], folder: Path) -> None:
    flags = ["--cpu=native", *model.flags]
    general = harness.Library(model.path, folder / name, *flags)
    for values in all_sizes:
        sizes = dict(zip(axes, values, strict=True))
        fixing = [f"--dim={axis}={size}" for axis, size in sizes.items()]
        fixed = harness.Library(model.path, folder / f"{name}{values}", *flags, *fixing)
        inputs = model.make_inputs(*values)
        open_time, fixed_time = fastest([bound_call(library, inputs, sizes) for library in (general, fixed)])
        label = ", ".join(f"{axis} {size}" for axis, size in sizes.items())
        print(f"| {name} | {label} | {open_time:.1f} | {fixed_time:.1f} | {open_time / fixed_time:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=harness.MODELS)
    options = parser.parse_args()
    print("| Model | Sizes | Open, µs | Fixed, µs | Ratio |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        particles: list[tuple[int, ...]] = [(1, 16, 1), (1, 50, 5), (4, 100, 10)]
        compare("ParticleNet", models.particle_net(options.models), ["N", "n_pf", "n_sv"], particles, folder)
        images: list[tuple[int, ...]] = [(1, 32, 32), (1, 96, 128), (1, 224, 224), (4, 320, 320)]
        compare("ResNet-18", models.resnet18(folder / "resnet.onnx"), ["batch", "height", "width"], images, folder)
        tokens: list[tuple[int, ...]] = [(1, 4), (1, 16), (1, 128), (1, 512), (32, 8), (8, 32)]
        compare("MiniLM", models.minilm(), ["batch_size", "sequence_length"], tokens, folder)
        compare("LSTM", models.keras_lstm(folder / "lstm"), ["batch", "steps"], [(1, 1), (1, 50), (16, 200)], folder)
        graphs: list[tuple[int, ...]] = [(1, 1), (19, 100), (300, 1500)]
        compare("Message passing", models.message_passing(folder / "graph"), ["nodes", "edges"], graphs, folder)


if __name__ == "__main__":
    main()
