"""Models with run-time axes beside the batch, each with its own runtime as the oracle."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass
class OpenModel:
    path: Path
    make_inputs: Callable  # From the sizes of the axes, by name.
    oracle: Callable
    flags: list = field(default_factory=list)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def particle_net(models):
    import onnxruntime

    path = models / "cms_particlenet_hlt/model.onnx"
    session = onnxruntime.InferenceSession(path)

    def make_inputs(N, n_pf, n_sv):
        inputs = {}
        for kind, features, count in [("pf", 23, n_pf), ("sv", 11, n_sv)]:
            # On a grid, distances are exact, so the nearest neighbours do not depend on rounding.
            inputs[f"{kind}_points"] = np.round(normal(N, 2, count) * 64) / 256
            inputs[f"{kind}_features"] = normal(N, features, count) / 2
            inputs[f"{kind}_mask"] = np.ones((N, 1, count), np.float32)
        return inputs

    return OpenModel(path, make_inputs, lambda inputs: {"output": session.run(None, inputs)[0]})


def _saved(folder, module, function, specs, make_inputs, flags):
    import tensorflow as tf

    traced = tf.function(function).get_concrete_function(*specs)
    tf.saved_model.save(module, str(folder), traced)

    def oracle(inputs):
        return {name: value.numpy() for name, value in traced(**inputs).items()}

    return OpenModel(folder, make_inputs, oracle, flags)


def keras_lstm(folder):
    import tensorflow as tf
    import tf_keras as keras

    keras.utils.set_random_seed(1)
    layers = [keras.Input((None, 12)), keras.layers.LSTM(48, return_sequences=True), keras.layers.Dense(5)]
    network = keras.Sequential(layers)
    module = tf.Module()
    module.weights = list(network.weights)
    specs = [tf.TensorSpec([None, None, 12], name="x")]
    flags = ["--feed=x=batch,steps,12"]
    return _saved(
        folder, module, lambda x: {"y": network(x)}, specs, lambda batch, steps: {"x": normal(batch, steps, 12)}, flags
    )


def message_passing(folder):
    import tensorflow as tf

    module = tf.Module()
    module.weights = [tf.Variable(normal(*shape) / 6) for shape in [(8, 32), (68, 33), (65, 32), (32, 3)]]
    embed, message, update, readout = module.weights

    def network(x, edge_features, senders, receivers):
        h = tf.tanh(x @ embed)
        for _ in range(2):
            messages = tf.nn.relu(
                tf.concat([tf.gather(h, senders), tf.gather(h, receivers), edge_features], 1) @ message
            )
            h = tf.tanh(tf.concat([h, tf.math.unsorted_segment_sum(messages, receivers, tf.shape(h)[0])], 1) @ update)
        return {"per_node": h @ readout, "total": tf.reduce_sum(h, 0)}

    def make_inputs(nodes, edges):
        senders, receivers = np.random.default_rng(edges).integers(max(nodes, 1), size=(2, edges), dtype=np.int32)
        return {"x": normal(nodes, 8), "edge_features": normal(edges, 4), "senders": senders, "receivers": receivers}

    specs = [tf.TensorSpec([None, 8], name="x"), tf.TensorSpec([None, 4], name="edge_features")]
    specs += [tf.TensorSpec([None], tf.int32, name) for name in ("senders", "receivers")]
    flags = ["--feed=x=nodes,8", "--feed=edge_features=edges,4", "--feed=senders=edges", "--feed=receivers=edges"]
    return _saved(folder, module, network, specs, make_inputs, flags)
