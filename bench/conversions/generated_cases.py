"""A few seeded Keras models as a folder of cases, with TensorFlow's outputs. They need no download."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

ROWS = 16


def dense(x: Any) -> Any:
    for width in (128, 128, 64):
        x = layers.Dense(width, "tanh")(x)
    return layers.Dense(4, "softmax")(x)


def convolution(x: Any) -> Any:
    x = layers.Conv2D(32, 3, strides=2, padding="same", activation="relu")(x)
    for _ in range(2):
        x = layers.SeparableConv2D(64, 3, padding="same", activation="relu")(x)
    return layers.Dense(10)(layers.GlobalAveragePooling2D()(x))


def recurrent(x: Any) -> Any:
    return layers.Dense(4)(layers.LSTM(48)(x))


def attention(x: Any) -> Any:
    x = layers.Dense(32)(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, "relu")(x)))
    return layers.Dense(4)(layers.GlobalAveragePooling1D()(x))


def write_case(network: Callable[[Any], Any], row_shape: tuple[int, ...], folder: Path) -> None:
    keras.utils.set_random_seed(0)
    source = keras.Input(row_shape)
    module = tf.Module()
    module.network = keras.Model(source, network(source))
    serve = tf.function(lambda x: {"y": module.network(x)}, input_signature=[tf.TensorSpec(source.shape, name="x")])
    tf.saved_model.save(module, str(folder / "model"), serve)

    x = np.random.default_rng(0).standard_normal((ROWS, *row_shape), np.float32)
    y = serve(x)["y"].numpy()
    np.savez(folder / "inputs.npz", x=x)
    np.savez(folder / "expected.npz", y=y)
    about = {
        "model": "model",
        "format": "saved_model",
        "signature": "serving_default",
        "batched": True,
        "inputs": [{"name": "x", "dtype": "float32", "shape": [None, *row_shape]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": [None, *y.shape[1:]]}],
    }
    (folder / "case.json").write_text(json.dumps(about, indent=1))


def convert(folder: Path) -> None:
    for network, row_shape in {dense: (32,), convolution: (24, 24, 3), recurrent: (20, 8), attention: (24, 12)}.items():
        write_case(network, row_shape, folder / network.__name__)
