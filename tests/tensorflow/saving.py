"""Writes SavedModels from Python functions."""

import tensorflow as tf


def save(folder, tracked=(), options=None, **signatures):
    module = tf.Module()
    module.tracked = list(tracked)
    tf.saved_model.save(module, str(folder / "model"), signatures, options)
    return folder / "model"


def traced(function, **inputs):
    return tf.function(function).get_concrete_function(**inputs)


def with_open_axes(function, arrays):
    """Traces a function that gives one tensor, with the leading axis of each array open."""
    specs = {name: tf.TensorSpec([None, *x.shape[1:]][: x.ndim], x.dtype, name) for name, x in arrays.items()}
    return traced(lambda **inputs: {"y": function(**inputs)}, **specs)


def results_of(function, arrays):
    return {name: y.numpy() for name, y in function(**{name: tf.constant(x) for name, x in arrays.items()}).items()}
