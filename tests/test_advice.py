"""Each test is refused, does what the message says, and succeeds."""

import gzip
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf_keras
from harness import SPIRALS, Library, assert_matches, ingot, load_arrays, run, shell
from onnx import helper, numpy_helper
from text_graph import TextGraph, dense_model

X = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)


def refusal(*arguments):
    done = ingot(*arguments, status=1)
    return done.stdout + done.stderr


def advised_flags(model, *flags, **values):
    """The flags that `check` asks for, with `values` for their placeholders."""
    said = refusal("check", model, *flags)
    words = shlex.split(re.search(r"give ((--\w+ ('[^']*'|[^\s,;'])+ ?)+)", said)[1])
    return [re.sub("(?<==)[A-Z]+$", lambda placeholder: str(values[placeholder[0]]), word) for word in words]


def run_advised_command(said, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell("sh", "-c", re.search("(with|after|of it): (.*)", said)[2], cwd=folder, env={**os.environ, "PATH": path})


def onnx_model(folder, nodes, inputs, opset=21, **constants):
    ports = [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()]
    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "main", ports, [helper.make_tensor_value_info("y", 1, [None])], initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), folder / "model.onnx")
    return folder / "model.onnx"


def test_a_shape_for_an_input_without_one(tmp_path):
    graph = TextGraph()
    graph.node("Neg", graph.node("Placeholder", name="it's x", dtype="type: DT_FLOAT"), name="y")
    model = graph.save(tmp_path / "model.pbtxt")
    flags = shlex.split(re.search("give (.*=)SHAPE", refusal("check", model))[1] + "rows,5")
    assert_matches(Library(model, tmp_path, *flags)({"it's x": X})["y"], -X)


def test_a_value_for_a_learning_phase(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 5], "x")
        training = tf.compat.v1.placeholder(tf.bool, name="keras_learning_phase")
        tf.identity(tf.cond(training, lambda: tf.nn.dropout(x, 0.5), lambda: x), "y")
    model = tmp_path / "graph.pb"
    model.write_bytes(graph.as_graph_def().SerializeToString())
    assert_matches(Library(model, tmp_path, *advised_flags(model))({"x": X})["y"], X)


def test_a_value_for_a_setting(tmp_path):
    graph = TextGraph()
    graph.node("Sum", graph.input("x", [None, 5]), graph.input("axis", [], "int32"), name="y")
    model = graph.save(tmp_path / "model.pbtxt")
    assert_matches(Library(model, tmp_path, *advised_flags(model, VALUE=1))({"x": X})["y"], X.sum(1))


@pytest.mark.parametrize("shape", [["n"], [3]])
def test_no_value_is_asked_for_data(shape, tmp_path):
    nodes = [helper.make_node("ArgMax", ["x"], ["axes"]), helper.make_node("ReduceSum", ["x", "axes"], ["y"])]
    said = refusal("check", onnx_model(tmp_path, nodes, {"x": (1, shape)}))
    assert "depends on the data in 'x'" in said
    assert "--const" not in said


@pytest.mark.parametrize("axis", ["N", "n", "sequence length"])
def test_a_size_for_an_axis(axis, tmp_path):
    # Runtimes round a logarithm in their own ways, so it gives no formula.
    nodes = [
        helper.make_node("Shape", ["x"], ["n"]),
        helper.make_node("Cast", ["n"], ["real"], to=1),
        helper.make_node("Log", ["real"], ["log"]),
        helper.make_node("Cast", ["log"], ["end"], to=7),
        helper.make_node("Slice", ["x", "start", "end"], ["y"]),
    ]
    model = onnx_model(tmp_path, nodes, {"x": (1, [axis])}, start=[0])
    assert "N=N" not in refusal("check", model)
    assert_matches(Library(model, tmp_path, *advised_flags(model, N=5, SIZE=5))({"x": X[0]})["y"], X[0, :1])


def test_a_newer_opset(tmp_path):
    model = onnx_model(tmp_path, [helper.make_node("Neg", ["x"], ["y"])], {"x": (1, [5])}, opset=6)
    assert "onnx.version_converter" in refusal("check", model)
    onnx.save(onnx.version_converter.convert_version(onnx.load(model), 13), model)
    assert_matches(run(model, {"x": X[0]}, tmp_path)["y"], -X[0])


@pytest.mark.parametrize(
    ("version", "name"), [(keras, "m.keras"), (keras, "m.h5"), (tf_keras, "m.keras"), (tf_keras, "m.h5")]
)
def test_the_export_of_a_keras_file(version, name, tmp_path):
    layers = [version.Input((5,)), version.layers.Reshape((5, 1)), version.layers.LSTM(2)]
    network = version.Sequential(layers)
    network.save(str(tmp_path / name))
    run_advised_command(refusal("check", tmp_path / name), tmp_path)
    shell("cc", "-shared", "net.o", "-o", "libnet.so", cwd=tmp_path / "out")
    library = Library.at(tmp_path / "out", tmp_path / "out/libnet.so")
    (found,) = library({library.manifest["inputs"][0]["name"]: X}).values()
    assert_matches(found, network(X))
    assert "load_model('FILE'" in refusal("check", (tmp_path / name).rename(tmp_path / f"$(id){name}"))


@pytest.mark.parametrize(("kind", "inner"), [("zip", "unpacked"), ("gztar", ".")])
def test_the_unpacking_of_an_archive(kind, inner, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "it's packed"), kind, SPIRALS)
    run_advised_command(refusal("check", archive), tmp_path)
    ingot("check", tmp_path / inner)


def test_the_unpacking_of_a_lone_file(tmp_path):
    dense_model(tmp_path / "m.pbtxt")
    (tmp_path / "m.gz").write_bytes(gzip.compress((tmp_path / "m.pbtxt").read_bytes()))
    run_advised_command(refusal("check", tmp_path / "m.gz"), tmp_path)
    ingot("check", tmp_path / "unpacked")


def test_the_naming_of_a_lone_array(tmp_path):
    reference = dense_model(tmp_path / "m.pbtxt")
    np.save(tmp_path / "x.npy", X)
    command = ["run", tmp_path / "m.pbtxt", "-o", tmp_path / "out.npz", "--inputs"]
    run_advised_command(refusal(*command, tmp_path / "x.npy").replace("'NAME'", "'x'"), tmp_path)
    ingot(*command, tmp_path / "arrays.npz")
    assert_matches(load_arrays(tmp_path / "out.npz")["y"], reference(X))
