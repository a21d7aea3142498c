"""Measures the time and memory that `ingot compile` takes, for every CPU level and batch size.

It covers the real models if they are there, and made-up ones of doubling length and weight, whose cost should double.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import numpy as np
import shared_cases
import tensorflow as tf

RANDOM = np.random.default_rng(0)


def measure(label: str, model: Path, flags: list[str], folder: Path) -> None:
    command = ["/usr/bin/time", "-f", "%e %M", str(harness.BINARY), "compile", str(model), "-o", str(folder)]
    report = subprocess.run(command + flags, capture_output=True, text=True, check=True).stderr
    seconds, kilobytes = report.split()[-2:]
    size = (folder / "net.o").stat().st_size
    print(f"| {label} | {seconds} | {int(kilobytes) / 1000:.0f} | {size / 1e6:.2f} |", flush=True)


def save_graph(path: Path, width: int, compute: Callable[[Any], Any]) -> Path:
    with tf.Graph().as_default() as graph:
        compute(tf.compat.v1.placeholder(tf.float32, [None, width], "x"))
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def weights(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def chain(ops: int) -> Callable[[Any], Any]:
    """Dense layers, activations and arithmetic, each with constants of its own."""
    steps = [lambda x: x @ weights(16, 16), lambda x: x + weights(16), tf.tanh, lambda x: x * weights(), tf.abs]

    def compute(x: Any) -> Any:
        for i in range(ops):
            x = steps[i % len(steps)](x)
        return x

    return compute


def elementwise_chain(ops: int) -> Callable[[Any], Any]:
    steps = [lambda x: x + weights(), tf.tanh, lambda x: x * weights(), tf.nn.relu, tf.sigmoid]

    def compute(x: Any) -> Any:
        for i in RANDOM.integers(len(steps), size=ops):
            x = steps[i](x)
        return x

    return compute


def unlike_layers(count: int) -> Callable[[Any], Any]:
    """Dense layers of which hardly two have one shape."""

    def compute(x: Any) -> Any:
        for width in RANDOM.integers(8, 200, count):
            x = tf.nn.relu(x @ weights(x.shape[1], width) + weights(width))
        return x

    return compute


def heavy(megabytes: int) -> Callable[[Any], Any]:
    """One layer holds all the weights, and a scale is folded into them."""
    return lambda x: tf.nn.relu((x @ weights(5000, megabytes * 50)) * weights(megabytes * 50))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=harness.MODELS)
    options = parser.parse_args()
    print("| Model | Seconds | Peak memory, MB | Object, MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in sorted(options.models.glob("*/case.json")):
            case = shared_cases.Case(source.parent)
            measure(f"`{source.parent.name}`", case.model, case.flags(), folder)
        for ops in (2500, 5000, 10000):
            measure(f"{ops} mixed ops", save_graph(folder / "m.pb", 16, chain(ops)), [], folder)
        for ops in (2500, 5000, 10000):
            measure(f"{ops} element-wise ops", save_graph(folder / "m.pb", 16, elementwise_chain(ops)), [], folder)
        for count in (250, 500, 1000):
            measure(
                f"{count} layers of different widths", save_graph(folder / "m.pb", 16, unlike_layers(count)), [], folder
            )
        for size in (50, 100, 200):
            measure(f"{size} MB of weights", save_graph(folder / "m.pb", 5000, heavy(size)), [], folder)


if __name__ == "__main__":
    main()
