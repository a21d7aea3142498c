"""A seeded random op gives TensorFlow's own numbers."""

import numpy as np
import pytest
import tensorflow as tf
from harness import Library, assert_matches
from saving import results_of, save, traced

X = {"x": np.float32([[0, 1, 2], [2, 0, 0]])}
DRAWS = {
    "uniform": lambda x, seed: x + tf.random.uniform(tf.shape(x), seed=seed),
    "doubles": lambda x, seed: tf.random.uniform([tf.size(x) + 1], dtype=tf.float64, seed=seed),
    "integers": lambda x, seed: tf.random.uniform(tf.shape(x), 3, 1000, tf.int64, seed=seed),
    "normal": lambda x, seed: x + tf.random.normal(tf.shape(x), seed=seed),
    "categorical": lambda x, seed: tf.random.categorical(x, 9, seed=seed),
}


@pytest.mark.parametrize("name", DRAWS)
def test_call_after_call(name, tmp_path):
    def draw(x):
        return {key: DRAWS[name](x, seed) for key, seed in (("a", 7), ("b", 7), ("c", 8))}

    model = save(tmp_path, serving_default=traced(draw, x=tf.TensorSpec([None, 3])))
    loaded = tf.saved_model.load(model)
    library = Library(model, tmp_path, "--cpu=native")
    for _ in range(3):
        found, wanted = library(X), results_of(loaded.signatures["serving_default"], X)
        for key, array in wanted.items():
            assert_matches(found[key], array, 1e-5, key)

    library.reset()
    first = library(X)
    library.reset(seed=1)
    other = library(X)
    assert not np.array_equal(other["a"], first["a"])
    np.testing.assert_array_equal(other["a"], other["b"])
