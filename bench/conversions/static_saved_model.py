"""A SavedModel or GraphDef as a SavedModel with one static signature."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from cases import Model


def tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def convert(model: Model, folder: Path) -> None:
    module = tf.Module()
    if model.format == "saved_model":
        module.loaded = tf.saved_model.load(str(model.path), tags=["serve"])

        def compute(arrays: dict[str, Any]) -> list[Any]:
            results = module.loaded.signatures[model.signature](**arrays)
            return [results[port.name] for port in model.outputs]
    else:
        graph = tf.compat.v1.GraphDef.FromString(model.path.read_bytes())

        def compute(arrays: dict[str, Any]) -> list[Any]:
            return list(tf.graph_util.import_graph_def(graph, arrays, [tensor_name(p.name) for p in model.outputs]))

    def serve(*arrays: Any) -> dict[str, Any]:
        results = compute({port.name: array for port, array in zip(model.inputs, arrays, strict=True)})
        return {f"o{i}": result for i, result in enumerate(results)}

    specs = [tf.TensorSpec(port.shape, port.dtype, f"i{i}") for i, port in enumerate(model.inputs)]
    tf.saved_model.save(module, str(folder / "model"), tf.function(serve).get_concrete_function(*specs))
