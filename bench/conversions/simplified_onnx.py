"""An ONNX model with its constants folded and none of them shared, without which SOFIE refuses many."""

from pathlib import Path

import onnx
import onnxruntime


def convert(model: Path, folder: Path) -> None:
    output = folder / "model.onnx"
    options = onnxruntime.SessionOptions()
    # This level keeps to standard operators.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(output)
    onnxruntime.InferenceSession(model, options)

    proto = onnx.load(output)
    constants = {tensor.name: tensor for tensor in proto.graph.initializer}
    used = set()
    for node in proto.graph.node:
        for position, name in enumerate(node.input):
            if name in constants and name in used:
                copy = proto.graph.initializer.add()
                copy.CopyFrom(constants[name])
                node.input[position] = copy.name = f"{name}_copy{len(proto.graph.initializer)}"
            used.add(name)
    onnx.save(proto, output)
