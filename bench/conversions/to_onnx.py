"""A static SavedModel or TFLite model as ONNX, by tf2onnx."""

import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import tf2onnx.convert
import tf2onnx.handler
import tf2onnx.utils


def constant_one(graph: Any) -> Any:
    return graph.make_const(tf2onnx.utils.make_name("one"), np.float32(1)).output[0]


# tf2onnx lacks these two ops, which would keep ELU-like and GELU activations from the peers that read ONNX.
class Log1p:
    @classmethod
    def version_7(cls, graph: Any, node: Any, **_: Any) -> None:
        node.type = "Log"
        graph.replace_inputs(node, graph.make_node("Add", [node.input[0], constant_one(graph)]).output)


class Erfc:
    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        node.type = "Sub"
        graph.replace_inputs(node, [constant_one(graph), graph.make_node("Erf", [node.input[0]]).output[0]])


for handler in (Log1p, Erfc):
    tf2onnx.handler.tf_op(handler.__name__)(handler)


def convert(model: Path, folder: Path) -> None:
    output = folder / "model.onnx"
    source = "--saved-model" if model.is_dir() else "--tflite"
    with mock.patch.object(sys, "argv", ["tf2onnx", source, str(model), "--opset=17", f"--output={output}"]):
        tf2onnx.convert.main()
    # An op that tf2onnx does not know is only logged, and left in the model.
    unknown = {node.op_type for node in onnx.load(output).graph.node if not onnx.defs.has(node.op_type, node.domain)}
    if unknown:
        raise ValueError(f"tf2onnx lacks {', '.join(sorted(unknown))}")
