"""Times perceptrons with narrow weights beside ONNX Runtime, and compares the sizes of model and object."""

import argparse
import functools
import tempfile
from pathlib import Path

import harness
import narrow_models
import numpy as np
import onnxruntime

from run_time_axes import bound_call, fastest


def compare(kind: str, widths: list[int], folder: Path) -> None:
    model = narrow_models.perceptron(folder, kind, widths)
    library = harness.Library(model, folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # By default it would round the activations of a 4-bit product to bytes.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "0")
    session = onnxruntime.InferenceSession(model, options)
    cells = [kind, f"{model.stat().st_size / 1e6:.1f}", f"{(folder / 'net.o').stat().st_size / 1e6:.1f}"]
    for batch in (1, 64):
        inputs = {"x": np.random.default_rng(0).normal(size=(batch, widths[0])).astype(narrow_models.input_type(kind))}
        own, peer = fastest(
            [bound_call(library, inputs, {"batch": batch}), functools.partial(session.run, None, inputs)]
        )
        cells += [f"{own / 1e3:.2f}", f"{peer / own:.2f}"]
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--kinds", nargs="+", default=narrow_models.KINDS, choices=narrow_models.KINDS)
    options = parser.parse_args()
    print("| Weights | Model, MB | Object, MB | 1 row, ms | Ratio | 64 rows, ms | Ratio |\n|---|" + "--:|" * 6)
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as folder:
            compare(kind, [options.width] * 5, Path(folder))


if __name__ == "__main__":
    main()
