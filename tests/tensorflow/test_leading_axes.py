"""Leading axes without names: one batch, unless the model plainly treats them otherwise."""

import numpy as np
import pytest
import tensorflow as tf
from harness import Library, assert_matches, ingot, run, save_arrays
from saving import results_of, save, with_open_axes

RANDOM = np.random.default_rng(0)
A, B, ONE = (RANDOM.normal(size=(rows, 4)).astype(np.float32) for rows in (5, 9, 1))
SENDERS, RECEIVERS = RANDOM.integers(0, 5, (2, 9), np.int32)


def pass_messages(nodes, senders, receivers, weights):
    return nodes + tf.math.unsorted_segment_sum(tf.gather(nodes, senders) * weights, receivers, tf.shape(nodes)[0])


APART = {
    "graph": (pass_messages, {"nodes": A, "senders": SENDERS, "receivers": RECEIVERS, "weights": B}),
    "lookup": (lambda table, ids: tf.gather(table, ids), {"table": A, "ids": SENDERS}),
    "all_pairs": (lambda a, b: tf.matmul(a, b, transpose_b=True), {"a": A, "b": B}),
    "differences": (lambda a, b: a[:, None] - b[None], {"a": A, "b": B}),
    "end_to_end": (lambda a, b: tf.concat([a, b], 0), {"a": A, "b": B}),
}


@pytest.mark.parametrize("name", APART)
def test_axes_that_are_not_one_batch(name, tmp_path):
    compute, arrays = APART[name]
    function = with_open_axes(compute, arrays)
    library = Library(save(tmp_path, serving_default=function), tmp_path, "--cpu=native")
    assert len(library.manifest["dims"]) == 2
    assert_matches(library(arrays)["y"], results_of(function, arrays)["y"])


@pytest.mark.parametrize("compute", [lambda a, b: a * b, lambda a, b: tf.concat([a, b], 1)])
def test_axes_that_are_one_batch(compute, tmp_path):
    model = save(tmp_path, serving_default=with_open_axes(compute, {"a": A, "b": A}))
    assert Library(model, tmp_path, "--cpu=native").manifest["dims"] == ["batch"]
    flags = ["--inputs", save_arrays(tmp_path / "in.npz", {"a": A, "b": B}), "-o", tmp_path / "out.npz"]
    ingot("run", model, *flags, status=1)


@pytest.mark.parametrize(("compute", "b"), [(lambda a, b: a * b, ONE), (lambda a, b: a - tf.reduce_mean(b, 0), B)])
def test_run_tells_axes_apart_by_its_arrays(compute, b, tmp_path):
    arrays = {"a": A, "b": b}
    function = with_open_axes(compute, arrays)
    found = run(save(tmp_path, serving_default=function), arrays, tmp_path)
    assert_matches(found["y"], results_of(function, arrays)["y"])


def test_axes_that_feed_names_broadcast(tmp_path):
    model = save(tmp_path, serving_default=with_open_axes(lambda a, b: a * b, {"a": A, "b": A}))
    library = Library(model, tmp_path, "--cpu=native", "--feed=a=users,4", "--feed=b=items,4")
    for a, b in ((ONE, B), (A, ONE), (A, A)):
        assert_matches(library({"a": a, "b": b})["y"], a * b)
