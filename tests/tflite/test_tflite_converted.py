"""Models as TensorFlow's own converter writes them."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from flat_model import Reference, assert_all_match, litert
from harness import Library
from tensorflow.lite.python import interpreter
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

layers = keras.layers


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def convert(network, shape, folder, kind="float"):
    function = tf.function(network).get_concrete_function(tf.TensorSpec(shape, name="x"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [convert_variables_to_constants_v2(function, lower_control_flow=False)]
    )
    if kind != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int8":
        converter.representative_dataset = lambda: ([normal(1, *shape[1:], seed=seed)] for seed in range(8))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite"


def check(path, shapes, runtime=litert):
    library = Library(path, path.parent, "--cpu", "native")
    assert "not independent" not in library.messages
    for shape in shapes:
        library.reset()
        arrays = {"x": normal(*shape)}
        assert_all_match(library(arrays), Reference(path, runtime)(arrays))


def image_network():
    x = image = keras.Input((12, 12, 3))
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(16, 3, 2, "same")(x)))
    y = layers.DepthwiseConv2D(3, padding="same", activation="swish")(x)
    x = x + y * layers.Dense(16, "sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    x = layers.Concatenate()([layers.UpSampling2D()(layers.MaxPool2D()(x)), layers.Conv2D(8, 3, padding="same")(x)])
    x = layers.AveragePooling2D()(layers.ZeroPadding2D()(x))
    return keras.Model(image, layers.Dense(10, "softmax")(layers.Flatten()(x)))


@pytest.mark.parametrize("kind", ["float", "float16", "dynamic", "int8"])
def test_image_network(tmp_path, kind):
    if kind == "int8" and not tf.__version__.startswith("2.19."):
        pytest.skip("needs the FULLY_CONNECTED of TensorFlow 2.19")
    keras.utils.set_random_seed(0)
    path = convert(image_network(), (None, 12, 12, 3), tmp_path, kind)
    check(path, [(1, 12, 12, 3), (5, 12, 12, 3)], interpreter if kind == "int8" else litert)


def test_attention_over_an_open_length(tmp_path):
    keras.utils.set_random_seed(0)
    x = tokens = keras.Input((None, 8))
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    network = keras.Model(tokens, layers.Conv1D(4, 3, padding="causal", activation="gelu")(x))
    check(convert(network, (None, None, 8), tmp_path), [(1, 1, 8), (3, 7, 8)])


def test_recurrent_layers_that_become_loops(tmp_path):
    keras.utils.set_random_seed(0)
    network = keras.Sequential([layers.GRU(6, return_sequences=True), layers.Bidirectional(layers.SimpleRNN(3))])
    # More steps than are ever unrolled.
    check(convert(network, (2, 1100, 4), tmp_path), [(2, 1100, 4)])


def test_spectrogram(tmp_path):
    check(convert(lambda x: tf.abs(tf.signal.stft(x, 32, 16)), (1, 128), tmp_path), [(1, 128)])


def test_signature_with_a_variable(tmp_path):
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([2], name="step")])
    def add(step):
        return {"total": tf.cond(step[0] > 0, lambda: module.total.assign_add(step), lambda: module.total * 2)}

    tf.saved_model.save(module, tmp_path / "saved", {"add": add})
    path = tmp_path / "model.tflite"
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert())
    library, reference = Library(path, tmp_path, "--cpu", "native"), Reference(path).interpreter.get_signature_runner()
    for step in np.float32([[1, 5], [-1, 7], [2, 0]]):
        assert_all_match(library({"step": step}), reference(step=step))
