"""Each function adds its cases to one model."""

import numpy as np
from flat_model import NONE, RELU, RELU1, RELU6

BYTES = ("int8", "uint8")
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
RECTIFIERS = ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1")


def every_byte(g, dtype, q):
    return g.feed(np.arange(256, dtype=np.uint8).view(dtype).reshape(1, 256), q)


def real_functions(g):
    x = g.feed(np.append(g.values("float32", 30) * 4, np.float32([0, 0.5, 1.5, -2.5])).reshape(2, 17))
    names = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG ROUND SIGN SIN SQUARE TANH ZEROS_LIKE"
    for name in (*names.split(), *RECTIFIERS):
        g.case(name, x)
    positive = g.feed(np.abs(g.values("float32", 19)) + np.float32(0.01))
    for name in ("LOG", "SQRT", "RSQRT"):
        g.case(name, positive)
    for flag in (False, True):
        g.case("GELU", x, approximate=flag)
        g.case("LEAKY_RELU", x, alpha=1.5 if flag else 0.2)
        g.case("SOFTMAX", x, beta=0.3 if flag else 1)
    g.case("PRELU", x, g.random("float32", 17))
    g.case("FAKE_QUANT", x, min=-3.1, max=5.7, numBits=8)
    g.case("FAKE_QUANT", x, min=0.5, max=4, numBits=3)
    for name in ("ABS", "NEG", "SIGN"):
        g.case(name, g.random("int32", 9))
    g.case("LOGICAL_NOT", g.random("bool", 9))


def special_values(g):
    values = np.float32([np.nan, 1, -np.inf, np.inf, -2])
    a, b = g.feed(np.repeat(values, 5)), g.feed(np.tile(values, 5))
    for name in ("MAXIMUM", "MINIMUM"):
        g.case(name, a, b)
    for name in COMPARISONS:
        g.case(name, a, b, to="bool")
    g.case("SIGN", a)
    pairs = g.op("PACK", a, b, valuesCount=2, axis=1)
    for name in ("ARG_MAX", "ARG_MIN"):
        g.case(name, pairs, [1], to="int32", outputType=2)
    for name in ("REDUCE_MAX", "REDUCE_MIN"):
        g.case("GREATER", g.op(name, pairs, [1]), np.float32(0), to="bool")
    for name in ("UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN"):
        g.case(name, np.float32([np.nan, 1, 2, np.nan, np.nan]), np.int32([0, 0, 1, 1, 2]), [3])
    g.case("BUCKETIZE", b, to="int32", boundaries=[-1.0, 1.0, 1.0, 3.0])


def plain_arithmetic(g):
    for dtype in ("float32", "int32", "int64"):
        a = g.random(dtype, 2, 1, 5)
        divisors = g.values(dtype, 3, 5)
        b = g.feed(np.where(divisors == 0, 7, divisors).astype(dtype))
        for name, act in (("ADD", NONE), ("ADD", RELU6), ("SUB", RELU), ("MUL", NONE), ("MUL", RELU1)):
            g.case(name, a, b, act=act)
        for name in ("MAXIMUM", "MINIMUM", "FLOOR_MOD"):
            g.case(name, a, b)
        for name in COMPARISONS:
            g.case(name, g.op("MAXIMUM", a, b), b, to="bool")
        g.case("SELECT_V2", g.random("bool", 3, 1), a, b, to=dtype)
        if dtype != "int64":
            g.case("DIV", a, b, act=NONE)
            g.case("DIV", a, b, act=RELU)
            g.case("FLOOR_DIV", a, b)
            g.case("SQUARED_DIFFERENCE", a, b)
            g.case("ADD_N", b, b, g.random(dtype, 3, 5))
    g.case("POW", np.abs(g.values("float32", 4, 3)), g.random("float32", 3))
    g.case("POW", g.random("int32", 4), np.int32([0, 1, 2, 3]))
    g.case("ATAN2", g.random("float32", 9), g.random("float32", 9))
    for name in ("LOGICAL_AND", "LOGICAL_OR", "EQUAL"):
        g.case(name, g.random("bool", 4, 5), g.random("bool", 5))
    for dtype in ("int8", "uint16", "int32"):
        g.case("BITWISE_XOR", g.values(dtype, 9), g.values(dtype, 9))
        g.case("RIGHT_SHIFT", g.values(dtype, 6), np.array([0, 1, 3, 7, 20, 100], dtype))
    for condition in ((), (3,), (3, 3)):
        g.case(
            "SELECT", g.random("bool", *condition), g.random("float32", 3, 3), g.random("float32", 3, 3), to="float32"
        )


def conversions(g):
    dtypes = ("float32", "int32", "int64", "uint8", "int16", "bool")
    for source in dtypes:
        x = g.feed((np.abs(g.values("float32", 11)) * 2.5).astype(source))
        for target in dtypes:
            g.case("CAST", x, to=target)
    for target in ("int32", "float16", "float64"):
        g.case("CAST", g.values("float32", 11) * 9, to=target)
    for source, shape, target in (("float32", (5,), "int32"), ("int32", (5,), "uint8"), ("int16", (3, 2), "uint32")):
        g.case("BITCAST", g.values(source, *shape), to=target)

    halves = g.feed(np.append(np.arange(-300, 300, dtype=np.float32) / 8, g.values("float32", 200) * 9))
    for dtype in (*BYTES, "int16"):
        g.case("QUANTIZE", halves, to=dtype, q=(0.25, 0 if dtype == "int16" else 11))
        g.case("QUANTIZE", halves, to=dtype, q=g.affine(dtype) or (0.001, 0))
        g.case("DEQUANTIZE", g.random(dtype, 40, q=g.affine(dtype) or (0.001, 0)), to="float32")
    for source in BYTES:
        x = every_byte(g, source, g.affine(source))
        for target in BYTES:
            for scale in (x.q[0], x.q[0] * 2, 0.011, 0.21):
                g.case("QUANTIZE", x, to=target, q=(scale, g.affine(target)[1]))
    g.case("QUANTIZE", g.random("int16", 99, q=(0.001, 0)), to="int8", q=(0.27, 3))
    g.case("QUANTIZE", g.random("int8", 99), to="int16", q=(0.001, 0))
    channels = ([0.01, 0.02, 0.05], [1, -2, 3], 1)
    g.case("QUANTIZE", g.random("float32", 2, 3, 4), to="int8", q=channels)
    g.case("DEQUANTIZE", g.random("int8", 2, 3, 4, q=channels), to="float32")
    g.case("DEQUANTIZE", g.random("float16", 9), to="float32")


def quantized_functions(g):
    for dtype, low in (("int8", -128), ("uint8", 0)):
        for scale in (0.008, 0.07):
            x = every_byte(g, dtype, g.affine(dtype, scale))
            for name in (*RECTIFIERS, "HARD_SWISH", "GELU", *(("ELU", "EXP", "ABS", "LOG") if low else ())):
                g.case(name, x, q=g.affine(dtype, scale))
            g.case("GELU", x, q=g.affine(dtype, scale), approximate=True)
            g.case("LOGISTIC", x, q=(1 / 256, low))
            g.case("TANH", x, q=(1 / 128, low + 128))
            g.case("LEAKY_RELU", x, q=g.affine(dtype, scale), alpha=0.3 if low else -0.4)
            g.case("PRELU", x, g.random(dtype, 256, q=g.affine(dtype, 0.01)), q=g.affine(dtype, scale))
        g.case("RELU", x)
    for scale in (0.002, 0.05):
        x = every_byte(g, "int8", (scale, -128))
        g.case("RSQRT", x, q=(0.003 / scale**0.5, -128))
        g.case("SQRT", x, q=(0.07 * scale**0.5, -120))


def quantized_normalizations(g):
    for dtype, low in (("int8", -128), ("uint8", 0)):
        for scale, beta, size in ((0.004, 1, 7), (0.06, 1, 33), (0.3, 0.7, 12), (0.1, 1, 1000), (40, 1, 3)):
            g.case("SOFTMAX", g.random(dtype, 40, size, q=g.affine(dtype, scale)), q=(1 / 256, low), beta=beta)
        g.case("SOFTMAX", g.random(dtype, 60, 9), to="int16", q=(1 / 65536, -32768), beta=1)
        for size in (1, 5, 300):
            g.case("L2_NORMALIZATION", g.random(dtype, 200, size), q=(1 / 128, low + 128))


def quantized_arithmetic(g):
    for dtype in BYTES:
        for scale, act in ((0.03, NONE), (0.004, RELU), (0.1, RELU6), (0.01, RELU1)):
            a = every_byte(g, dtype, g.affine(dtype))
            b = g.random(dtype, 64, 1, q=g.affine(dtype, scale))
            for name in ("ADD", "SUB", "MUL"):
                g.case(name, a, b, q=g.affine(dtype, 0.05), act=act)
        for name in COMPARISONS:
            g.case(name, a, b, to="bool")
        other = g.random(dtype, 1, 256, q=a.q)
        for name in ("ADD", "MAXIMUM", "MINIMUM"):
            g.case(name, a, other)
        g.case("SELECT_V2", g.random("bool", 1, 256), a, other, to=dtype, q=a.q)
    g.case("SQUARED_DIFFERENCE", g.random("int8", 90, 1), g.random("int8", 90), q=(0.11, -128))


def reductions(g):
    for axes, keep in (([1], False), ([0, -1], True), ([2, 2, 1], False), ([], False)):
        x = g.random("float32", 3, 4, 5)
        for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
            g.case(name, x, axes, keepDims=keep)
        for name in ("REDUCE_ANY", "REDUCE_ALL"):
            g.case(name, g.random("bool", 3, 2, 2), axes, keepDims=keep)
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        g.case(name, g.random("int32", 5, 3), [1])
    for name in ("REDUCE_MAX", "REDUCE_MIN"):
        g.case(name, g.random("float32", 2, 0), [1])
    for dtype in BYTES:
        x = g.random(dtype, 4, 5, 3, 50)
        for axes, keep in (([1, 2], True), ([3], False), ([0], False)):
            g.case("MEAN", x, axes, keepDims=keep, q=g.affine(dtype, 0.012))
            g.case("MEAN", x, axes, keepDims=keep)
        g.case("REDUCE_MAX", x, [1])
        g.case("REDUCE_MIN", x, [0, 2])
    g.case("SUM", g.random("uint8", 90, 7), [1], q=(0.13, 120))
    for dtype in ("float32", "int32", *BYTES):
        x = g.feed(g.rng.integers(0, 5, (3, 9)).astype(dtype))
        g.case("ARG_MAX", x, [-1], to="int64", outputType=4)
        g.case("ARG_MIN", x, [0], to="int32", outputType=2)
        g.case("TOPK_V2", x, 4, to=[dtype, "int32"])
    for exclusive, reverse in np.ndindex(2, 2):
        g.case("CUMSUM", g.random("int32" if reverse else "float32", 3, 6), 1, exclusive=exclusive, reverse=reverse)


def spectra(g):
    for lengths in ([1, 16], [4, 8], [2, 4]):
        terms = g.op("RFFT2D", g.random("float32", 2, 3, 10), lengths, to="complex64")
        for name in ("REAL", "IMAG"):
            g.case(name, terms, to="float32")
        g.case("COMPLEX_ABS", g.op("RESHAPE", terms, [2, -1]), to="float32")


GROUPS = [
    real_functions,
    special_values,
    plain_arithmetic,
    conversions,
    quantized_functions,
    quantized_normalizations,
    quantized_arithmetic,
    reductions,
    spectra,
]
