"""Functions with an open length, compiled once from a SavedModel and from its TFLite form, and run at many sizes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness import Library, assert_matches
from saving import results_of, save, traced

TABLE = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)


def length_of(x: tf.Tensor) -> tf.Tensor:
    return tf.shape(x)[1]


def halved_and_doubled(x: tf.Tensor) -> tf.Tensor:
    half = tf.nn.max_pool1d(x, 2, 2, "VALID")
    return tf.reshape(tf.stack([half, half], 2), [tf.shape(x)[0], -1, 4])


def padded_to_threes(x: tf.Tensor) -> tf.Tensor:
    whole = tf.cast(tf.math.ceil(tf.cast(length_of(x), tf.float32) / 3), tf.int32) * 3
    return tf.reshape(tf.pad(x, [[0, 0], [0, whole - length_of(x)], [0, 0]]), [tf.shape(x)[0], -1, 12])


def lower_pairs(x: tf.Tensor) -> tf.Tensor:
    steps = tf.range(length_of(x))
    pairs = tf.where(steps[:, None] > steps)
    return tf.gather(x, pairs[:, 0], axis=1) - tf.gather(x, pairs[:, 1], axis=1)


def rounded_in_a_loop(x: tf.Tensor) -> tf.Tensor:
    shapes = [tf.TensorShape([]), tf.TensorShape([None, None, 4])]
    return tf.while_loop(
        lambda i, _: i < length_of(x), lambda i, y: (i + 1, halved_and_doubled(y) * 0.5), [0, x], shapes
    )[1]


def growing_list(write: Callable[..., tf.TensorArray]) -> Callable[[tf.Tensor], tf.Tensor]:
    def compute(x: tf.Tensor) -> tf.Tensor:
        items = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False).write(0, x[:, 0])
        for t in tf.range(length_of(x)):
            items = write(items, t, tf.tanh(items.read(t) + x[:, t]))
        return items.stack()

    return compute


ANY, EVEN = [1, 2, 3, 10, 20], [2, 10]
# The function, lengths that it takes, and lengths that it rejects.
BOTH = {
    "positions": (lambda x: x + tf.constant(TABLE)[: length_of(x)], ANY, [21]),
    "from_the_first": (lambda x: x - x[:, :1], ANY, []),
    "skip": (lambda x: tf.concat([x, halved_and_doubled(x)], 2), EVEN, [5]),
    "padded": (padded_to_threes, ANY, []),
    "share": (lambda x: x[:, : tf.cast(tf.cast(length_of(x), tf.float32) * 0.7, tf.int32)], ANY, []),
    "pairs": (lower_pairs, ANY[1:], []),
    "cropped_if_long": (lambda x: tf.cond(length_of(x) > 5, lambda: x[:, :4], lambda: -x), ANY, []),
    "squeezed": (lambda x: tf.reshape(tf.cumsum(tf.squeeze(x)), tf.shape(x)), ANY, []),
}
SAVED_ONLY = {
    "masked": (lambda x: tf.boolean_mask(x, tf.range(length_of(x)) % 3 > 0, axis=1), ANY, []),
    "written": (growing_list(lambda items, t, item: items.write(t + 1, item)), ANY, []),
    "appended": (growing_list(lambda items, t, item: items.write(items.size(), item)), ANY, []),
    "rounded": (rounded_in_a_loop, EVEN, []),
}


@pytest.mark.parametrize(
    ("name", "form"), [*((name, "saved_model") for name in BOTH | SAVED_ONLY), *((name, "tflite") for name in BOTH)]
)
def test_any_length(name: str, form: str, tmp_path: Path) -> None:
    compute, taken, rejected = (BOTH | SAVED_ONLY)[name]
    function = traced(lambda x: {"y": compute(x)}, x=tf.TensorSpec([None, None, 4], name="x"))
    model = save(tmp_path, serving_default=function)
    if form == "tflite":
        converted = tf.lite.TFLiteConverter.from_saved_model(str(model)).convert()
        (model := tmp_path / "model.tflite").write_bytes(converted)
    library = Library(model, tmp_path, "--cpu=native")
    for batch in (1, 3):
        for length in taken:
            arrays = {"x": np.random.default_rng(length).normal(size=(batch, length, 4)).astype(np.float32)}
            assert_matches(library(arrays)["y"], results_of(function, arrays)["y"], what=(batch, length))
    for length in rejected:
        arrays = {"x": np.ones((2, length, 4), np.float32)}
        with pytest.raises(tf.errors.InvalidArgumentError):
            results_of(function, arrays)
        library(arrays, status=2)
