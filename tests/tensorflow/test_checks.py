"""Status 1 where TensorFlow raises an error, and only there."""

import numpy as np
import pytest
import tensorflow as tf
from harness import Library, assert_matches, ingot, save_arrays
from saving import results_of, save, traced, with_open_axes

ROWS = 150


def asserted(x):
    with tf.control_dependencies([tf.debugging.assert_positive(x, message="energies are positive")]):
        return x * 2


def asserted_for_nothing(x):
    tf.debugging.Assert(tf.reduce_all(x > 0), [x])
    return x * 2


def ahead_of_a_layer(x):
    return tf.debugging.check_numerics(tf.math.log(x), "log") @ np.float32(np.arange(60).reshape(3, 20) / 7)


def in_a_loop(x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y + 12 // (x + i)), (0, x))[1]


# A function, its type, a value that it cannot take, and whether the check keeps the rows apart.
CASES = {
    "assert": (asserted, np.float32, -1, True),
    "assert_that_nothing_reads": (asserted_for_nothing, np.float32, np.nan, True),
    "nan": (ahead_of_a_layer, np.float32, -1, True),
    "infinity": (lambda x: tf.debugging.check_numerics(x, "x"), np.float64, np.inf, True),
    "floor_div": (lambda x: 100 // x, np.int32, 0, True),
    "floor_mod": (lambda x: 100 % x, np.int64, 0, True),
    "truncate_div": (lambda x: tf.truncatediv(x + 9, x), np.uint8, 0, True),
    "truncate_mod": (lambda x: tf.truncatemod(x + 9, x), np.int32, 0, True),
    "power": (lambda x: 2**x, np.int32, -1, True),
    "gather": (lambda x: tf.gather(tf.range(5.0), x), np.int32, 5, True),
    "unused_quotient": (lambda x: tf.where(x == 0, 0, 100 // x), np.int32, 0, True),
    "loop": (in_a_loop, np.int32, -2, False),
    "bincount": (lambda x: tf.raw_ops.Bincount(arr=x, size=5, weights=tf.zeros([0])), np.int32, -1, False),
    "random_range": (
        lambda x: tf.random.stateless_uniform([4], [1, 2], 0, tf.reduce_min(x), tf.int32),
        np.int32,
        0,
        False,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_bad_element_names_its_node_and_row(name, tmp_path):
    compute, dtype, bad, has_rows = CASES[name]
    good = {"x": np.random.default_rng(0).integers(1, 5, (ROWS, 3)).astype(dtype)}
    function = with_open_axes(compute, good)
    library = Library(save(tmp_path, serving_default=function), tmp_path, "--cpu=native")
    assert not has_rows or not library.messages, "a check must not cost the batch its chunks"
    for row in (0, 70, ROWS - 1):
        assert_matches(library(good)["y"], results_of(function, good)["y"])
        x = good["x"].copy()
        x[row:, row % 3] = bad
        with pytest.raises((tf.errors.InvalidArgumentError, tf.errors.InternalError)):
            results_of(function, {"x": x})
        library({"x": x}, status=1)
        assert library.failure[0].startswith("node '")
        assert library.failure[1] in ((row,) if has_rows else (row, -1))


def test_run_reports_the_first_check_with_any_number_of_threads(tmp_path):
    def two_checks(x):
        return tf.gather(tf.range(4), tf.raw_ops.FloorDiv(x=8, y=x, name="ratio"), name="lookup")

    x = np.full(5000, 4, np.int32)
    x[[300, 4000, 4500]] = 1, 0, 0
    model = save(tmp_path, serving_default=with_open_axes(two_checks, {"x": x}))
    for threads in (1, 3):
        flags = [
            "--inputs",
            save_arrays(tmp_path / "in.npz", {"x": x}),
            "-o",
            tmp_path / "out.npz",
            "--threads",
            threads,
        ]
        said = ingot("run", model, *flags, status=1).stderr
        assert "ratio': an integer is divided by zero, in row 4000" in said
        assert not (tmp_path / "out.npz").exists()


def test_a_check_that_cannot_fail_leaves_no_code(tmp_path):
    def plain(x):
        return x // 3 + x**2

    def checked(x):
        tf.debugging.assert_equal(tf.shape(x)[1], 3)
        tf.debugging.assert_non_negative(tf.shape(x)[0])
        return plain(x)

    for compute in (plain, checked):
        model = save(tmp_path, serving_default=with_open_axes(compute, {"x": np.zeros((1, 3), np.int32)}))
        assert "check" not in ingot("compile", model, "-o", tmp_path, "--cpu=native", "--dump-ir=plan").stdout


def test_an_assertion_on_sizes(tmp_path):
    def at_most_four(x):
        tf.debugging.assert_less_equal(tf.shape(x)[0], 4)
        return x + 1

    function = with_open_axes(at_most_four, {"x": np.zeros(1, np.float32)})
    library = Library(save(tmp_path, serving_default=function), tmp_path, "--cpu=native")
    for size in (0, 4, 5, 200):
        library({"x": np.zeros(size, np.float32)}, status=int(size > 4))


def test_a_scatter_that_divides_by_zero(tmp_path):
    counts = tf.Variable([8, 8])
    divide = traced(lambda x: {"y": counts.scatter_div(tf.IndexedSlices(x, [1])) + 0}, x=tf.TensorSpec([1], tf.int32))
    library = Library(save(tmp_path, [counts], serving_default=divide), tmp_path, "--cpu=native")
    assert library({"x": np.int32([2])})["y"].tolist() == [8, 4]
    library({"x": np.int32([0])}, status=1)


BRANCHES = {
    "first": lambda x: tf.cond(tf.size(x) > 0, lambda: x[0], lambda: -1),
    "nested": lambda x: tf.cond(
        tf.size(x) > 0, lambda: tf.cond(tf.size(x) > 5, lambda: x[5], lambda: x[-1]), lambda: -1
    ),
    "by_data": lambda x: tf.cond(tf.reduce_sum(x) > 2, lambda: x[2], lambda: -1),
    "division": lambda x: tf.cond(tf.size(x) > 0, lambda: tf.reduce_sum(x) // tf.size(x), lambda: 0),
    "argmax": lambda x: tf.cond(tf.size(x) > 0, lambda: tf.argmax(x, output_type=tf.int32), lambda: -1),
    "top_k": lambda x: tf.cond(tf.size(x) >= 2, lambda: tf.math.top_k(x, 2).values, lambda: tf.zeros(2, tf.int32)),
    "loop": lambda x: tf.while_loop(lambda i, _: i < tf.size(x), lambda i, s: (i + 1, s + x[0] * x[i]), (0, 0))[1],
    "case": lambda x: tf.switch_case(tf.minimum(tf.size(x), 2), [lambda: -1, lambda: x[0], lambda: x[1]]),
}


@pytest.mark.parametrize("name", BRANCHES)
def test_a_path_that_is_not_taken_asks_nothing_of_the_sizes(name, tmp_path):
    function = with_open_axes(BRANCHES[name], {"x": np.zeros(1, np.int32)})
    library = Library(save(tmp_path, serving_default=function), tmp_path, "--cpu=native")
    for size in (0, 1, 2, 3, 6):
        inputs = {"x": np.arange(size, dtype=np.int32)}
        assert_matches(library(inputs)["y"], results_of(function, inputs)["y"])


def test_a_path_that_is_taken_checks_them(tmp_path):
    function = with_open_axes(BRANCHES["by_data"], {"x": np.zeros(1, np.int32)})
    with pytest.raises(tf.errors.InvalidArgumentError):
        results_of(function, {"x": np.int32([7])})
    Library(save(tmp_path, serving_default=function), tmp_path, "--cpu=native")({"x": np.int32([7])}, status=1)
