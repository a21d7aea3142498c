"""Perceptrons whose weights are stored in fewer than 32 bits."""

import itertools
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper
from onnx_models import graph, node, port, save

KINDS = ["float16", "bfloat16", "int8", "uint8 blocks", "int4 blocks", "uint4 blocks, float16", "MatMulNBits"]


def nibbles(name: str, element_type: int, values: np.ndarray) -> TensorProto:
    flat = np.pad(values.ravel().astype(np.uint8) & 15, (0, values.size % 2))
    return helper.make_tensor(name, element_type, values.shape, (flat[::2] | flat[1::2] << 4).tobytes(), raw=True)


def product(kind: str, x: str, y: str, shape: tuple[int, int], block: int) -> tuple[list, dict, list]:
    """The nodes, arrays and other tensors for y = x @ weights."""
    random = np.random.default_rng([*shape, *y.encode()])
    rows, columns = shape
    w, s, z, wide = (f"{y}_{part}" for part in ("w", "s", "z", "wide"))
    normal = random.standard_normal(shape, np.float32) / np.float32(rows**0.5)
    multiply = node("MatMul", f"{x},{wide}", y)
    if kind == "float16":
        return [node("MatMul", f"{x},{w}", y)], {w: normal.astype(np.float16)}, []
    if kind == "bfloat16":
        bits = (normal.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        tensor = helper.make_tensor(w, TensorProto.BFLOAT16, shape, bits, raw=True)
        return [node("Cast", w, wide, to=TensorProto.FLOAT), multiply], {}, [tensor]

    steps = 256 if "8" in kind else 16
    blocks = (columns,) if kind == "int8" else (-(-rows // block), columns)
    scales = (random.uniform(2, 4, blocks) / steps / rows**0.5).astype(np.float16 if "float16" in kind else np.float32)
    codes = random.integers(steps, size=shape, dtype=np.uint8)
    zeros = random.integers(steps // 2 - 2, steps // 2 + 2, blocks, np.uint8)
    if kind == "int8":
        return [node("DequantizeLinear", f"{w},{s}", wide, axis=1), multiply], {w: codes.view(np.int8), s: scales}, []
    if kind == "MatMulNBits":
        padded = np.pad(codes, [(0, -rows % block), (0, 0)]).T.reshape(columns, -1, block)
        pairs = np.pad(zeros.T, [(0, 0), (0, len(zeros) % 2)])
        arrays = {
            w: padded[..., ::2] | padded[..., 1::2] << 4,
            s: scales.T.copy(),
            z: pairs[:, ::2] | pairs[:, 1::2] << 4,
        }
        sizes = {"K": rows, "N": columns, "bits": 4, "block_size": block}
        return [node(kind, f"{x},{w},{s},{z}", y, domain="com.microsoft", **sizes)], arrays, []
    operands = f"{w},{s}" if kind == "int4 blocks" else f"{w},{s},{z}"
    nodes = [node("DequantizeLinear", operands, wide, axis=0, block_size=block), multiply]
    if kind == "uint8 blocks":
        return nodes, {w: codes, s: scales, z: zeros}, []
    if kind == "int4 blocks":
        # Quantisers give each block the sign that puts its largest weight at -8.
        return nodes, {s: scales * random.choice(np.float32([-1, 1]), blocks)}, [nibbles(w, TensorProto.INT4, codes)]
    return nodes, {s: scales}, [nibbles(w, TensorProto.UINT4, codes), nibbles(z, TensorProto.UINT4, zeros)]


def input_type(kind: str) -> type:
    return np.float16 if kind.endswith("float16") and kind != "bfloat16" else np.float32


def perceptron(folder: Path, kind: str, widths: list[int], block: int = 32) -> Path:
    nodes, arrays, tensors, x = [], {}, [], "x"
    for layer, shape in enumerate(itertools.pairwise(widths)):
        more_nodes, more_arrays, more_tensors = product(kind, x, f"sum{layer}", shape, block)
        x = "y" if layer == len(widths) - 2 else f"hidden{layer}"
        nodes += [*more_nodes, node("Identity" if x == "y" else "Tanh", f"sum{layer}", x)]
        arrays |= more_arrays
        tensors += more_tensors
    main = graph(nodes, [port("x", ["batch", widths[0]], input_type(kind))], **arrays)
    main.initializer.extend(tensors)
    return save(folder, main)
