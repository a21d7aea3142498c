"""Exporters choose their own names for an ONNX graph's inputs and outputs. This gives them the user's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import onnx


def apart_from(inputs: Iterable[str], outputs: Iterable[str]) -> list[str]:
    """The names of the outputs. ONNX has one name for one tensor, so none can be an input's."""
    taken, names = set(inputs), []
    for name in outputs:
        while name in taken:
            name += "_out"
        taken.add(name)
        names.append(name)
    return names


def rename(graph: Any, names: Mapping[str, str]) -> None:
    for tensor in [*graph.input, *graph.output, *graph.value_info, *graph.initializer]:
        tensor.name = names.get(tensor.name, tensor.name)
    for node in graph.node:
        for tensors in (node.input, node.output):
            tensors[:] = [names.get(name, name) for name in tensors]
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                rename(inner, names)


def name_ports(graph: Any, inputs: Mapping[str, str], outputs: list[str]) -> None:
    """`inputs` maps the graph's names to new ones, and `outputs` names its first outputs."""
    rename(graph, {name: f"{name}/inner" for name in [*inputs.values(), *outputs]} | dict(inputs))
    # A result may be an input, or another result, and so needs a tensor of its own.
    for port, name in zip(graph.output, outputs):
        graph.node.append(onnx.helper.make_node("Identity", [port.name], [name]))
        port.name = name
