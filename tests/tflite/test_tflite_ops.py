"""Every TFLite op against LiteRT's reference kernels."""

import json

import array_cases
import elementwise_cases
import layer_cases
import numpy as np
import pytest
import stateful_cases
from flat_model import RELU, SAME, Model, Reference, assert_all_match, compare
from harness import Library, ingot

GROUPS = elementwise_cases.GROUPS + array_cases.GROUPS + layer_cases.GROUPS
LOGITS = np.float32([[0, 1, -np.inf, 2, np.finfo(np.float32).min], [5, 5, 5, 4, 3]])
DRAWS = 20000


def built(group):
    model = Model()
    group(model.main)
    return model


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)
def test_ops(group, tmp_path):
    model = built(group)
    compare(model, tmp_path).survive_wild_bits(model.main.arrays)


@pytest.mark.parametrize("group", stateful_cases.GROUPS, ids=lambda group: group.__name__)
def test_ops_over_several_calls(group, tmp_path):
    model = built(group)
    compare(model, tmp_path, [model.main.arrays] * 4)


def test_integer_dense_layers(tmp_path):
    """Later releases rescale this one op in float64. The fixed-point kernel is that of TensorFlow 2.19."""
    from tensorflow import version
    from tensorflow.lite.python import interpreter

    if not version.VERSION.startswith("2.19."):
        pytest.skip("needs TensorFlow 2.19")
    compare(built(layer_cases.integer_dense), tmp_path, runtime=interpreter)


def test_response_normalization(tmp_path):
    """The reference kernel leaves out the last neighbour; the kernel that LiteRT runs by default does not."""
    compare(built(layer_cases.response_normalization), tmp_path, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES")


def test_int8_sum_is_the_uint8_sum_shifted(tmp_path):
    """The reference kernel reads int8 as uint8, so only the latter can be the oracle."""
    model = Model()
    g = model.main
    x = g.random("uint8", 90, 7, q=(0.03, 131))
    g.case("SUM", x, [1], q=(0.13, 120))
    signed = g.op("SUM", g.op("QUANTIZE", x, to="int8", q=(0.03, 3)), [1], q=(0.13, -8))
    g.case("QUANTIZE", signed, to="uint8", q=(0.13, 120))
    path = model.save(tmp_path)
    found = list(Library(path, tmp_path, "--cpu", "native")(g.arrays).values())
    np.testing.assert_array_equal(found[1], next(iter(Reference(path)(g.arrays).values())))


def test_open_batches_and_images(tmp_path):
    model = Model()
    g = model.main
    for kind in (layer_cases.REAL, layer_cases.INTEGER[0], layer_cases.HYBRID[0]):
        fields = {"padding": SAME, "strideH": 2, "strideW": 1, "act": RELU}
        y = layer_cases.layer(g, "CONV_2D", kind, (5, 9, 6, 3), (8, 3, 3, 3), open_axes=(0, 1), **fields)
        y = g.case("AVERAGE_POOL_2D", y, filterHeight=3, filterWidth=2, **fields)
        g.case("MEAN", y, [1, 2])
    calls = [
        {name: array[:batch, :height] for name, array in g.arrays.items()} for batch, height in ((5, 9), (1, 1), (2, 6))
    ]
    assert "not independent" not in compare(model, tmp_path, calls).messages


def test_open_time_axis(tmp_path):
    model = Model()
    g = model.main
    weights, state, _ = stateful_cases.lstm_inputs(g)
    x = g.random("float32", stateful_cases.BATCH, 7, stateful_cases.INPUTS, open_axes=(1,))
    g.case("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *weights, *state, act=stateful_cases.TANH)
    path = model.save(tmp_path)
    library = Library(path, tmp_path, "--cpu", "native")
    for steps in (7, 1, 3):
        library.reset()
        arrays = {x.name: g.arrays[x.name][:, :steps]}
        assert_all_match(library(arrays), Reference(path)(arrays))


def random_ops(g):
    g.case("RANDOM_UNIFORM", [2, DRAWS // 2], to="float32")
    g.case("RANDOM_STANDARD_NORMAL", [DRAWS], to="float32", seed=1, seed2=2)
    for dtype in ("int32", "int64"):
        g.case("MULTINOMIAL", LOGITS, DRAWS, to=dtype)


def distance(a, b):
    """Kolmogorov and Smirnov's statistic for two samples of one size."""
    a, b = np.sort(a, axis=None), np.sort(b, axis=None)
    both = np.concatenate([a, b])
    return np.abs(np.searchsorted(a, both, "right") - np.searchsorted(b, both, "right")).max() / a.size


def test_random_ops_have_the_reference_distributions(tmp_path):
    model = built(random_ops)
    path = model.save(tmp_path)
    library, arrays = Library(path, tmp_path, "--cpu", "native", seed=5), model.main.arrays
    first, second = library(arrays), library(arrays)
    library.reset(5)
    assert_all_match(library(arrays), first)
    for name, wanted in Reference(path)(arrays).items():
        found = first[name]
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        assert not np.array_equal(found, second[name])
        # Two samples of one distribution are this far apart once in 10^7 times.
        for a, b in zip(found, wanted, strict=True) if "MULTINOMIAL" in name else [(found, wanted)]:
            assert distance(a, b) < 0.03, name
        if "MULTINOMIAL" in name:
            assert set(found[0]) == {0, 1, 3}


def test_every_listed_op_is_tested():
    groups = (*GROUPS, *stateful_cases.GROUPS, random_ops, layer_cases.response_normalization)
    tested = {name for group in groups for name in built(group).codes}
    assert set(json.loads(ingot("ops", "--json").stdout)["tflite"]) == tested
