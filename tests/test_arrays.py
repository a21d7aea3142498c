"""`run` on arrays as people save them, and on more of them than fits in memory."""

import os
import pty
import resource
import subprocess
import zipfile

import numpy as np
import pytest
from harness import BINARY, SPIRALS, Library, assert_matches, ingot, load_arrays, run, save_arrays, shell
from text_graph import TextGraph, dense_model

X = np.random.default_rng(0).normal(size=(200, 5))


def saved_and_run(model, save, folder, *flags, **arrays):
    save(folder / "in.npz", **arrays)
    ingot("run", model, "--inputs", folder / "in.npz", "-o", folder / "out.npz", *flags)
    return load_arrays(folder / "out.npz")


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<f2"])
@pytest.mark.parametrize("order", "CF")
def test_floats_in_any_order_and_compressed(tmp_path, dtype, order):
    reference = dense_model(tmp_path / "model.pbtxt")
    x = X.astype(dtype, order)
    found = saved_and_run(tmp_path / "model.pbtxt", np.savez_compressed, tmp_path, x=x, labels=np.array(["unused"]))
    assert_matches(found["y"], reference(x.astype(np.float32)))
    assert "OK" in ingot("verify", tmp_path / "model.pbtxt", "--inputs", tmp_path / "in.npz").stdout


def test_integers_are_converted_if_they_fit(tmp_path):
    graph = TextGraph()
    graph.node("Invert", graph.input("x", [None], "int32"), name="y")
    model = graph.save(tmp_path / "model.pbtxt")
    for x in (np.array([-(2**31), 2**31 - 1], ">i8"), np.uint64([2**31 - 1]), np.uint8([255])):
        assert_matches(run(model, {"x": x}, tmp_path)["y"], ~x.astype(np.int32))
    for x in (np.int64([0, 2**31]), np.int64([-(2**31) - 1]), np.uint64([2**64 - 1])):
        wrong = save_arrays(tmp_path / "wrong.npz", {"x": x})
        message = ingot("run", model, "--inputs", wrong, "-o", tmp_path / "none.npz", status=1).stderr
        assert f"input 'x' holds {x[-1]}, which does not fit the model's int32" in message
        assert not (tmp_path / "none.npz").exists()


def test_a_value_that_decides_a_shape_is_converted_too(tmp_path):
    graph = TextGraph()
    graph.node("Reshape", graph.input("x", [6]), graph.input("shape", [2], "int32"), name="y")
    found = run(graph.save(tmp_path / "model.pbtxt"), {"x": np.arange(6.0), "shape": np.int64([2, 3])}, tmp_path)
    assert_matches(found["y"], np.arange(6, dtype=np.float32).reshape(2, 3))


@pytest.mark.parametrize(("order", "threads"), [("C", 1), ("F", 3)])
def test_streamed_rows_have_the_bits_of_one_call(tmp_path, order, threads):
    graph = TextGraph()
    scaled = graph.node("Mul", graph.input("x", [None, 3, 7]), graph.input("scale", [7]))
    graph.node("Softmax", scaled, name="y")
    graph.node("ArgMax", scaled, graph.constant(1, "int32"), name="z")
    model = graph.save(tmp_path / "model.pbtxt")
    x = np.random.default_rng(0).normal(size=(100_033, 3, 7)).astype(">f8", order)
    found = saved_and_run(model, np.savez, tmp_path, f"--threads={threads}", x=x, scale=np.arange(7.0))
    inputs = {"x": x.astype(np.float32), "scale": np.arange(7, dtype=np.float32)}
    for name, wanted in Library(model, tmp_path, "--cpu=native")(inputs).items():
        np.testing.assert_array_equal(found[name], wanted, strict=True)

    whole = bytearray((tmp_path / "in.npz").read_bytes())
    whole[len(whole) // 2] ^= 1
    (tmp_path / "in.npz").write_bytes(whole)
    assert "CRC" in ingot("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "none.npz", status=1).stderr
    assert not (tmp_path / "none.npz").exists()


def test_files_larger_than_memory(tmp_path):
    memory, block, copies = 200 << 20, np.random.default_rng(0).normal(size=(1000, 256)).astype(np.float32), 250
    assert copies * block.nbytes > memory
    graph = TextGraph()
    graph.node("Neg", graph.input("x", [None, 256]), name="y")
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f4", "fortran_order": False, "shape": (1000 * copies, 256)}
        )
        for _ in range(copies):
            member.write(block.tobytes())
    command = [BINARY, "run", graph.save(tmp_path / "m.pbtxt"), "--inputs", "in.npz", "-o", "out.npz"]
    shell(*command, cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (memory, memory)))
    assert (load_arrays(tmp_path / "out.npz")["y"].reshape(copies, *block.shape) == -block).all()
    for file in tmp_path.glob("*.npz"):
        file.unlink()


def test_progress_shows_on_a_terminal_alone(tmp_path):
    save_arrays(tmp_path / "in.npz", {"point": X[:, :2]})
    command = [BINARY, "run", SPIRALS, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
    assert shell(*command).stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run(command, stderr=theirs, check=True)
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 1 << 16)
    for stage in (b" passes", b" functions", b"] 0/200 rows", b"[" + b"#" * 30 + b"] 200/200"):
        assert stage in shown
    assert shown.endswith(b"\r\x1b[Kend")
