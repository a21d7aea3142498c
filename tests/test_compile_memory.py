"""Compiling takes at most 1.5 times the weights in memory, plus 150 MB. So weights stay in their file until the end."""

import os
import shutil
import subprocess

import narrow_models
import numpy as np
import onnx
import pytest
from harness import BINARY, Library, assert_matches, shell
from onnx import helper
from onnx_models import floats, graph, model_of, node, port, runtime_session, save
from tflite import flat_model


def weights(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32) - np.float32(0.5)


def scaled_layers(layers, width):
    """Each layer's weights are transposed, and have a scale folded into them."""
    nodes, arrays = [], {}
    for i in range(layers):
        arrays |= {f"w{i}": weights(width, width, seed=i), f"s{i}": weights(width, seed=i) + np.float32(2)}
        nodes += [
            node("Gemm", f"x{i},w{i}", f"sum{i}", transB=1),
            node("Mul", f"sum{i},s{i}", f"scaled{i}"),
            node("Relu", f"scaled{i}", f"x{i + 1}"),
        ]
    return graph(nodes, [port("x0", ["batch", width])], f"x{layers}", **arrays)


def wire_field(number, contents):
    size = [len(contents) >> shift & 127 for shift in (0, 7, 14, 21)]
    return bytes([number << 3 | 2, *(part | 128 for part in size[:-1]), size[-1]]) + contents


def in_typed_fields(main):
    for tensor in main.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            # A packed list of floats, field 4, has the bytes of raw_data. That is quicker than a Python list.
            listed = wire_field(4, tensor.raw_data)
            tensor.ClearField("raw_data")
            tensor.MergeFromString(listed)
        else:
            array = onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, array.shape, array.ravel()))
    return main


def tied_table(folder, dtype=np.float32):
    nodes = [node("Gather", "table,ids", "rows"), node("Transpose", "table", "t"), node("MatMul", "rows,t")]
    table = weights(200_000 // np.dtype(dtype).itemsize, 1024).astype(dtype)
    return save(folder, graph(nodes, [port("ids", ["batch"], np.int64)], table=table))


def scaled_input(folder):
    """The shift becomes a bias, which is a product with all of the weights."""
    nodes = [node("Mul", "x,s", "scaled"), node("Add", "scaled,b", "shifted"), node("MatMul", "shifted,w")]
    arrays = {"w": weights(7168, 7168), "s": weights(7168) / 2 + np.float32(0.6), "b": weights(7168)}
    return save(folder, graph(nodes, [port("x", ["batch", 7168])], **arrays))


def quantised_layers(folder):
    nodes, arrays = [], {"step": np.float32(0.05), "zero": np.uint8(128)}
    for i in range(8):
        arrays[f"w{i}"] = np.random.default_rng(i).integers(-127, 128, (4096, 4096), np.int8)
        arrays[f"s{i}"] = (weights(4096, seed=i) + 1) / np.float32(5000)
        nodes += [
            node("QuantizeLinear", f"x{i},step,zero", f"q{i}"),
            node("DequantizeLinear", f"q{i},step,zero", f"real{i}"),
            node("DequantizeLinear", f"w{i},s{i}", f"wide{i}", axis=1),
            node("MatMul", f"real{i},wide{i}", f"x{i + 1}"),
        ]
    return save(folder, graph(nodes, [port("x0", ["batch", 4096])], "x8", **arrays))


def tflite_layers(folder):
    model = flat_model.Model()
    x = model.main.feed(floats(1, 2048))
    for i in range(12):
        x = model.main.op("FULLY_CONNECTED", x, model.main.const(weights(2048, 2048, seed=i)), None)
    model.main.give(x)
    return model.save(folder)


def tensorflow_layers(folder, frozen):
    import tensorflow as tf

    module = tf.Module()
    module.layers = [(np.asarray if frozen else tf.Variable)(weights(2048, 2048, seed=i)) for i in range(12)]

    @tf.function(input_signature=[tf.TensorSpec([None, 2048])], autograph=False)
    def call(x):
        for layer in module.layers:
            x = tf.nn.relu(tf.matmul(x, layer))
        return x

    if frozen:
        (folder / "model.pb").write_bytes(call.get_concrete_function().graph.as_graph_def().SerializeToString())
        return folder / "model.pb"
    tf.saved_model.save(module, str(folder), signatures=call)
    return folder


LARGE_MODELS = {
    "one tensor": lambda folder: save(folder, scaled_layers(1, 7168)),
    "small tensors": lambda folder: save(folder, scaled_layers(800, 256)),
    "external data": lambda folder: save(folder, scaled_layers(12, 2048), save_as_external_data=True),
    "typed fields": lambda folder: save(folder, in_typed_fields(scaled_layers(3, 4096))),
    "scaled input": scaled_input,
    "tied table": tied_table,
    "tied float16 table": lambda folder: tied_table(folder, np.float16),
    "float16": lambda folder: narrow_models.perceptron(folder, "float16", [4096] * 5),
    "one int8 tensor": lambda folder: narrow_models.perceptron(folder, "int8", [8192, 16384]),
    "int4": lambda folder: narrow_models.perceptron(folder, "MatMulNBits", [4096] * 7),
    "QDQ": quantised_layers,
    "TFLite": tflite_layers,
    "frozen graph": lambda folder: tensorflow_layers(folder, frozen=True),
    "SavedModel": lambda folder: tensorflow_layers(folder, frozen=False),
}


@pytest.fixture
def folder(tmp_path):
    """It does not outlast the test, as it is large."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("kind", LARGE_MODELS)
def test_memory_is_bounded_by_the_weights(kind, folder):
    model = LARGE_MODELS[kind](folder)
    stored = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    done = shell("/usr/bin/time", "-f", "%M", BINARY, "compile", model, "-o", folder / "out", "--shared")
    assert int(done.stderr.split()[-1]) * 1024 <= 1.5 * stored + 150e6


@pytest.mark.parametrize("typed", [False, True])
def test_weights_that_stay_in_the_file_give_the_right_results(typed, tmp_path):
    arrays = {
        "halves": floats(300, 70).astype(np.float16),
        "codes": np.random.default_rng(0).integers(-128, 128, (300, 130), np.int8),
        "step": np.float32(0.01),
        "last": floats(90, 200),
    }
    nodes = [
        node("Cast", "halves", "left", to=onnx.TensorProto.FLOAT),
        node("DequantizeLinear", "codes,step", "right"),
        node("Concat", "left,right", "joined", axis=1),
        node("MatMul", "x,joined", "hidden"),
        node("Tanh", "hidden", "bounded"),
        node("Gemm", "bounded,last", transB=1, alpha=0.5),
    ]
    main = graph(nodes, [port("x", ["batch", 300])], **arrays)
    model = save(tmp_path, in_typed_fields(main) if typed else main)
    inputs = {"x": floats(3, 300) / np.float32(20)}
    assert_matches(Library(model, tmp_path / "out")(inputs)["y"], runtime_session(model)(inputs)["y"])


def test_the_last_of_two_large_fields_counts(tmp_path):
    """Protobuf's rule for a field that is written twice."""
    first, second = weights(128, 128, seed=1), weights(128, 128, seed=2)
    tensor = onnx.numpy_helper.from_array(first, "w").SerializeToString() + wire_field(9, second.tobytes())
    main = graph([node("MatMul", "x,w")], [port("x", [1, 128])])
    rest = model_of(main)
    rest.ClearField("graph")
    model = tmp_path / "model.onnx"
    model.write_bytes(rest.SerializeToString() + wire_field(7, main.SerializeToString() + wire_field(5, tensor)))
    x = floats(1, 128)
    assert_matches(Library(model, tmp_path / "out")({"x": x})["y"], x @ second)


def overwrite_middle(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(b"\1\2\3\4")


@pytest.mark.parametrize("change", [overwrite_middle, lambda file: os.truncate(file, 1000)])
@pytest.mark.parametrize("changed", ["model.onnx", "data"])
def test_a_file_that_changes_meanwhile_is_refused(change, changed, tmp_path):
    model = save(tmp_path, scaled_layers(2, 512), save_as_external_data=changed == "data", location="data")
    command = [BINARY, "compile", model, "-o", tmp_path / "out", "--dump-ir", "llvm"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, bufsize=0, pipesize=4096) as compiler:
        compiler.stdout.read(1)  # It now waits for room in the pipe.
        change(tmp_path / changed)
        _, messages = compiler.communicate()
    assert compiler.returncode == 1
    assert f"{changed} changed while it was being read" in messages.decode()
    assert not list(tmp_path.glob("out/*"))


def test_there_may_be_more_files_than_a_process_can_open(tmp_path):
    main = scaled_layers(80, 64)
    save(tmp_path, main)
    shell(BINARY, "compile", tmp_path / "model.onnx", "-o", tmp_path / "inline")
    model = save(tmp_path, main, save_as_external_data=True, all_tensors_to_one_file=False)
    shell("prlimit", "--nofile=40", BINARY, "compile", model, "-o", tmp_path / "external")
    assert (tmp_path / "external/net.o").read_bytes() == (tmp_path / "inline/net.o").read_bytes()
