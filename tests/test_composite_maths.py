"""The error of the functions that importers build from the primitive ones, against NumPy's long double."""

import os

import numpy as np
import pytest
from harness import host_levels, run
from text_graph import TextGraph

POINTS = int(os.environ.get("INGOT_SWEEP_POINTS", "200000"))
FUNCTIONS = {
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
}


def arguments(dtype):
    random, count, facts = np.random.default_rng(0), POINTS // 5, np.finfo(dtype)
    special = np.array([0, np.inf, np.nan, 1, facts.max, facts.tiny, np.log(facts.max) + 0.6], dtype)
    near_one = 1 + random.normal(size=count) * 10.0 ** random.uniform(-16, -1, count)
    spreads = [random.uniform(-limit, limit, count) for limit in (1, 10, np.log(facts.max) + 2)]
    any_bits = np.frombuffer(random.bytes(count * facts.bits // 8), dtype)
    return np.concatenate([special, -special, any_bits, *(values.astype(dtype) for values in [near_one, *spreads])])


def worst_error(found, exact):
    """In ULP. NaN, infinities and the sign of zero must be as in the exact result."""
    rounded = exact.astype(found.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(found[exact == 0]), np.signbit(exact[exact == 0]))
    spacing = np.spacing(np.nextafter(np.abs(rounded[finite]), 0))
    return float((np.abs(found[finite] - exact[finite]) / spacing).max())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@np.errstate(all="ignore")
def test_error_is_within_four_ulp(tmp_path, dtype):
    graph = TextGraph()
    graph.input("x", [None], dtype)
    for op in FUNCTIONS:
        graph.node(op, "x", name=op)
    model, x = graph.save(tmp_path / "model.pbtxt"), arguments(dtype)
    results = [run(model, {"x": x}, tmp_path, "--cpu", level) for level in host_levels()]
    errors = {}
    for op, function in FUNCTIONS.items():
        exact = function(x.astype(np.longdouble))
        errors[op] = max(worst_error(result[op], exact) for result in results)
    print(dtype, {op: round(error, 2) for op, error in errors.items()})
    assert all(error <= 4 for error in errors.values()), errors


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@np.errstate(all="ignore")
def test_expm1_of_a_bounded_argument(tmp_path, dtype):
    """A shorter form serves where the argument cannot be positive, and must serve nowhere else."""
    graph = TextGraph()
    graph.input("x", [None], dtype)
    bounds = {"zero": ("Minimum", 0), "below": ("Minimum", -1), "above": ("Minimum", 50), "floor": ("Maximum", -1)}
    for name, (op, bound) in bounds.items():
        graph.node("Expm1", graph.node(op, "x", graph.constant(bound, dtype)), name=name)
    model, x = graph.save(tmp_path / "model.pbtxt"), arguments(dtype)
    x = x[x != 0]  # The least of two zeros has either sign.
    for level in host_levels():
        results = run(model, {"x": x}, tmp_path, "--cpu", level)
        for name, (op, bound) in bounds.items():
            exact = np.expm1(getattr(np, op.lower())(x.astype(np.longdouble), bound))
            assert worst_error(results[name], exact) <= 4, (name, level)
