import itertools

import numpy as np
import tensorflow as tf
from differential import BFLOAT16, FLOATS, INTEGERS, group

SPECIAL = [0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 1e-4, -1e-9, 30, -30, 80, 1e10, -1e10, np.inf, -np.inf, np.nan]
BROADCASTS = [((2, 3), (2, 3)), ((4, 1, 3), (5, 1)), ((), (19,)), ((0, 3), (3,))]
SIGNED = (np.int8, np.int16, np.int32, np.int64)


def awkward(g, dtype):
    return np.concatenate([np.array(SPECIAL, dtype), g.values(20, dtype=dtype), g.values(9, dtype=dtype) / 3])


def all_pairs(values):
    return values[:, None].copy(), values


def extremes(g, dtype):
    info = np.iinfo(dtype)
    return np.concatenate([np.array([info.min + 1, info.max], dtype), g.values(9, dtype=dtype, low=-100, high=100)])


@group
def unary_floats(g):
    g.pointwise = True
    ops = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv IsFinite IsInf IsNan
        LeakyRelu Lgamma Log Log1p Neg Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus
        Softsign Sqrt Square Tan Tanh"""
    for op in ops.split():
        for dtype in FLOATS:
            x = awkward(g, dtype)
            # After 2.19, TensorFlow's erf of an infinite float64 is NaN.
            is_wrong_there = op == "Erf" and x.dtype == np.float64 and not tf.__version__.startswith("2.19.")
            g.op(op, x[~np.isinf(x)] if is_wrong_there else x)
        g.op(op, g.values(2, 3, dtype=np.float32 if op == "Rint" else np.float16))
        g.op(op, g.values(0, 2))
    for op in ["Exp", "Relu", "Sigmoid", "Tanh"]:
        g.op(op, g.values(7, dtype=BFLOAT16))
        g.op(op, g.values())
    for alpha in [-0.5, 0.0, 3.0]:
        g.op("LeakyRelu", g.values(9), alpha=alpha)


@group
def binary_floats(g):
    g.pointwise = True
    ops = """Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum
        Mod Mul MulNoNan NotEqual Pow RealDiv SquaredDifference Sub TruncateDiv TruncateMod Xdivy Xlog1py Xlogy"""
    for op in ops.split():
        for dtype in FLOATS:
            g.op(op, *all_pairs(np.array([0, 1, -1, 0.375, -2.5, 7, np.inf, -np.inf, np.nan], dtype)))
        for left, right in BROADCASTS[1:]:
            g.op(op, g.values(*left), g.values(*right))
    for op, dtype in itertools.product(["AddV2", "Less", "Maximum", "Mul", "RealDiv"], [np.float16, BFLOAT16]):
        g.op(op, g.values(3, 5, dtype=dtype), g.values(5, dtype=dtype))
    for exponent in [1.0, 2.0, 3.0, 4.0, -1.0, 0.5, -0.5, 0.0, 2.5]:
        g.op("Pow", np.array([0, 2, -3, 0.1, np.inf, -np.inf, np.nan], np.float32), exponent)
    for op in ["Equal", "NotEqual"]:
        g.op(op, g.values(2), g.values(3), incompatible_shape_error=False)
        g.op(op, g.values(2, 1), g.values(3), incompatible_shape_error=False)
    near = g.values(20)
    g.op("ApproximateEqual", near, near + g.values(20) * 1e-5)
    g.op("ApproximateEqual", near, near + g.values(20), tolerance=1.5)
    for count in [1, 2, 5]:
        g.op("AddN", [g.values(2, 3) for _ in range(count)])
    g.op("ClipByValue", awkward(g, np.float32), g.values(high=0), g.values(low=0))
    g.op("ClipByValue", g.values(4, 5), g.values(4, 5), g.values(4, 5))
    g.op("ClipByValue", g.values(9, dtype=np.int32), -1, 1)
    g.op("Cross", g.values(2, 4, 3), g.values(2, 4, 3))
    g.op("Cross", g.values(3, dtype=np.int32), g.values(3, dtype=np.int32))


@group
def integers(g):
    for dtype in INTEGERS:
        values = extremes(g, dtype)
        for op in ["AddV2", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal", "Less", "Maximum", "Mul", "Sub"]:
            g.op(op, *all_pairs(values))
        for op in ["Div", "FloorDiv", "FloorMod", "TruncateDiv"]:
            g.op(op, values[:, None].copy(), values[values != 0])
        for op in ["LeftShift", "RightShift"]:
            g.op(op, values[:, None].copy(), np.array([0, 1, 7, 15, 31, 63, 100], dtype))
        g.op("Invert", values)
        g.op("PopulationCount", values)
    for dtype in SIGNED:
        for op in ["Abs", "Neg", "Relu", "Relu6", "Sign", "Square"]:
            g.op(op, extremes(g, dtype))
    for dtype in (np.int32, np.int64):
        values = extremes(g, dtype)
        for op in ["Greater", "GreaterEqual", "LessEqual", "Minimum", "Mod", "NotEqual", "TruncateMod"]:
            g.op(op, values[:, None].copy(), values[values != 0])
        g.op("Pow", g.values(7, 1, dtype=dtype), np.arange(6, dtype=dtype))


@group
def booleans(g):
    for left, right in BROADCASTS:
        for op in ["Equal", "LogicalAnd", "LogicalOr", "NotEqual"]:
            g.op(op, g.values(*left, dtype=bool), g.values(*right, dtype=bool))
        g.op("LogicalNot", g.values(*left, dtype=bool))
        g.op("SelectV2", g.values(*left, dtype=bool), g.values(*right), g.values(*left))
    for shape, dtype in itertools.product([(), (4,), (4, 4)], [np.float16, np.int64, bool, np.complex64]):
        g.op("Select", g.values(*shape, dtype=bool), g.values(4, 4, dtype=dtype), g.values(4, 4, dtype=dtype))
    for value in [np.array(0.0), np.array(2), np.array(False), np.zeros(2), np.ones((0, 2))]:
        g.op("ToBool", value)


@group
def conversions(g):
    g.pointwise = True
    types = [bool, np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64, np.float16, BFLOAT16, *FLOATS]
    for source, target in itertools.permutations(types, 2):
        unsigned = np.dtype(target).kind == "u" and np.dtype(source).kind != "i"
        g.op("Cast", g.values(9, dtype=source, low=0 if unsigned else -100, high=100), DstT=tf.as_dtype(target))
    for source, target in [(np.float32, tf.int32), (np.float64, tf.int64), (np.float32, tf.bool)]:
        g.op("Cast", np.array(SPECIAL, source), DstT=target)
    for source, target, bits in [(np.float32, tf.bfloat16, tf.int16), (np.float32, tf.float16, tf.int16),
                                 (np.float64, tf.float32, tf.int32)]:  # fmt: skip
        for truncate in [False, True]:
            g.op("Bitcast", g.raw("Cast", g.values(40, dtype=source), DstT=target, Truncate=truncate), type=bits)
    g.op("Cast", g.values(3), DstT=tf.complex64)
    g.op("Cast", g.values(3, dtype=np.complex64), DstT=tf.complex128)
    g.op("Cast", g.values(3, dtype=np.complex64), DstT=tf.float32)
    g.op("Bitcast", g.values(2, 3), type=tf.int32)
    g.op("Bitcast", g.values(2, 3), type=tf.uint8)
    g.op("Bitcast", g.values(dtype=np.float64), type=tf.int16)
    g.op("Bitcast", g.values(5, 4, dtype=np.int8, low=-128, high=127), type=tf.int32)
    g.op("Bitcast", g.values(5, 2, dtype=np.int32), type=tf.uint64)


@group
def quantization(g):
    for bits, narrow in [(8, False), (4, True), (16, False)]:
        common = {"num_bits": bits, "narrow_range": narrow}
        for low, high in [(-1.3, 2.1), (0.2, 2.0), (-2.5, -0.4)]:
            g.op("FakeQuantWithMinMaxArgs", g.values(30), min=low, max=high, **common)
            g.op("FakeQuantWithMinMaxVars", g.values(5, 6), *map(np.array, np.float32([low, high])), **common)
        g.op("FakeQuantWithMinMaxVarsPerChannel", g.values(2, 5, 4), g.values(4, high=0), g.values(4, low=0), **common)
    g.op("FakeQuantWithMinMaxArgs", g.values(30, low=-8, high=8))
    g.op("FakeQuantWithMinMaxVars", g.values(5), 0.0, 0.0)
    for signed, given, axis in itertools.product([True, False], [True, False], [-1, 1]):
        shape = () if axis == -1 else (4,)
        operands = g.values(3, 4, 5, low=-3 if signed else 0), g.values(*shape, high=-1), g.values(*shape, low=1)
        common = {"signed_input": signed, "range_given": given, "axis": axis}
        if axis == -1 or not given:
            g.op("QuantizeAndDequantizeV2", *operands, num_bits=5, round_mode="HALF_UP", **common)
            g.op("QuantizeAndDequantizeV4", *operands, **common)
        g.op("QuantizeAndDequantizeV3", *operands, 6, narrow_range=True, **common)
    for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]:
        for stored, quantized in [(np.int8, tf.qint8), (np.uint8, tf.quint8), (np.int16, tf.qint16)]:
            codes = g.raw("Bitcast", g.values(3, 4, dtype=stored, low=-128, high=127), type=quantized)
            g.op("Dequantize", codes, g.values(high=-1), g.values(low=1), mode=mode, narrow_range=stored is np.int8)
        if mode != "MIN_FIRST":
            g.op("Dequantize", codes, g.values(4, high=-1), g.values(4, low=1), mode=mode, axis=1)
