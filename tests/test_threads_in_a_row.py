"""Threads that share the kernels of one row give the bits of one thread."""

import ctypes

import numpy as np
import pytest
from harness import assert_matches, host_levels, ingot, run
from onnx_models import floats, graph, integers, node, port, runtime_session, save
from test_threads import Threaded


def convolutions():
    nodes = [
        node("Conv", "x,first", "a", pads=[1, 1, 1, 1]),
        node("Relu", "a", "b"),
        node("Conv", "b,second", "c", pads=[1, 1, 1, 1]),
        node("Add", "b,c", "d"),
        node("MaxPool", "d", kernel_shape=[2, 2], strides=[2, 2]),
    ]
    weights = {"first": floats(40, 3, 3, 3) / 5, "second": floats(40, 40, 3, 3) / 19}
    sizes = [(1, 3, 97, 101), (2, 3, 64, 50), (1, 3, 3, 900)]
    return graph(nodes, [port("x", ["batch", 3, "height", "width"])], **weights), [floats(*size) for size in sizes]


def attention():
    nodes = [node("MatMul", "x,w", "k"), node("Attention", "x,k,x", "a", is_causal=1), node("Add", "a,x")]
    sizes = [(1, 3, 301, 32), (1, 3, 128, 32), (2, 3, 97, 32)]
    return graph(nodes, [port("x", ["batch", 3, "n", 32])], w=floats(32, 32) / 30), [floats(*size) for size in sizes]


def bytes_by_bytes():
    weights = integers(np.int8, 260, 333) // 2  # With AVX2, ONNX Runtime saturates on larger ones.
    main = graph([node("MatMulInteger", "x,w")], [port("x", [1, "n", 260], np.uint8)], w=weights)
    return main, [integers(np.uint8, 1, rows, 260) for rows in (50, 131)]


def vector_by_matrix_in_a_loop():
    nodes = [node("RNN", "x,w,r", hidden_size=700)]
    return graph(nodes, [port("x", ["steps", 1, 8])], w=floats(1, 700, 8), r=floats(1, 700, 700) / 60), [
        floats(5, 1, 8)
    ]


@pytest.mark.parametrize("level", host_levels())
@pytest.mark.parametrize("build", [convolutions, attention, bytes_by_bytes, vector_by_matrix_in_a_loop])
def test_any_number_of_workers_gives_the_same_bits(build, level, tmp_path):
    main, arrays = build()
    model = save(tmp_path, main, 23)
    library, session = Threaded(model, tmp_path, "--cpu", level), runtime_session(model)
    for x in arrays:
        for workers in (2, 3, 7, 64):
            assert 2 <= library.compare({"x": x}, workers) <= workers
        assert_matches(library({"x": x})["y"], session({"x": x})["y"])


def test_the_count_of_tasks_follows_the_work(tmp_path):
    library = Threaded(save(tmp_path, attention()[0], 23), tmp_path, "--cpu=native")
    library.c.net_task_count.restype = ctypes.c_size_t

    def tasks(length, workers):
        return library.c.net_task_count((ctypes.c_int64 * 2)(1, length), ctypes.c_size_t(workers))

    assert [tasks(2, 8), tasks(500, 1), tasks(500, 8), tasks(5000, 1000), tasks(-1, 8)] == [1, 1, 8, 256, 1]
    assert library.compare({"x": floats(1, 3, 2, 32)}, 8) == 0


def test_the_commands_take_threads(tmp_path):
    main, (x, *_) = convolutions()
    model = save(tmp_path, main)
    alone = run(model, {"x": x}, tmp_path)["y"]
    for threads in (2, 40):
        assert run(model, {"x": x}, tmp_path, "--threads", threads)["y"].tobytes() == alone.tobytes()
    assert "us a call" in ingot("bench", model, "--inputs", tmp_path / "in.npz", "--threads", 2).stdout
    assert "--profile" in ingot("bench", model, "--threads", 2, "--profile", status=2).stderr
