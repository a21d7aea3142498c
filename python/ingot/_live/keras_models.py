"""Keras 2 and 3, by way of its ExportArchive."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np
import tensorflow as tf

from ingot._live.export import Arrays, Export, Request, declared_shape, named_results
from ingot._live.tf_functions import keeping, spec_for
from ingot._native import Error


def input_names(model: Any, structure: Any) -> list[str]:
    """The keys of a dict, or the names of the Input layers."""
    tensors = tf.nest.flatten(structure)
    if isinstance(structure, dict) and len(structure) == len(tensors):
        return sorted(structure)
    if getattr(model, "inputs", None):
        return [tensor.name.partition(":")[0] for tensor in model.inputs]
    return ["x"] if len(tensors) == 1 else [f"x_{index}" for index in range(len(tensors))]


def export(model: Any, request: Request) -> Export:
    is_keras_2 = any(base.__module__.startswith("tf_keras.") for base in type(model).__mro__)
    keras = importlib.import_module("tf_keras" if is_keras_2 else "keras")
    if not isinstance(model, keras.layers.Layer):
        raise Error(f"a {type(model).__name__} is no Keras model")
    if keras.backend.backend() == "torch":
        raise Error(
            "Keras cannot export from its torch backend; save the model, and load it with KERAS_BACKEND=tensorflow"
        )

    declared = getattr(model, "inputs", None)
    if not declared and request.example_inputs is None:
        raise Error("this Keras model has no Input layer; give example_inputs, as you would call it")
    if not declared:
        structure = request.example_inputs
    else:
        structure = declared[0] if isinstance(model, keras.Sequential) and len(declared) == 1 else model.input
    names = input_names(model, structure)
    examples: Arrays = {}
    if request.example_inputs is not None:
        examples = dict(zip(names, map(np.asarray, tf.nest.flatten(request.example_inputs))))
    if declared:
        leaves = dict(zip(names, tf.nest.flatten(structure)))
        shapes = {name: declared_shape(name, list(tensor.shape)) for name, tensor in leaves.items()}
        specs = [spec_for(name, shapes[name], tensor.dtype) for name, tensor in leaves.items()]
    else:
        shapes = request.open_shapes({name: array.shape for name, array in examples.items()})
        dtypes = [keras.backend.floatx() if array.dtype.kind == "f" else array.dtype for array in examples.values()]
        specs = [spec_for(name, shapes[name], dtype) for name, dtype in zip(names, dtypes)]

    def call(*tensors: Any) -> dict[str, Any]:
        result = model(tf.nest.pack_sequence_as(structure, list(tensors)), training=False)
        outputs = (
            [model.layers[-1].name] if isinstance(model, keras.Sequential) else getattr(model, "output_names", None)
        )
        return (
            dict(zip(outputs, tf.nest.flatten(result)))
            if outputs and not isinstance(result, dict) and len(outputs) == len(tf.nest.flatten(result))
            else named_results(result)
        )

    def original(arrays: Arrays) -> Arrays:
        convert = tf.constant if keras.backend.backend() == "tensorflow" else np.asarray
        tensors = [convert(np.asarray(arrays[spec.name], spec.dtype.as_numpy_dtype)) for spec in specs]
        return {name: np.asarray(tensor) for name, tensor in call(*tensors).items()}

    if not model.built:
        original(examples)
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", call, input_signature=specs)
    archive.write_out(str(request.folder / "model"), **({} if is_keras_2 else {"verbose": False}))
    return Export(request.folder / "model", original, shapes, examples, keeping_state=lambda: keeping(model.variables))
