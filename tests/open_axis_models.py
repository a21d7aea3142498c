"""Models with run-time axes beside the batch, each with its own runtime as the oracle."""

import hashlib
import itertools
import os
import shutil
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from harness import ROOT

MINILM_URL = (
    os.environ.get("HF_ENDPOINT", "https://huggingface.co") + "/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
)
MINILM_SHA256 = "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"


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


def minilm():
    """A published BERT, whose position table bounds its number of tokens. It is downloaded once."""
    import onnxruntime

    path = ROOT / "build/downloads/all-MiniLM-L6-v2.onnx"

    def has_the_hash():
        return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == MINILM_SHA256

    if not has_the_hash():
        path.parent.mkdir(parents=True, exist_ok=True)
        with urllib.request.urlopen(MINILM_URL, timeout=300) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
        assert has_the_hash(), f"{MINILM_URL} has changed"
    session = onnxruntime.InferenceSession(path)

    def make_inputs(batch, tokens):
        """Each row after the first ends in more padding."""
        random = np.random.default_rng(tokens)
        return {
            "input_ids": random.integers(30522, size=(batch, tokens)),
            "attention_mask": (np.arange(tokens) < tokens // np.arange(1, batch + 1)[:, None]).astype(np.int64),
            "token_type_ids": random.integers(2, size=(batch, tokens)),
        }

    return OpenModel(path, make_inputs, lambda inputs: {"last_hidden_state": session.run(None, inputs)[0]})


def resnet18(path):
    """He et al.'s layers as PyTorch exports them, with the normalisation folded away and random weights."""
    import onnx
    import onnxruntime
    from onnx import helper, numpy_helper

    nodes, weights = [], []
    random = np.random.default_rng(18)

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"{op}{len(nodes)}"], f"{op}{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def trained(*shape):
        values = random.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:] or 100) ** 0.5)
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def convolve(x, before, after, side, stride):
        parameters = trained(after, before, side, side), trained(after)
        return add("Conv", x, *parameters, strides=[stride] * 2, pads=[side // 2] * 4)

    x = add("MaxPool", add("Relu", convolve("x", 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    for before, after in itertools.pairwise(widths):
        stride = after // before
        branch = convolve(add("Relu", convolve(x, before, after, 3, stride)), after, after, 3, 1)
        x = add("Relu", add("Add", branch, x if stride == 1 else convolve(x, before, after, 1, stride)))
    y = add("Gemm", add("Flatten", add("GlobalAveragePool", x)), trained(1000, 512), trained(1000), transB=1)
    image = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 3, "height", "width"])
    graph = helper.make_graph(nodes, "resnet18", [image], [helper.make_empty_tensor_value_info(y)], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)

    def oracle(inputs):
        return {y: onnxruntime.InferenceSession(path).run(None, inputs)[0]}

    return OpenModel(path, lambda batch, height, width: {"x": normal(batch, 3, height, width)}, oracle)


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
