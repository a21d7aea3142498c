import itertools

import numpy as np
import tensorflow as tf
from differential import BFLOAT16, FLOATS, group

NOT_FINITE = np.array([[1, np.nan, 3], [np.inf, 2, -np.inf], [-np.inf] * 3, [np.nan, 2, 2]], np.float32)


@group
def reductions(g):
    for op in ["All", "Any", "Max", "Mean", "Min", "Prod", "Sum"]:
        usual = bool if op in ("All", "Any") else np.float32
        for axes, keep in [(0, False), ([-1], True), ([0, 2], False), ([0, 1, 2], True), ([], False)]:
            g.op(op, g.values(3, 4, 5, dtype=usual), tf.constant(axes, tf.int32), keep_dims=keep)
        g.op(op, g.values(2, 0, dtype=usual), 1)
        g.op(op, g.values(0, 2, dtype=usual), 1)
        if usual is not bool:
            g.op(op, NOT_FINITE, 1)
            for dtype in [np.float64, np.float16, np.int32, np.uint8]:
                g.op(op, g.values(3, 4, dtype=dtype), -2)
    g.op("Mean", g.values(3, 40, dtype=np.int8, low=-128, high=127), 1)
    g.op("Sum", g.values(3, 1000), 1)
    g.op("L2Loss", g.values(3, 5))
    for op in ["ArgMax", "ArgMin"]:
        for axis, dtype in [(0, np.float32), (-1, np.int32), (1, np.float16), (2, bool), (1, np.float64)]:
            g.op(op, g.values(3, 4, 19, dtype=dtype), axis)
        g.op(op, NOT_FINITE, 1, output_type=tf.int32)
        g.op(op, g.values(0, 3), 1)
    for op in ["Cumprod", "Cumsum", "CumulativeLogsumexp"]:
        for axis, exclusive, reverse in [(0, False, False), (-1, True, False), (1, False, True), (1, True, True)]:
            g.op(op, g.values(3, 7, 2), axis, exclusive=exclusive, reverse=reverse)
        g.op(op, g.values(0, 2), 0, exclusive=True)
    g.op("Cumsum", g.values(2, 9, dtype=np.int64), 1)
    g.op("CumulativeLogsumexp", np.array([-np.inf, -np.inf, -500, 0, 500], np.float32), 0)


@group
def products(g):
    for left, right in itertools.product([False, True], repeat=2):
        a, b = (5, 3) if left else (3, 5), (7, 5) if right else (5, 7)
        g.op("MatMul", g.values(*a), g.values(*b), transpose_a=left, transpose_b=right)
        g.op("MatMul", g.values(*a), tf.constant(g.values(*b)), transpose_a=left, transpose_b=right)
        g.op("BatchMatMul", g.values(2, *a), g.values(2, *b), adj_x=left, adj_y=right)
        g.op("BatchMatMulV2", g.values(2, 1, *a), g.values(4, *b), adj_x=left, adj_y=right)
        g.op("BatchMatMulV2", *(g.values(2, *s, dtype=np.complex64) for s in (a, b)), adj_x=left, adj_y=right)
    for dtype in [np.float64, np.float16, BFLOAT16, np.int32, np.int64, np.complex64]:
        g.op("MatMul", g.values(4, 6, dtype=dtype), g.values(6, 1, dtype=dtype))
    g.op("MatMul", g.values(3, 0), g.values(0, 2))
    g.op("BatchMatMulV2", g.values(0, 3, 2), g.values(2, 4))
    g.op("BatchMatMulV3", g.values(2, 3, 4), g.values(4, 5), Tout=tf.float32)
    bytes_ = [g.values(2, 9, 9, dtype=np.int8, low=-128, high=127) for _ in range(2)]
    g.op("BatchMatMulV3", *bytes_, Tout=tf.int32, adj_y=True)
    for equation, *shapes in [
        ("ij,jk->ki", (3, 4), (4, 5)),
        ("bqhd,bkhd->bhqk", (2, 3, 4, 5), (2, 6, 4, 5)),
        ("...ij,...jk->...ik", (2, 1, 3, 4), (5, 4, 2)),
        ("a...,a...->...", (2, 3), (2, 4, 1)),
        ("i,j->ij", (3,), (4,)),
        ("ab,cd->a", (2, 3), (4, 5)),
        ("iij,j->i", (3, 3, 4), (4,)),
        ("ijk->kj", (2, 3, 4)),
        ("iji->", (3, 2, 3)),
    ]:
        g.op("Einsum", [g.values(*shape) for shape in shapes], equation=equation)
    g.op("Einsum", [g.values(2, 3, dtype=np.complex64), g.values(3, dtype=np.complex64)], equation="ij,j->i")


def both_layouts(g, op, operands, images, **attributes):
    """Checks an op with channels last, and then first against the same result. `images` are the operands to move."""
    operands = g.feed(operands)
    last = g.raw(op, *operands, **attributes)
    label = f"{op} {[getattr(x, 'shape', x) for x in operands]} {attributes}"
    g.check(last, label)
    rank = last.shape.rank
    order = [0, rank - 1, *range(1, rank - 1)]
    for i in images:
        x = operands[i]
        operands[i] = [x[axis] for axis in order] if isinstance(x, list) else tf.transpose(x, order)
    for name in {"strides", "dilations", "ksize"} & attributes.keys():
        attributes[name] = [attributes[name][axis] for axis in order]
    if pads := attributes.get("explicit_paddings"):
        attributes["explicit_paddings"] = [pads[2 * axis + side] for axis in order for side in (0, 1)]
    first = g.raw(op, *operands, data_format="NCDHW" if rank == 5 else "NCHW", **attributes)
    g.check(first, label + " with channels first", tf.transpose(last, order))


EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
PADDINGS = [{"padding": "SAME"}, {"padding": "VALID"}, EXPLICIT]


@group
def convolutions(g):
    for padding in PADDINGS:
        for strides, dilations in [((1, 1), (1, 1)), ((2, 3), (1, 1)), ((1, 1), (2, 3))]:
            steps = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1]}
            both_layouts(
                g, "Conv2D", [g.values(2, 9, 8, 5), tf.constant(g.values(3, 2, 5, 7))], [0], **steps, **padding
            )
        operands = [g.values(2, 7, 8, 5), g.values(3, 2, 5, 2 if padding is EXPLICIT else 1)]
        both_layouts(g, "DepthwiseConv2dNative", operands, [0], strides=[1, 2, 2, 1], **padding)
    plain = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    both_layouts(g, "Conv2D", [g.values(2, 5, 7, 6), g.values(3, 3, 2, 9)], [0], **plain)
    g.op("Conv2D", g.values(0, 4, 4, 2), g.values(3, 3, 2, 5), **plain)
    g.op("Conv2D", g.values(2, 2, 2, 3), g.values(5, 5, 3, 1), **plain)
    for dtype in [np.float64, np.int32]:
        g.op("Conv2D", g.values(1, 4, 5, 2, dtype=dtype), g.values(2, 2, 2, 3, dtype=dtype), **plain)
    x, weights = g.feed([g.values(2, 9, 8, 3), g.values(2, 3, 3, 2)])
    dilated = g.raw("DepthwiseConv2dNative", x, weights, dilations=[1, 2, 2, 1], **plain)
    g.check(dilated, "dilated depthwise", tf.nn.depthwise_conv2d(x, weights, **plain, dilations=[2, 2]))
    g.check(tf.nn.atrous_conv2d(g.feed(g.values(2, 9, 8, 3)), weights, 2, "SAME"), "dilation through the batch")
    for padding in ["SAME", "VALID"]:
        steps = {"strides": [1, 2, 1, 2, 1], "padding": padding}
        both_layouts(g, "Conv3D", [g.values(2, 5, 4, 6, 3), g.values(2, 3, 2, 3, 4)], [0], **steps)
        g.op("Conv", g.values(2, 3, 5, 6, 4), g.values(2, 3, 4, 5), strides=[1, 2, 1, 1], padding=padding, batch_dims=2)
        g.op("Conv", g.values(2, 5, 4, 6, 3), g.values(2, 3, 2, 3, 4), **steps)


@group
def transposed_convolutions(g):
    def case(op, forward, shape, weights, **attributes):
        result = g.raw(forward, tf.zeros(shape), tf.zeros(weights), **attributes)
        both_layouts(g, op, [shape, tf.constant(g.values(*weights)), g.values(*result.shape)], [0, 2], **attributes)

    for padding, (taps, strides) in itertools.product(
        PADDINGS, [((3, 3), (2, 2)), ((2, 4), (2, 1)), ((1, 2), (3, 4)), ((5, 3), (3, 1))]
    ):
        case("Conv2DBackpropInput", "Conv2D", [2, 8, 9, 3], [*taps, 3, 4], strides=[1, *strides, 1], **padding)
    for strides in [[1, 1, 1, 1], [1, 2, 1, 1]]:
        x, spaced = g.feed(g.values(2, 8 // strides[1], 9, 4)), np.zeros((5, 4, 3, 4), np.float32)
        spaced[::2, ::3] = g.values(3, 2, 3, 4)
        common = {"input_sizes": [2, 8, 9, 3], "out_backprop": x, "strides": strides, "padding": "SAME"}
        dilated = g.raw("Conv2DBackpropInput", filter=spaced[::2, ::3], dilations=[1, 2, 3, 1], **common)
        g.check(dilated, "dilated", g.raw("Conv2DBackpropInput", filter=spaced, **common))
    for padding in ["SAME", "VALID"]:
        steps = {"strides": [1, 2, 1, 2, 1], "padding": padding}
        case("Conv3DBackpropInputV2", "Conv3D", [2, 6, 4, 5, 2], [3, 2, 2, 2, 3], **steps)
    halving = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    g.op("Conv2DBackpropInput", [6, 8], g.values(3, 3, 2, 5), g.values(2, 3, 4, 5), **halving)
    x = g.feed(g.values(2, 3, 4, 5))
    size = g.raw("Shape", x)
    g.op("Conv2DBackpropInput", [size[0], size[1] * 2, size[2] * 2, 6], tf.constant(g.values(3, 4, 6, 5)), x, **halving)


@group
def pooling(g):
    for padding, (size, stride) in itertools.product(["SAME", "VALID"], [((2, 2), (2, 2)), ((3, 4), (2, 1))]):
        window = {"ksize": [1, *size, 1], "strides": [1, *stride, 1], "padding": padding}
        for op in ["AvgPool", "MaxPool"]:
            both_layouts(g, op, [g.values(2, 7, 6, 3)], [0], **window)
            cube = {"ksize": [1, 2, *size, 1], "strides": [1, 1, *stride, 1], "padding": padding}
            both_layouts(g, f"{op}3D", [g.values(2, 3, 7, 6, 2)], [0], **cube)
        g.op("MaxPoolV2", g.values(2, 7, 6, 3, dtype=np.int32), window["ksize"], window["strides"], padding=padding)
        g.op("AvgPool", g.values(0, 7, 6, 3), **window)
        steps = {"strides": window["strides"], "rates": [1, 2, 1, 1], "padding": padding}
        g.op("ExtractImagePatches", g.values(2, 7, 6, 3), ksizes=window["ksize"], **steps)
    both_layouts(g, "MaxPool", [g.values(2, 5, 6, 3)], [0], ksize=[1, 3, 2, 1], strides=[1, 1, 1, 1], **EXPLICIT)
    g.op("MaxPool", g.values(2, 3, 4, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
    for dtype in [np.float32, np.float16]:
        masked = g.values(2, 4, 4, 2, dtype=dtype)
        masked[:, 2:] = -np.inf
        for window in [[1, 2, 2, 1], [1, 1, 1, 2]]:
            g.op("MaxPool", masked, ksize=window, strides=window, padding="VALID")


@group
def normalizations(g):
    for op, dtype in itertools.product(["LogSoftmax", "Softmax"], [*FLOATS, np.float16]):
        g.op(op, g.values(2, 3, 19, dtype=dtype))
    for op in ["LogSoftmax", "Softmax"]:
        g.op(op, np.array([[1000, 999, -np.inf], [-1000, -1001, -1002]], np.float32))
        g.op(op, g.values(0, 4))
    g.op("BiasAddV1", g.values(3, 4), g.values(4))
    g.op("BiasAdd", g.values(2, 3, 4, dtype=np.int32), g.values(4, dtype=np.int32))
    g.op("BiasAdd", g.values(2, 3, 4, 5), g.values(3), data_format="NCHW")
    g.op("LRN", g.values(2, 3, 2, 14))
    g.op("LRN", g.values(2, 3, 2, 7), depth_radius=2, bias=2.0, alpha=0.1, beta=0.75)
    for version, attributes in [
        ("", {"is_training": False}),
        ("V2", {}),
        ("V3", {"is_training": False, "epsilon": 0.1, "data_format": "NCHW"}),
        ("V3", {"exponential_avg_factor": 0.25}),
        ("V3", {"is_training": False, "data_format": "NDHWC"}),
    ]:
        shape = (2, 3, 4, 5, 3) if attributes.get("data_format") == "NDHWC" else (2, 3, 4, 3)
        x = g.values(*shape, dtype=np.float16 if version == "V2" else np.float32)
        vectors = [g.values(3, low=0.1) for _ in range(4)]
        g.check(g.raw(f"FusedBatchNorm{version}", x, *vectors, **attributes)[:3], f"FusedBatchNorm {attributes}")


@group
def resizing(g):
    samplings = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    for op, sampling, size in itertools.product(
        ["ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor"], samplings, [[10, 12], [3, 7], [1, 4]]
    ):
        g.op(op, g.values(2, 5, 4, 3), size, **sampling)
    for op in ["ResizeBilinear", "ResizeNearestNeighbor"]:
        x = g.feed(g.values(2, 5, 4, 3, dtype=np.uint8, high=255))
        g.op(op, x, g.raw("Shape", x)[1:3] * 3, half_pixel_centers=True)
    for size, sampling in itertools.product([[3, 2], [9, 5]], samplings[:2]):
        g.op("ResizeArea", g.values(2, 7, 5, 3), size, **sampling)
    holed = g.values(1, 8, 7, 2)
    holed[0, 2, 0, 0], holed[0, 5, 6, 1] = np.nan, np.inf
    for size, sampling in itertools.product([[4, 3], [1, 10]], samplings[:2]):
        g.op("ResizeArea", holed, size, **sampling)
    g.op("ResizeArea", g.values(2, 1, 5, 3), [4, 3], align_corners=True)
    for kernel in ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]:
        for antialias in [False, True]:
            placement = [4, 9], [0.45, 1.7], [0.3, -0.6]
            g.op("ScaleAndTranslate", g.values(2, 8, 5, 3), *placement, kernel_type=kernel, antialias=antialias)


@group
def complex_numbers(g):
    for dtype, real in [(np.complex64, tf.float32), (np.complex128, tf.float64)]:
        z = g.values(3, 4, dtype=dtype)
        for op in ["Angle", "ComplexAbs", "Imag", "Real"]:
            g.op(op, z, Tout=real)
        g.op("Complex", z.real.copy(), z.imag[0].copy(), Tout=dtype)
        g.op("ConjugateTranspose", z, [1, 0])
        for op in ["Conj", "Exp", "Log", "Neg", "OnesLike", "Reciprocal", "Shape", "Square", "ZerosLike"]:
            g.op(op, z)
        for op in ["AddV2", "Equal", "Mul", "NotEqual", "RealDiv", "Sub"]:
            g.op(op, z, z[1])
        g.op("Mean", z, 0)
    g.op("ConjugateTranspose", g.values(2, 3), [1, 0])
    g.pointwise = True
    g.op("ComplexAbs", np.array([0, 3e30 + 4e30j, 3e-30 + 4e-30j, complex(np.inf, np.nan)], np.complex64))
    g.op("Angle", np.array([0, -1, complex(-1, -0.0), 1j], np.complex64))


@group
def fourier_transforms(g):
    for length in [1, 2, 7, 32, 37, 60, 257, 514, 2048]:
        g.op("FFT", g.values(2, length, dtype=np.complex64))
        g.op("RFFT", g.values(3, length), [length])
    for length in [1, 6, 45, 128]:
        g.op("IFFT", g.values(length, dtype=np.complex128))
        g.op("IRFFT", g.values(2, length // 2 + 1, dtype=np.complex64), [length])
    g.op("RFFT", g.values(2, 12, dtype=np.float64), [9], Tcomplex=tf.complex128)
    g.op("IRFFT", g.values(2, 12, dtype=np.complex128), [8], Treal=tf.float64)
    g.op("FFT", g.values(0, 4, dtype=np.complex64))
    for lengths in [[6, 40], [3, 4, 5]]:
        suffix = f"{len(lengths)}D"
        for op in ["FFT", "IFFT"]:
            g.op(op + suffix, g.values(2, *lengths, dtype=np.complex64))
        g.op("RFFT" + suffix, g.values(2, *lengths), lengths)
        g.op("IRFFT" + suffix, g.values(2, *lengths[:-1], lengths[-1] // 2 + 1, dtype=np.complex64), lengths)
    spectra = tf.signal.stft(g.feed(g.values(2, 200)), 48, 16)
    g.check([tf.abs(spectra), tf.signal.inverse_stft(spectra, 48, 16)], "a short-time transform and back")


@group
def stateless_random(g):
    def seed(dtype=np.int32):
        return g.values(2, dtype=dtype, low=-(2**31), high=2**31)

    def stream():
        return (*g.raw("StatelessRandomGetKeyCounter", seed(np.int64)), g.raw("StatelessRandomGetAlg"))

    for op in ["RandomNormal", "RandomUniform", "TruncatedNormal"]:
        g.op(f"Stateless{op}", [3, 67], seed())
        g.op(f"Stateless{op}", [5], seed(), dtype=tf.float16)
        g.op(f"Stateless{op}V2", [51], *stream(), dtype=tf.float64)
    g.op("StatelessRandomUniform", [9], seed(), dtype=tf.bfloat16)
    g.op("StatelessRandomUniform", [0, 2], seed())
    g.op("StatelessRandomUniformInt", [2, 9], seed(), np.array(-5, np.int32), np.array(2**31 - 1, np.int32))
    g.op("StatelessRandomUniformIntV2", [7], *stream(), np.array(-5), np.array(2**40))
    g.op("StatelessRandomUniformFullInt", [5], seed(), dtype=tf.int32)
    carrying = np.array([2**64 - 2, 7], np.uint64)
    g.op("StatelessRandomUniformFullIntV2", [9], np.array([5], np.uint64), carrying, 1)
    g.op("StatelessRandomGetKeyCounterAlg", seed())
    logits = g.values(3, 6)
    logits[1, 2] = -np.inf
    g.op("StatelessMultinomial", logits, 20, seed())
    g.op("StatelessMultinomial", g.values(1, 50), 9, seed(), output_dtype=tf.int32)
