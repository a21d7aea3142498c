"""Keras 2 and 3, by way of its ExportArchive, or of torch.onnx if PyTorch is its backend."""

from __future__ import annotations

import collections
import contextlib
import importlib
import io
from typing import Any

import numpy as np

from ingot._arrays import as_array
from ingot._live.export import Arrays, Export, Request, Shape, declared_shape, fed_shape, named_results
from ingot._native import Error


def numbered(names: list[str]) -> list[str]:
    """Keras 3 gives all results of one layer its name. They become `name`, `name_1` and so on, as in Keras 2."""
    counts: collections.Counter[str] = collections.Counter()
    unique: list[str] = []
    for name in names:
        own = name
        while own in unique or (counts[name] and own in names):
            counts[name] += 1
            own = f"{name}_{counts[name]}"
        unique.append(own)
    return unique


class Network:
    """A Keras model as a function of flat, named tensors."""

    def __init__(self, model: Any, request: Request) -> None:
        self.model = model
        self.is_keras_2 = any(base.__module__.startswith("tf_keras.") for base in type(model).__mro__)
        self.keras = keras = importlib.import_module("tf_keras" if self.is_keras_2 else "keras")
        if not isinstance(model, keras.layers.Layer):
            raise Error(f"a {type(model).__name__} is no Keras model")
        self.nest = keras.tree if hasattr(keras, "tree") else importlib.import_module("tensorflow").nest
        self.is_sequential = isinstance(model, keras.Sequential)

        declared, given = getattr(model, "inputs", None), request.example_inputs
        if not declared and given is None:
            raise Error("this Keras model has no Input layer; give example_inputs, as you would call it")
        is_lone = declared and self.is_sequential and len(declared) == 1
        self.structure = given if not declared else declared[0] if is_lone else model.input
        leaves = dict(zip(self.input_names(declared), self.nest.flatten(self.structure)))
        if isinstance(given, dict) and given.keys() == leaves.keys():
            given = [given[name] for name in leaves]
        self.examples: Arrays = {} if given is None else dict(zip(leaves, map(as_array, self.nest.flatten(given))))
        if declared:
            self.shapes = {name: self.shape_of(name, tensor, request) for name, tensor in leaves.items()}
            self.dtypes = {name: tensor.dtype for name, tensor in leaves.items()}
        else:
            self.shapes = request.open_shapes({name: array.shape for name, array in self.examples.items()})
            floats = keras.backend.floatx()
            self.dtypes = {name: floats if x.dtype.kind == "f" else x.dtype for name, x in self.examples.items()}

    def input_names(self, declared: Any) -> list[str]:
        """The keys of a dict, or the names of the Input layers."""
        tensors = self.nest.flatten(self.structure)
        if isinstance(self.structure, dict) and len(self.structure) == len(tensors):
            return sorted(self.structure)
        if declared:
            return [tensor._keras_history[0].name for tensor in declared]
        return ["x"] if len(tensors) == 1 else [f"x_{index}" for index in range(len(tensors))]

    def shape_of(self, name: str, tensor: Any, request: Request) -> Shape:
        sizes = list(tensor.shape)
        # A Sequential without an Input declares the size of the first batch that it met.
        if self.is_sequential and not any(getattr(layer, "stateful", False) for layer in self.model._flatten_layers()):
            sizes[0] = None
        return list(fed_shape(request.options, name) or declared_shape(name, sizes))

    def call(self, *tensors: Any) -> dict[str, Any]:
        result = self.model(self.nest.pack_sequence_as(self.structure, list(tensors)), training=False)
        names = [self.model.layers[-1].name] if self.is_sequential else getattr(self.model, "output_names", None)
        if names and not isinstance(result, dict) and len(names) == len(self.nest.flatten(result)):
            return dict(zip(numbered(names), self.nest.flatten(result)))
        return named_results(result)


def through_tensorflow(network: Network, request: Request) -> Export:
    import tensorflow as tf

    from ingot._live.tf_functions import keeping, spec_for

    model, path = network.model, request.folder / "model"
    specs = [spec_for(name, shape, network.dtypes[name]) for name, shape in network.shapes.items()]

    def original(arrays: Arrays) -> Arrays:
        tensors = [tf.constant(np.asarray(arrays[spec.name], spec.dtype.as_numpy_dtype)) for spec in specs]
        return {name: np.asarray(tensor) for name, tensor in network.call(*tensors).items()}

    if not model.built:
        original(network.examples)
    archive = network.keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", lambda *tensors: network.call(*tensors), input_signature=specs)
    # It prints a summary.
    with contextlib.redirect_stdout(io.StringIO()):
        archive.write_out(str(path))
    return Export(path, original, network.shapes, network.examples, keeping_state=lambda: keeping(model.variables))


def through_pytorch(network: Network, request: Request) -> Export:
    import torch

    from ingot._live.pytorch import export_traced

    class Flat(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = network.model

        def forward(self, tensors: list[Any]) -> dict[str, Any]:
            return network.call(*tensors)

    def example(name: str, shape: Shape) -> Any:
        sizes = [size if isinstance(size, int) else 32 if position else 3 for position, size in enumerate(shape)]
        return torch.tensor(np.asarray(network.examples.get(name, np.zeros(sizes)), network.dtypes[name]))

    tensors = [example(name, shape) for name, shape in network.shapes.items()]
    if not network.model.built:
        network.call(*tensors)
    return export_traced(Flat(), ((tensors,), {}), network.shapes, request)


def export(model: Any, request: Request) -> Export:
    network = Network(model, request)
    backend = network.keras.backend.backend()
    if backend not in ("tensorflow", "torch"):
        raise Error(
            f"Keras's {backend} backend exports nothing that compiles; "
            "save the model, and load it with KERAS_BACKEND=tensorflow or torch"
        )
    return (through_pytorch if backend == "torch" else through_tensorflow)(network, request)
