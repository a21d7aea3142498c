"""Writes a folder of small inputs for each fuzz target, from the models that the other tests make."""

import copy
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import oracles
import plain_forest
import test_lightgbm
import test_onnx_ml
import test_xgboost
from harness import ENVIRONMENTS

TESTS = Path(__file__).resolve().parent.parent
sys.path += [str(TESTS / folder) for folder in ("", "onnx", "tensorflow", "tflite")]
LARGEST = 16_000


def graph_defs():
    import cases_arrays  # noqa: F401
    import cases_control  # noqa: F401
    import cases_elementwise  # noqa: F401
    import cases_numeric  # noqa: F401
    import cases_strings  # noqa: F401
    from differential import GROUPS, built
    from text_graph import TextGraph

    def needed(nodes, name, found):
        pending = [name]
        while pending:
            node = nodes[pending.pop().lstrip("^").split(":")[0]]
            if found.setdefault(node.name, None) is None:
                found[node.name] = node
                pending += node.input
        return found.values()

    def add_functions(graph, nodes, library):
        for value in (value for node in nodes for value in node.attr.values()):
            for name in (function.name for function in [value.func, *value.list.func]):
                if function := library.pop(name, None):
                    graph.library.function.append(function)
                    add_functions(graph, function.node_def, library)

    for name in GROUPS:
        wholes = [built(name).graph_def(open_axes) for open_axes in (False, True)]
        nodes = [{node.name: node for node in whole.node} for whole in wholes]
        seen = {}
        for index, output in enumerate(built(name).outputs):
            # A few cases of each op are enough.
            op = output.label.split("(")[0]
            seen[op] = seen.get(op, 0) + 1
            if seen[op] not in (1, 2, 5, 12):
                continue
            whole = wholes[index % 2]
            graph = type(whole)(node=needed(nodes[index % 2], output.tensor.op.name, {}), versions=whole.versions)
            add_functions(graph, graph.node, {function.signature.name: function for function in whole.library.function})
            yield graph.SerializeToString()
    text = TextGraph()
    text.node("MatMul", text.input("x", [None, 2]), text.constant([[1], [2]]))
    yield "".join(text.nodes).encode()


def bundles():
    import tensorflow as tf

    def bundle(folder):
        files = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]
        return b"\n--next file--\n".join((folder / file).read_bytes() for file in files)

    def dense(module, x):
        return tf.nn.relu(x @ module.weights) * tf.cast(module.half, tf.float32)

    def counter(module, x):
        module.count.assign_add(1)
        return tf.cond(module.flag, lambda: x * tf.cast(module.count, tf.float32), lambda: -x)

    def recurrence(module, x):
        bias = tf.math.real(module.complex)
        return tf.scan(lambda total, row: tf.tanh(total + row) + bias, x)

    for compute in (dense, counter, recurrence):
        module = tf.Module()
        values = {
            "weights": tf.ones([3, 2]),
            "count": 0,
            "flag": True,
            "half": np.float16(2),
            "complex": np.complex64(1j),
        }
        for name in set(values) & set(compute.__code__.co_names):
            setattr(module, name, tf.Variable(values[name]))
        function = tf.function(lambda x, compute=compute, module=module: compute(module, x), autograph=False)
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder, function.get_concrete_function(tf.TensorSpec([None, 3])))
            yield bundle(Path(folder))

    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session, tempfile.TemporaryDirectory() as folder:
        table = v1.get_variable("table", [6, 2], partitioner=v1.fixed_size_partitioner(2))
        index = v1.placeholder(tf.int32, [None])
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, f"{folder}/m", {"index": index}, {"row": tf.gather(table, index)})
        yield bundle(Path(folder, "m"))


def tflite_models():
    import stateful_cases
    from flat_model import save
    from test_tflite_ops import GROUPS, built

    with tempfile.TemporaryDirectory() as folder:
        for group in GROUPS + stateful_cases.GROUPS:
            whole = built(group).source()
            if len(whole.subgraphs) > 1:
                yield save(whole, Path(folder)).read_bytes()
                continue
            for op in whole.subgraphs[0].operators[::3]:
                yield save(only(op, whole), Path(folder)).read_bytes()


def only(op, whole):
    """A TFLite model of one of its operators."""
    model, op, graph = copy.copy(whole), copy.copy(op), copy.copy(whole.subgraphs[0])
    kept = sorted({*op.inputs, *op.outputs, *op.intermediates} - {-1})
    graph.tensors, model.buffers = [copy.copy(graph.tensors[index]) for index in kept], whole.buffers[:1]
    for tensor in (tensor for tensor in graph.tensors if tensor.buffer):
        model.buffers.append(whole.buffers[tensor.buffer])
        tensor.buffer = len(model.buffers) - 1
    for field in ("inputs", "outputs", "intermediates"):
        setattr(op, field, [kept.index(index) if index >= 0 else -1 for index in getattr(op, field)])
    is_given = [not tensor.buffer and not tensor.isVariable for tensor in graph.tensors]
    graph.inputs, graph.outputs = sorted({index for index in op.inputs if index >= 0 and is_given[index]}), op.outputs
    model.operatorCodes, op.opcodeIndex = [whole.operatorCodes[op.opcodeIndex]], 0
    graph.operators, model.subgraphs = [op], [graph]
    return model


def onnx_models():
    import current_onnx
    import narrow_models
    import onnx
    import test_node_suite
    import test_runtime_domain
    from onnx_models import graph, model_of, node, port
    from test_onnx_ops import CASES

    for op, opset, inputs, attributes in CASES:
        names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
        first = np.asarray(inputs[0])
        constants = {name: array for name, array in zip(names[1:], inputs[1:], strict=True) if name}
        ports = [port("x0", ["n", *first.shape[1:]], first.dtype)]
        yield model_of(graph([node(op, ",".join(names), **attributes)], ports, **constants), opset).SerializeToString()
    for case in test_runtime_domain.CASES:
        yield model_of(test_runtime_domain.graph_for(*case)[0]).SerializeToString()
    with tempfile.TemporaryDirectory() as folder:
        yield from (model.SerializeToString() for model in test_onnx_ml.small_models())
        cases = current_onnx.call(current_onnx.node_cases, Path(folder))
        for kind in narrow_models.KINDS:
            yield narrow_models.perceptron(Path(folder), kind, [37, 5], block=16).read_bytes()
    for contents, inputs, *_ in list(cases.values())[::3]:
        model = onnx.load_from_string(contents)
        for name, array in list(inputs.items())[1:]:
            if test_node_suite.fits_a_file(array):
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        yield model.SerializeToString()


def arrays():
    block = np.arange(24).reshape(4, 3, 2)
    for array in (
        block,
        block.astype(">f4"),
        np.asfortranarray(block, np.float16),
        block > 3,
        np.float64(1),
        block[:0],
    ):
        for save in (np.save, np.savez, np.savez_compressed):
            file = io.BytesIO()
            save(file, array)
            yield file.getvalue()


def configs():
    model = {"name": "net", "version": "1.0", "saved_model": "$HOME/model", "serving_key": "predict"}
    yield json.dumps({"model": model, "compilation": {"batch_sizes": [1, 2], "namespace": "a"}}).encode()
    yield b"base: &b\n  name: net\nmodel:\n  <<: *b\n  version: '1'\ncompilation:\n  batch_sizes:\n  - 4 # a\n"
    tensor = 'id { node_name: "x" output_index: 1 } shape { dim { size: 2 } } type: DT_FLOAT name: "n"'
    yield f'feed {{ {tensor} }}\nfetch {{ {tensor} }}\nvariable {{ node_name: "v" readonly: true }}'.encode()


def examples():
    import cases_strings

    yield cases_strings.example(a=np.array([b"", b"-1.5e-300"]), b=np.float32([1, 2]), c=np.int64([-1, 300]))
    yield cases_strings.example(a=None, b=np.int64([1]), c=np.int64([]))


def channels():
    def spec(name, kind, *shape):
        return {"name": name, "type": kind, "port": 0, "shape": shape}

    header = {"features": [spec("a", "int64_t", 1), spec("b", "float", 1, 3)], "advice": spec("c", "int64_t", 1)}
    module = (
        json.dumps(header).encode()
        + b'\n{"context":"f"}\n'
        + (b'{"observation":0}\n' + bytes(range(21))[1:] + b"\n") * 2
    )
    yield from (module, module * 2)


def elf_objects():
    source = b"""
        void sink(const char*);
        struct Guard { ~Guard(); };
        [[gnu::noinline]] inline void shared() { Guard guard; sink("text"); }
        int main() { shared(); }"""
    for target in ("x86_64-linux-gnu", "armv7a-none-eabi", "powerpc64-linux-gnu"):
        command = ["clang++-19", f"--target={target}", "-Oz", "-c", "-xc++", "-", "-o", "-"]
        yield subprocess.run(command, input=source, capture_output=True, check=True).stdout


def forests():
    """Without ROOT, the only seed of TMVA's is a plain one."""
    random = np.random.default_rng(0)
    yield plain_forest.as_tmva([plain_forest.random_tree(random, 3, 2)], 3).encode()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for booster in [test_xgboost.trained(2, **settings) for settings in test_xgboost.STRUCTURES.values()]:
            yield from (bytes(booster.save_raw(form)) for form in ("json", "ubj"))
        test_xgboost.write_old_files(folder)
        yield from (file.read_bytes() for file in sorted(folder.glob("*.bin")))
        for settings in test_lightgbm.STRUCTURES.values():
            yield test_lightgbm.trained(2, **settings).model_to_string().partition("feature_imp")[0].encode()
        if (ENVIRONMENTS / "root").exists():
            trained = oracles.in_root(folder, "train_all", trees=2, events=300)
            yield from (Path(file).read_bytes() for file in trained.values())


SEEDS = {
    "graph_def": graph_defs,
    "saved_model": bundles,
    "checkpoint": bundles,
    "tflite": tflite_models,
    "onnx": onnx_models,
    "forest": forests,
    "example": examples,
    "npz": arrays,
    "config": configs,
    "channel": channels,
    "elf": elf_objects,
}


def write_seeds(target, folder, every=1):
    """`every` thins out the targets that have hundreds."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = list(SEEDS[target]())
    if len(seeds) > 100:
        seeds = [seed for seed in seeds[::every] if len(seed) <= LARGEST]
    for index, seed in enumerate(seeds):
        (folder / str(index)).write_bytes(seed)
    return folder


if __name__ == "__main__":
    for name in SEEDS:
        write_seeds(name, Path(sys.argv[1], name))
