"""A tf.function, by way of a SavedModel."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from ingot._live.export import Arrays, Export, Request, Shape, declared_shape, named_results
from ingot._native import Error


@contextlib.contextmanager
def keeping(variables: Iterable[Any]) -> Iterator[None]:
    values = [(variable, np.asarray(variable).copy()) for variable in variables if hasattr(variable, "assign")]
    try:
        yield
    finally:
        for variable, value in values:
            variable.assign(value)


def spec_for(name: str, shape: Shape, dtype: Any) -> Any:
    return tf.TensorSpec([None if isinstance(size, str) else size for size in shape], dtype, name=name)


def with_leaves(structure: Any, leaves: Mapping[str, Any]) -> Any:
    """Puts each leaf where `named_results` finds it."""
    flat = tf.nest.flatten(structure)
    for name, place in named_results(tf.nest.pack_sequence_as(structure, list(range(len(flat))))).items():
        flat[place] = leaves.get(name, flat[place])
    return tf.nest.pack_sequence_as(structure, flat)


def export(function: Any, request: Request) -> Export:
    if not hasattr(function, "get_concrete_function") and not hasattr(function, "structured_input_signature"):
        raise Error(f"a {type(function).__name__} is no tf.function; give one of its functions or signatures")
    examples: Arrays = {}
    if hasattr(function, "structured_input_signature"):
        args, kwargs = function.structured_input_signature
    elif function.input_signature is not None:
        args, kwargs = function.get_concrete_function().structured_input_signature
    else:
        given_args, given_kwargs = request.arguments("a tf.function without an input_signature")
        args, kwargs = tf.nest.map_structure(
            lambda leaf: tf.constant(leaf) if hasattr(leaf, "shape") else leaf, (given_args, given_kwargs)
        )
    parameters = list(inspect.signature(getattr(function, "python_function", function)).parameters)
    own_names = [getattr(each, "name", None) if isinstance(each, tf.TensorSpec) else None for each in args]
    own_names = [own if own_names.count(own) == 1 else None for own in own_names]
    names = [own or (parameters[i] if i < len(parameters) else f"input_{i}") for i, own in enumerate(own_names)]
    arguments = dict(zip(names, args)) | kwargs
    leaves = {name: leaf for name, leaf in named_results(arguments).items() if hasattr(leaf, "dtype")}
    if all(isinstance(leaf, tf.TensorSpec) for leaf in leaves.values()):
        shapes = {name: declared_shape(name, spec.shape.as_list()) for name, spec in leaves.items()}
    else:
        examples = {name: np.asarray(tensor) for name, tensor in leaves.items()}
        shapes = request.open_shapes({name: array.shape for name, array in examples.items()})

    def call(**tensors: Any) -> dict[str, Any]:
        filled = with_leaves(arguments, tensors)
        # A tf.function reuses a trace with open sizes for all later calls, the check's and the user's too.
        own = tf.function(function.python_function) if examples else function
        return named_results(own(*(filled[name] for name in names), **{key: filled[key] for key in kwargs}))

    specs = {name: spec_for(name, shape, leaves[name].dtype) for name, shape in shapes.items()}
    signature = tf.function(call, autograph=False).get_concrete_function(**specs)
    holder = tf.Module()
    holder.weights = list(signature.variables)
    # Tables are saved with the object that the function is a method of.
    owner = getattr(inspect.unwrap(getattr(function, "python_function", function)), "__self__", None)
    holder.owner = getattr(owner, "target", owner)
    tf.saved_model.save(holder, str(request.folder / "model"), signature)

    def original(arrays: Arrays) -> Arrays:
        tensors = {name: tf.constant(array, specs[name].dtype) for name, array in arrays.items()}
        return {name: np.asarray(tensor) for name, tensor in call(**tensors).items()}

    return Export(request.folder / "model", original, shapes, examples, keeping_state=lambda: keeping(holder.weights))
