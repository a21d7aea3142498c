"""The short cuts of quantised layers, at their edges and on every CPU level."""

import numpy as np
import pytest
from flat_model import NONE, RELU, RELU6, SAME, VALID, Model, Reference, assert_all_match
from harness import Library, host_levels
from layer_cases import INTEGER, layer

STEP = {"strideH": 1, "strideW": 1}


def check(model, folder, calls=None):
    path = model.save(folder)
    reference = Reference(path)
    for level in host_levels():
        library = Library(path, folder / level, "--cpu", level)
        for arrays in calls or [model.main.arrays]:
            assert_all_match(library(arrays), reference(arrays))


@pytest.mark.parametrize(
    "factors",
    [
        # Exact halves in both roundings, and every short shift.
        [0.25, 0.375, 0.4999, 0.125, 0.1875, 1 / 16, 3 / 64, 0.3, 0.11, 0.007],
        [0.26, 0.3, 0.375, 0.49] * 2,
        # Beside the longest shifts there is no room for the zero point.
        [0.02, 2**-22, 1.5 * 2**-24, 2**-25, 2**-30, 1.3 * 2**-31, 2**-32, 1e-12],
        # One factor that does not shift right.
        [0.02, 0.3, 0.5, 0.125],
    ],
    ids=["ties", "one shift", "tiny", "large"],
)
def test_every_sum_rounds_as_the_reference(factors, tmp_path):
    model = Model()
    g = model.main
    steps = np.arange(-4096, 4096)
    x = g.feed(np.int8([steps % 64, steps // 64]).T.reshape(1, 64, 128, 2), (1, 0))
    weights = g.const(np.tile(np.int8([1, 64]), (len(factors), 1, 1, 1)), (factors, 0))
    # Where the factor is tiny, the bias puts the sums around a half.
    edges = [(-1) ** i * min(0.5 / factor, 2**31 - 5000) for i, factor in enumerate(factors)]
    for bias, zero, act in ((0, 5, NONE), (edges, -7, NONE), (edges, -128, NONE), (0, 127, NONE), (edges, 3, RELU)):
        biases = g.const(np.broadcast_to(bias, len(factors)).astype(np.int32))
        g.case("CONV_2D", x, weights, biases, q=(1, zero), act=act, **STEP)
    check(model, tmp_path)


def test_pairs_of_products_around_the_limit_of_int16(tmp_path):
    """Each pair of inputs has large weights in one channel, and each image one pair of large activations."""
    pairs = [(64, 64), (64, 65), (-64, -64), (-65, -64), (127, -127), (127, 127), (1, 127), (-127, -127)]
    weights = np.ones((35, len(pairs), 2), np.int8)
    for i, pair in enumerate(pairs):
        weights[i * 5 % 35, i] = pair
    highs = [(255, 255), (255, 127), (127, 255), (127, 127), (130, 130)]
    images = np.zeros((len(pairs), len(highs), 13, len(pairs), 2), np.int32)
    for i, j in np.ndindex(images.shape[:2]):
        images[i, j, (i + 3 * j) % 13, i] = highs[j]
    model = Model()
    g = model.main
    x = g.feed((images - 128).astype(np.int8).reshape(-1, 1, 13, 16), (1, -128), open_axes=(0,))
    # The windows of this scale show every sum near a limit to the last unit.
    for centre in (32767, -32768):
        biases = g.const(np.full(35, -centre, np.int32))
        g.case("CONV_2D", x, g.const(weights.reshape(35, 1, 1, 16), (1, 0)), biases, q=(1, 0), **STEP)
    check(model, tmp_path, [g.arrays, *({x.name: image[None]} for image in g.arrays[x.name])])


@pytest.mark.parametrize("kind", INTEGER[::2], ids=lambda kind: kind[0])
def test_channels_that_do_not_come_in_fours(kind, tmp_path):
    model = Model()
    g = model.main
    for channels, outputs, taps, padding, stride, dilation in (
        (1, 20, 4, SAME, 2, 1),
        (1, 8, 1, VALID, 1, 1),
        (3, 16, 3, VALID, 1, 1),
        (3, 7, 3, SAME, 1, 1),
        (2, 9, 3, SAME, 3, 2),
        (6, 33, 5, SAME, 2, 1),
    ):
        fields = {"padding": padding, "strideH": 2, "strideW": stride, "dilationWFactor": dilation}
        shape = (3, 5, 11, channels)
        layer(
            g, "CONV_2D", kind, shape, (outputs, 2, taps, channels), open_axes=(0, 2) if stride == 2 else (), **fields
        )
    narrow = {name: array[:1, :, :6] if array.shape[3] == 6 else array for name, array in g.arrays.items()}
    first = next(iter(g.arrays))
    check(model, tmp_path, [g.arrays, narrow | {first: g.arrays[first][:1, :, :6]}])


def test_the_largest_depthwise_sums(tmp_path):
    """Float32 holds the sums of 64 taps in its low bits, and not those of 65."""
    model = Model()
    g = model.main
    for taps in ((8, 8), (5, 13)):
        image = np.full((1, taps[0], taps[1] + 2, 2), 255, np.uint8)
        image[0, 0, 0] = 254
        for value, zero in ((255, 0), (0, 255)):
            weights = g.const(np.full((1, *taps, 2), value, np.uint8), (1, zero))
            biases = g.const(np.int32([-3, 40]) - (value - zero) * 255 * int(np.prod(taps)), (1, 0))
            fields = {"padding": VALID, "depthMultiplier": 1, **STEP}
            g.case("DEPTHWISE_CONV_2D", g.feed(image, (1, 0)), weights, biases, q=(3, 128), **fields)
    check(model, tmp_path)


def test_layers_hand_on_their_bytes(tmp_path):
    model = Model()
    g = model.main

    def weigh(name, x, shape, axis, **fields):
        weights = g.const(g.values("int8", *shape) | 1, (g.rng.uniform(0.001, 0.003, shape[axis]), 0, axis))
        return g.op(name, x, weights, g.const(g.values("int32", shape[axis]) * 20), **STEP, **fields)

    x = weigh("CONV_2D", g.random("int8", 3, 6, 7, 3, open_axes=(0,)), (24, 3, 3, 3), 0, q=(0.02, -128), act=RELU6)
    y = weigh("DEPTHWISE_CONV_2D", x, (1, 3, 3, 24), 3, q=(0.01, -9), depthMultiplier=1)
    y = g.op("ADD", x, weigh("CONV_2D", y, (24, 1, 1, 24), 0, q=(0.01, 14)), q=(0.025, -70))
    g.give(x)
    g.case("MEAN", weigh("CONV_2D", y, (17, 2, 2, 24), 0, q=(0.02, 0), act=RELU), [1, 2], q=(0.01, -100))
    check(model, tmp_path)
