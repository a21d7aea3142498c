"""Writes small GraphDefs as text, for tests that need a model but not TensorFlow."""

import numpy as np

TYPES = {"float32": "DT_FLOAT", "float64": "DT_DOUBLE", "int32": "DT_INT32", "int64": "DT_INT64", "bool": "DT_BOOL"}


def _quoted(data):
    return '"' + "".join(chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in data) + '"'


def _shape(shape):
    return "{" + " ".join(f"dim {{ size: {-1 if size is None else size} }}" for size in shape) + "}"


class TextGraph:
    def __init__(self):
        self.nodes = []

    def node(self, op, *inputs, name=None, **attributes):
        name = name or f"{op}_{len(self.nodes)}"
        fields = [f"name: {_quoted(name.encode())}", f'op: "{op}"']
        fields += [f"input: {_quoted(source.encode())}" for source in inputs]
        fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
        self.nodes.append("node { " + " ".join(fields) + " }\n")
        return name

    def input(self, name, shape, dtype="float32"):
        return self.node("Placeholder", name=name, dtype=f"type: {TYPES[dtype]}", shape=f"shape {_shape(shape)}")

    def constant(self, value, dtype="float32"):
        array = np.asarray(value, dtype)
        tensor = f"dtype: {TYPES[dtype]} tensor_shape {_shape(array.shape)} tensor_content: {_quoted(array.tobytes())}"
        return self.node("Const", dtype=f"type: {TYPES[dtype]}", value=f"tensor {{ {tensor} }}")

    def save(self, path):
        path.write_text("".join(self.nodes) + "versions { producer: 1000 }\n")
        return path


def dense_model(path, seed=0, width=20):
    """Saves y = tanh(x . w + b) and returns a function that computes it."""
    random = np.random.default_rng(seed)
    weights, bias = random.normal(size=(5, width)).astype(np.float32), random.normal(size=width).astype(np.float32)
    graph = TextGraph()
    product = graph.node("MatMul", graph.input("x", [None, 5]), graph.constant(weights))
    graph.node("Tanh", graph.node("BiasAdd", product, graph.constant(bias)), name="y")
    graph.save(path)
    return lambda x: np.tanh(x @ weights + bias)
