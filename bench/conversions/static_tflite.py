"""A TFLite model with the batch size in every shape, and its inputs and outputs in the case's order."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.lite.tools import flatbuffer_utils

from cases import Model


def convert(model: Model, folder: Path) -> None:
    flatbuffer = flatbuffer_utils.read_model(str(model.path))
    graph = flatbuffer.subgraphs[0]

    def indices(side: str) -> list[int]:
        if model.signature:
            signature = next(s for s in flatbuffer.signatureDefs if s.signatureKey.decode() == model.signature)
            by_name = {entry.name.decode(): entry.tensorIndex for entry in getattr(signature, side)}
        else:
            by_name = {graph.tensors[index].name.decode(): index for index in getattr(graph, side)}
        return [int(by_name[port.name]) for port in getattr(model, side)]

    graph.inputs, graph.outputs = indices("inputs"), indices("outputs")
    flatbuffer.signatureDefs = []

    without_delegates = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(str(model.path), experimental_op_resolver_type=without_delegates)
    for index, port in zip(graph.inputs, model.inputs, strict=True):
        interpreter.resize_tensor_input(index, port.shape)
    interpreter.allocate_tensors()
    shapes: dict[int, Any] = {tensor["index"]: tensor["shape"] for tensor in interpreter.get_tensor_details()}
    for index, tensor in enumerate(graph.tensors):
        tensor.shape, tensor.shapeSignature = shapes.get(index, tensor.shape), None

    for prefix, side in (("i", graph.inputs), ("o", graph.outputs)):
        for position, index in enumerate(side):
            graph.tensors[index].name = f"{prefix}{position}"
    flatbuffer_utils.write_model(flatbuffer, str(folder / "model.tflite"))
