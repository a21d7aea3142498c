"""The Python module, as the wheel installs it."""

import os
import pickle
import shutil
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from harness import ROOT, SPIRALS, assert_matches, shell
from text_graph import TextGraph, dense_model

import ingot

X = np.random.default_rng(0).normal(size=(70, 5)).astype(np.float32)


@pytest.fixture
def dense(tmp_path):
    reference = dense_model(tmp_path / "m.pbtxt")
    return ingot.load(tmp_path / "m.pbtxt"), reference


def save_counter(folder, start):
    module = tf.Module()
    module.total = tf.Variable(start)
    add = tf.function(lambda x: {"total": module.total.assign_add(x)}, input_signature=[tf.TensorSpec([], name="x")])
    tf.saved_model.save(module, str(folder), add)
    return folder


def test_arrays_of_any_layout(dense):
    model, reference = dense
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in (X, X[::2], X[:0], np.asfortranarray(X), X.astype(">f4"), X.astype(np.float64), X.tolist(), unaligned):
        assert_matches(model(x=x)["y"], reference(np.asarray(x, np.float32)))


def test_a_float_model_has_no_use_for_amx(dense):
    assert dense[0].enable_amx() is False


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyProtocol:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


def test_an_input_of_the_models_type_is_not_copied(tmp_path):
    reference = dense_model(tmp_path / "m.pbtxt", width=1)
    model, x = ingot.load(tmp_path / "m.pbtxt"), np.tile(X, (15_000, 1))
    wanted = reference(x)

    def peak_with(array):
        tracemalloc.start()
        found = model(array)["y"]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_matches(found, wanted)
        return peak

    backwards = x[::-1].copy()[::-1]
    for array in (x, np.asfortranarray(x), backwards, OnlyDlpack(x), OnlyProtocol(x), memoryview(x)):
        assert peak_with(array) < x.nbytes / 4
    assert peak_with(x.astype(np.float64)) > x.nbytes


def test_ways_to_give_inputs(dense, tmp_path):
    model, reference = dense
    assert repr(model) == "<ingot.Model (x: float32[batch, 5]) -> {y: float32[batch, 20]}>"
    for given in (X, X.tolist(), {"x": X}):
        assert_matches(model(given)["y"], reference(X))

    graph = TextGraph()
    graph.node("Sub", graph.input("b", []), graph.input("a/b", []), name="y")
    two = ingot.load(graph.save(tmp_path / "two.pbtxt"))
    assert two({"a/b": 1}, b=3)["y"] == 2
    for args, kwargs in [((3, 1), {}), ((3,), {}), (({"a/b": 1, "b": 3},), {"b": 3})]:
        with pytest.raises(TypeError, match="give each input once, by its name"):
            two(*args, **kwargs)
    with pytest.raises(TypeError, match="'x' is missing, 0 is no input"):
        model({0: X})


def test_other_threads_run_during_a_call(dense):
    model, reference = dense
    x, ran = np.zeros((500_000, 5), np.float32), threading.Event()
    go = threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Only a release lets the other thread in.
    other.start()
    go.set()
    seen = any(model(x=x) and ran.is_set() for _ in range(100))
    sys.setswitchinterval(interval)
    assert seen
    with ThreadPoolExecutor(4) as pool:
        for rows, found in enumerate(pool.map(lambda rows: model(x=X[:rows]), range(70))):
            assert_matches(found["y"], reference(X[:rows]))


def thread_count():
    return len(os.listdir("/proc/self/task"))


def test_threads_share_a_call_even_after_a_fork(tmp_path):
    dense_model(tmp_path / "m.pbtxt")
    x = np.tile(X, (100, 1))
    wanted = ingot.load(tmp_path / "m.pbtxt")(x=x)["y"].tobytes()
    model, before = ingot.load(tmp_path / "m.pbtxt", threads=3), thread_count()
    assert (model(x=x)["y"].tobytes(), model.threads, thread_count()) == (wanted, 3, before + 2)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: model(x=x)["y"].tobytes(), range(100))) == {wanted}

    child = os.fork()
    if child == 0:
        os._exit(0 if model(x=x)["y"].tobytes() == wanted and thread_count() == 3 else 1)
    assert os.waitpid(child, 0)[1] == 0

    with pytest.raises(ingot.Error, match="from 1 to 1024"):
        model.threads = 0
    assert (model.threads, pickle.loads(pickle.dumps(model)).threads) == (3, 1)


def test_wrong_calls(dense, tmp_path):
    model, _ = dense
    with pytest.raises(TypeError, match="'x' is missing, 'z' is no input"):
        model(z=X)
    with pytest.raises(ingot.Error, match=r"\[70, 4\], but the model takes \[batch, 5\]"):
        model(x=X[:, :4])
    with pytest.raises(TypeError, match="complex"):
        model(x=X * 1j)
    with pytest.raises(TypeError, match="no model option"):
        ingot.load(SPIRALS, batch=1)
    with pytest.raises(ingot.Error, match="serving_default"):
        ingot.load(SPIRALS, signature="nope")

    graph = TextGraph()
    graph.node("Gather", graph.constant([10, 20]), graph.input("self", [None], "int32"), name="y")
    lookup = ingot.load(graph.save(tmp_path / "lookup.pbtxt"))
    assert lookup(self=[1, 0])["y"].tolist() == [20, 10]
    for indices, error in [([2], IndexError), ([2**32], OverflowError), ([0.5], TypeError)]:
        with pytest.raises(error):
            lookup(self=indices)
    with pytest.raises(ingot.CheckError, match="node 'y': an index is out of range, in row 2") as raised:
        lookup(self=[0, 1, 2, 3])
    assert pickle.loads(pickle.dumps(raised.value)).row == 2


def test_a_pickle_holds_code_and_state(tmp_path, cache):
    model = ingot.load(save_counter(tmp_path / "model", 1.0))
    assert model(x=2.0)["total"] == 3
    pickled = pickle.dumps(model)
    shutil.rmtree(cache)
    shutil.rmtree(tmp_path / "model")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert (copy(x=4.0)["total"], model(x=1.0)["total"]) == (7, 4)
    copy.reset()
    assert copy(x=0.0)["total"] == 1
    assert copy.manifest == model.manifest


def test_new_weights_beside_the_same_graph_are_noticed(tmp_path):
    model, other = save_counter(tmp_path / "a", 1.0), save_counter(tmp_path / "b", 5.0)
    assert ingot.load(model)(x=0.0)["total"] == 1
    shutil.copytree(other / "variables", model / "variables", dirs_exist_ok=True)
    assert ingot.load(model)(x=0.0)["total"] == 5


def test_bounds_on_an_axis(tmp_path):
    reference = dense_model(tmp_path / "m.pbtxt")
    model = ingot.load(tmp_path / "m.pbtxt", dim={"batch": (None, len(X))}, cpu="native")
    assert (model.manifest["min_dims"], model.manifest["max_dims"]) == ([0], [len(X)])
    assert_matches(model(x=X)["y"], reference(X))
    with pytest.raises(ingot.Error, match=f"takes at most {len(X)}"):
        model(x=np.concatenate([X, X]))


def test_a_library_that_is_replaced_is_loaded_anew(tmp_path):
    loaded = []
    for seed in range(3):
        reference = dense_model(tmp_path / "m.pbtxt", seed)
        manifest = ingot.compile(tmp_path / "m.pbtxt", tmp_path, shared=True, dim={"batch": 70}, cpu="native")
        assert manifest["inputs"][0]["shape"] == [70, 5]
        loaded += [(ingot.load(tmp_path / "libnet.so"), reference)]
        loaded += [(pickle.loads(pickle.dumps(loaded[-1][0])), reference)]
    for model, reference in loaded:
        assert_matches(model(x=X)["y"], reference(X))


def test_check_and_supported_ops(tmp_path):
    assert ingot.check(SPIRALS)["ok"]
    graph = TextGraph()
    graph.node("Cholesky", graph.input("x", [None]), name="y")
    verdict = ingot.check(graph.save(tmp_path / "m.pbtxt"), fetch="y", feed={"x": ["items"]})
    assert (verdict["ok"], [each["op"] for each in verdict["obstacles"]]) == (False, ["Cholesky"])
    assert "Conv" in ingot.supported_ops("onnx") == ingot.supported_ops()["onnx"]


def test_the_dask_example():
    printed = shell(sys.executable, ROOT / "examples/dask/score.py", SPIRALS).stdout
    assert printed == "Scored 80000 points on 2 workers; the bits equal this process's: True\n"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="emulates an x86 CPU")
def test_a_pickle_runs_on_an_older_processor(dense, tmp_path):
    model, reference = dense
    (tmp_path / "call.pickle").write_bytes(pickle.dumps((model, X)))
    script = "import pickle, numpy; model, x = pickle.load(open('call.pickle', 'rb')); numpy.save('y', model(x=x)['y'])"
    # NumPy's BLAS may have been told to use this machine's instructions.
    emulator = ["qemu-x86_64", "-cpu", "Nehalem", "-U", "OPENBLAS_CORETYPE"]
    shell(*emulator, sys.executable, "-c", script, cwd=tmp_path)
    assert_matches(np.load(tmp_path / "y.npy"), reference(X))


def test_strings_and_true_shapes(tmp_path):
    split = tf.function(
        lambda x: {"words": tf.strings.split(x).values}, input_signature=[tf.TensorSpec([None], tf.string, "x")]
    )
    tf.saved_model.save(tf.Module(), str(tmp_path), split)
    model = ingot.load(tmp_path)
    for x in (["é b", "", "c\0"], [b"\xff"], np.array(["a b c"]), np.array([b"a b"]), []):
        assert_matches(model(x=x)["words"], split(tf.constant(x, tf.string))["words"].numpy())
    with pytest.raises(TypeError, match="neither bytes nor str"):
        model(x=[1])
    # Both the bytes and the words pass their default bounds.
    assert model(x=["ab " * 400_000])["words"].tolist() == [b"ab"] * 400_000


def test_a_call_that_needs_more_room_writes_its_variables_once(tmp_path):
    module = tf.Module()
    module.calls = tf.Variable(0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32, "x")])
    def count(x):
        return {"calls": module.calls.assign_add(1), "steps": tf.range(tf.reduce_max(x))}

    tf.saved_model.save(module, str(tmp_path / "model"), count)
    model = ingot.load(tmp_path / "model")
    for call, size in enumerate([3, 100_000, 0], 1):
        found = model(x=[size])
        assert (found["calls"], found["steps"].tolist()) == (call, list(range(size)))
    with pytest.raises(ingot.Error, match="passes its bound"):
        pickle.loads(pickle.dumps(model))(x=[10_000_000])
