"""An ONNX model with the case's sizes in its inputs and outputs."""

from pathlib import Path
from typing import Any

import onnx

from cases import Model


def rename(graph: Any, names: dict[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                rename(attribute.g, names)


def convert(model: Model, folder: Path) -> None:
    proto = onnx.load(model.path)
    names = {}
    for prefix, ports, values in (("i", model.inputs, proto.graph.input), ("o", model.outputs, proto.graph.output)):
        by_name = {value.name: value for value in values}
        for position, port in enumerate(ports):
            value = by_name[port.name]
            names[port.name] = value.name = f"{prefix}{position}"
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(value.type.tensor_type.elem_type, port.shape))
    rename(proto.graph, names)
    del proto.graph.value_info[:]
    onnx.save(proto, folder / "model.onnx")
