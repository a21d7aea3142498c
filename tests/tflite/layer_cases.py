"""Each function adds its cases to one model."""

import numpy as np
from flat_model import NONE, RELU, RELU1, RELU6, SAME, VALID

# How a layer's numbers are stored: the activations' type, the weights', and whether each channel has a scale.
REAL = ("float32", "float32", False)
HALF = ("float32", "float16", False)
INTEGER = [("int8", "int8", True), ("int8", "int8", False), ("uint8", "uint8", False)]
HYBRID = [("float32", "int8", True), ("float32", "int8", False)]


def layer(g, name, kind, shape, weights_shape, axis=0, bias=True, output_shape=None, open_axes=(), **fields):
    dtype, weights_dtype, per_channel = kind
    x = g.random(dtype, *shape, open_axes=open_axes)
    channels = weights_shape[axis]
    scales = g.rng.uniform(0.004, 0.012, channels if per_channel else 1).astype(np.float32)
    q = {"int8": (scales, 0, axis % len(weights_shape)), "uint8": (scales, 119)}.get(weights_dtype)
    weights = g.values(weights_dtype, *weights_shape)
    # The format keeps int8 weights within [-127, 127].
    weights = g.const(np.maximum(weights, -127) if weights_dtype == "int8" else weights, q)
    if kind == HALF:
        weights = g.op("DEQUANTIZE", weights, to="float32")
    biases = (
        g.const(g.values("int32", channels) * 90, (scales * x.q[0], 0)) if x.q else g.const(g.values(dtype, channels))
    )
    inputs = [output_shape, weights, x] if output_shape else [x, weights]
    spread = 0.015 * (np.prod(weights_shape) / channels) ** 0.5
    return g.case(name, *inputs, *([biases] if bias else []), to=dtype, q=g.affine(dtype, spread), **fields)


def dense(g, kind, **fields):
    layer(g, "FULLY_CONNECTED", kind, (9, 37), (50, 37), act=RELU, **fields)
    layer(g, "FULLY_CONNECTED", kind, (3, 4, 8), (5, 8), bias=False, keepNumDims=True, **fields)
    layer(g, "FULLY_CONNECTED", kind, (3, 4, 8), (19, 8), act=RELU6, **fields)
    layer(g, "FULLY_CONNECTED", kind, (6, 2, 3), (7, 6), act=RELU1, **fields)


def convolutions(g, kind):
    def window(padding, strides, dilations=(1, 1)):
        names = ("strideH", "strideW", "dilationHFactor", "dilationWFactor")
        return dict(zip(names, (*strides, *dilations), strict=True), padding=padding)

    layer(g, "CONV_2D", kind, (2, 7, 8, 3), (10, 3, 3, 3), **window(SAME, (2, 2)), act=RELU)
    layer(g, "CONV_2D", kind, (2, 9, 6, 8), (5, 2, 3, 8), **window(VALID, (2, 1), (1, 2)))
    layer(g, "CONV_2D", kind, (1, 4, 5, 6), (17, 1, 1, 6), **window(SAME, (1, 1)), act=RELU6)
    if kind != HYBRID[1]:  # LiteRT reads a scale for each channel of these.
        layer(g, "CONV_2D", kind, (2, 5, 5, 6), (4, 2, 2, 3), **window(SAME, (1, 1), (2, 1)))
        layer(g, "DEPTHWISE_CONV_2D", kind, (2, 7, 6, 9), (1, 3, 3, 9), 3, **window(SAME, (2, 1)), depthMultiplier=1)
        fields = window(VALID, (1, 2), (2, 1))
        layer(g, "DEPTHWISE_CONV_2D", kind, (1, 7, 6, 3), (1, 2, 3, 6), 3, **fields, depthMultiplier=2, act=RELU1)


def transposed_convolutions(g, kind):
    for padding, size, strides, act in ((SAME, (7, 9), (2, 3), NONE), (VALID, (10, 4), (2, 1), RELU)):
        fields = {"padding": padding, "strideH": strides[0], "strideW": strides[1], "act": act}
        layer(g, "TRANSPOSE_CONV", kind, (2, 4, 3, 5), (6, 3, 2, 5), bias=act, output_shape=[2, *size, 6], **fields)


def real_layers(g):
    for kind in (REAL, HALF):
        dense(g, kind)
    convolutions(g, REAL)
    transposed_convolutions(g, REAL)
    g.case("FULLY_CONNECTED", g.random("float32", 2, 5), g.random("float32", 3, 5), None)
    g.case("CONV_2D", *(g.random("float32", *s) for s in ((1, 4, 4, 2), (3, 2, 2, 2), (3,))), strideH=1, strideW=1)
    strides = {"strideD": 2, "strideH": 1, "strideW": 2}
    layer(g, "CONV_3D", REAL, (2, 5, 4, 5, 3), (2, 3, 2, 3, 4), 4, padding=SAME, **strides, act=RELU)
    layer(g, "CONV_3D", REAL, (1, 5, 6, 5, 3), (2, 3, 2, 3, 4), 4, padding=VALID, **strides, dilationHFactor=2)
    for padding, size in ((SAME, (5, 2, 4)), (VALID, (7, 4, 4))):
        fields = {"padding": padding, "output_shape": [1, *size, 4], **strides}
        layer(g, "CONV_3D_TRANSPOSE", REAL, (1, 3, 2, 2, 3), (3, 3, 2, 4, 3), 3, **fields)


def integer_convolutions(g):
    for kind in INTEGER:
        convolutions(g, kind)
        transposed_convolutions(g, kind)
    # Factors on either side of one, so that channels shift both ways.
    weights = g.const(g.rng.integers(-2, 3, (6, 1, 1, 2), np.int8), ([0.001, 0.3, 0.5, 0.7, 1, 2.3], 0))
    x = g.feed(g.rng.integers(-30, 30, (1, 20, 20, 2), np.int8), (0.5, 2))
    g.case("CONV_2D", x, weights, g.const(g.values("int32", 6)), strideH=1, strideW=1)


def integer_dense(g):
    for kind in INTEGER:
        dense(g, kind)
    g.case("FULLY_CONNECTED", g.random("int8", 30, 6), g.random("int8", 20, 6), None, q=(0.2, 5))


def hybrid_layers(g):
    for kind in HYBRID:
        dense(g, kind, asymmetricQuantizeInputs=False)
        dense(g, kind, asymmetricQuantizeInputs=True)
        convolutions(g, kind)
    transposed_convolutions(g, HYBRID[0])
    rows = np.float32([[0, 0, 0], [1, -1, 0.3], [2, 3, 5], [-2, -3, -5]])
    for flag in (False, True):
        g.case(
            "FULLY_CONNECTED", rows, g.const(g.values("int8", 4, 3) | 1, (0.1, 0)), None, asymmetricQuantizeInputs=flag
        )


def matrix_products(g):
    for left, right in np.ndindex(2, 2):
        a, b = (6, 4) if left else (4, 6), (5, 6) if right else (6, 5)
        fields = {"adjX": left, "adjY": right}
        g.case("BATCH_MATMUL", g.random("float32", 2, 1, *a), g.random("float32", 3, *b), **fields)
        batch = (3,) if left else ()
        g.case("BATCH_MATMUL", g.random("int8", 3, *a), g.random("int8", *batch, *b), q=(0.2, -9), **fields)
        weights = g.const(g.values("int8", *batch, *b) | 1, (0.02, 0))
        g.case("BATCH_MATMUL", g.random("float32", 3, *a), weights, asymmetricQuantizeInputs=left != right, **fields)


def images(g):
    for dtype in ("float32", "int8", "uint8"):
        x = g.random(dtype, 2, 7, 6, 5)
        for padding, taps, strides, act in ((SAME, (3, 2), (2, 1), NONE), (VALID, (2, 3), (2, 2), RELU1)):
            fields = dict(zip(("filterHeight", "filterWidth", "strideH", "strideW"), taps + strides, strict=True))
            for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", *(() if x.q else ("L2_POOL_2D",))):
                g.case(name, x, padding=padding, act=act, **fields)
        for corners, centres in ((False, False), (True, False), (False, True)):
            for size in ([14, 9], [3, 1]):
                for name in ("RESIZE_NEAREST_NEIGHBOR", *(() if dtype == "uint8" else ("RESIZE_BILINEAR",))):
                    g.case(name, x, size, alignCorners=corners, halfPixelCenters=centres)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        g.case(name, g.random("int16", 2, 7, 6, 5, q=(0.001, 0)), padding=SAME, act=RELU6, **fields)
    g.case("L2_NORMALIZATION", g.random("float32", 1, 2, 3, 9))
    g.case("L2_NORMALIZATION", np.float32([[0, 0], [1e-7, 2e-7]]))


def response_normalization(g):
    for radius, beta in ((2, 0.75), (0, 1), (4, 0.5)):
        g.case(
            "LOCAL_RESPONSE_NORMALIZATION",
            g.random("float32", 1, 2, 3, 9),
            radius=radius,
            bias=1.5,
            alpha=0.3,
            beta=beta,
        )


GROUPS = [real_layers, integer_convolutions, hybrid_layers, matrix_products, images]
