"""A batch that is split over the caller's threads gives the bits of one call."""

import ctypes
import subprocess

import numpy as np
import pytest
from harness import Library, assert_matches, ingot, run
from onnx import TensorProto, helper, numpy_helper, save
from shared_cases import Case, select_rows
from test_c_interface import STRICT
from text_graph import TextGraph, dense_model

BATCHES = [0, 1, 2, 63, 64, 65, 128, 129, 191, 321, 1000]
WORKERS = [0, 1, 2, 3, 7, 16]
RANDOM = np.random.default_rng(0)

THREADED_CLIENT = """
#include <pthread.h>
#include "net.h"

struct call { net_task task; void* job; size_t index; pthread_t thread; };
static void* start(void* opaque) {
  struct call* call = opaque;
  call->task(call->job, call->index);
  return NULL;
}
static void on_threads(void* context, size_t count, net_task task, void* job) {
  struct call calls[256];
  if (count > *(size_t*)context) *(size_t*)context = count;
  for (size_t i = count; i-- > 0;) {
    calls[i].task = task, calls[i].job = job, calls[i].index = i;
    pthread_create(&calls[i].thread, NULL, start, &calls[i]);
  }
  for (size_t i = 0; i < count; ++i) pthread_join(calls[i].thread, NULL);
}

size_t workers, threads_started;
size_t scratch_bytes(const int64_t* dims) { return net_scratch_bytes_parallel(dims, workers); }
int run(const int64_t* dims, const void* const* inputs, void* const* outputs, void* state, void* scratch) {
  threads_started = 0;
  return net_run_parallel(dims, inputs, outputs, state, scratch, workers, on_threads, &threads_started);
}
"""


class Threaded(Library):
    """Calls net_run_parallel, with a thread for each task, where a Library calls net_run."""

    def __init__(self, model, folder, *flags):
        super().__init__(model, folder, *flags)
        (folder / "client.c").write_text(THREADED_CLIENT)
        build = [
            "cc",
            "-std=c99",
            *STRICT,
            "-O2",
            "-shared",
            "-fPIC",
            "-pthread",
            "client.c",
            "net.o",
            "-o",
            "client.so",
        ]
        subprocess.run(build, cwd=folder, check=True)
        client = ctypes.CDLL(str(folder / "client.so"))
        client.scratch_bytes.restype = ctypes.c_size_t
        self.workers = ctypes.c_size_t.in_dll(client, "workers")
        self.threads_started = ctypes.c_size_t.in_dll(client, "threads_started")
        self.serial = self.c.net_run, self.c.net_scratch_bytes
        self.parallel = client.run, client.scratch_bytes

    def compare(self, inputs, workers, status=0):
        """Checks the results against those of net_run, and returns the most threads that ran at once."""
        self.workers.value = workers
        results = []
        for functions in (self.serial, self.parallel):
            self.c.net_run, self.c.net_scratch_bytes = functions
            self.reset()
            outputs = self(inputs, status)
            results.append({name: array.tobytes() for name, array in outputs.items()} | {None: self.state.tobytes()})
            results[-1]["failure"] = self.failure
        assert results[0] == results[1]
        return self.threads_started.value


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def test_parts_are_whole_chunks(tmp_path):
    dense_model(tmp_path / "model.pbtxt")
    library = Threaded(tmp_path / "model.pbtxt", tmp_path)
    for batch in BATCHES:
        for workers in WORKERS:
            tasks = min(workers, -(-batch // 64))
            assert library.compare({"x": normal(batch, 5)}, workers) == (tasks if tasks > 1 else 0)
    assert library.compare({"x": normal(64 * 300, 5)}, 2**64 - 1) == 256


def test_short_rows_share_a_chunk_of_large_weights(tmp_path):
    weights = numpy_helper.from_array(normal(900, 1000) / 30, "w")
    x, y = (
        helper.make_tensor_value_info(n, TensorProto.FLOAT, ["batch", "tokens", s])
        for n, s in [("x", 900), ("y", 1000)]
    )
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "main", [x], [y], [weights])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), tmp_path / "model.onnx")
    library = Threaded(tmp_path / "model.onnx", tmp_path)
    for tokens, chunks in [(5, 2), (16, 5), (33, 19), (100, 19)]:
        inputs = {"x": normal(19, tokens, 900)}
        assert library.compare(inputs, 2 * chunks) == chunks
        assert_matches(library(inputs)["y"], inputs["x"] @ numpy_helper.to_array(weights))
    for tokens in (0, 1):
        library.compare({"x": normal(19, tokens, 900)}, 3)
    inputs = {"x": normal(19, 16, 900)}
    found = run(tmp_path / "model.onnx", inputs, tmp_path, "--threads", "3")
    assert_matches(found["y"], inputs["x"] @ numpy_helper.to_array(weights))


def test_rows_whose_length_is_set_at_run_time(tmp_path):
    graph = TextGraph()
    shared = graph.input("shared", [3], "float64")
    x = graph.input("x", [None, None, 3], "float64")
    scaled = graph.node("Mul", x, shared)
    graph.node("ConcatV2", scaled, x, graph.constant(1, "int32"), name="longer", N="i: 2")
    graph.node(
        "Greater", graph.node("Sum", x, graph.constant([1, 2], "int32")), graph.constant(0, "float64"), name="up"
    )
    model = graph.save(tmp_path / "model.pbtxt")
    library = Threaded(model, tmp_path)
    for length in (0, 1, 5):
        inputs = {"shared": RANDOM.normal(size=3), "x": RANDOM.normal(size=(333, length, 3))}
        assert library.compare(inputs, 3) == 3
    for name, array in run(
        model, inputs, tmp_path, "--threads", "3", "--cpu", ",".join(library.manifest["cpus"])
    ).items():
        np.testing.assert_array_equal(array, library(inputs)[name])


def test_the_first_failed_check_is_that_of_one_call(tmp_path):
    graph = TextGraph()
    ratio = graph.node("FloorDiv", graph.constant(8, "int32"), graph.input("x", [None], "int32"), name="ratio")
    graph.node("Gather", graph.constant([1, 2, 3]), ratio, name="lookup")
    library = Threaded(graph.save(tmp_path / "model.pbtxt"), tmp_path)
    x = np.full(1000, 4, np.int32)
    for row, value, node in ((900, 1, "lookup"), (10, 1, "lookup"), (999, 0, "ratio"), (500, 0, "ratio")):
        x[row] = value
        assert library.compare({"x": x}, 3, status=1) == 3
        assert (library.failure[0].split("'")[1], library.failure[1]) == (node, row)


def rows_interact(graph, x):
    return graph.node("Sub", x, graph.node("Mean", x, graph.constant(0, "int32")))


def output_without_the_batch(graph, x):
    graph.node("Neg", graph.input("other", [2]))
    return graph.node("Neg", x)


def batch_is_not_first(graph, x):
    return graph.node("Transpose", x, graph.constant([1, 0], "int32"))


def rows_are_joined(graph, x):
    return graph.node("Reshape", batch_is_not_first(graph, x), graph.constant([-1], "int32"))


def batch_size_is_data(graph, x):
    return graph.node("Mul", x, graph.node("Cast", graph.node("Size", x), DstT="type: DT_FLOAT"))


def draws_random_numbers(graph, x):
    noise = graph.node("RandomUniform", graph.node("Shape", x), dtype="type: DT_FLOAT", seed="i: 1", seed2="i: 2")
    return graph.node("AddV2", x, noise)


@pytest.mark.parametrize(
    ("build", "tasks"),
    [
        (rows_interact, 0),
        (output_without_the_batch, 0),
        (batch_is_not_first, 4),
        (rows_are_joined, 4),
        (batch_size_is_data, 4),
        (draws_random_numbers, 0),
    ],
)
def test_only_independent_rows_without_state_are_split(tmp_path, build, tasks):
    graph = TextGraph()
    build(graph, graph.input("x", [None, 2]))
    model = graph.save(tmp_path / "model.pbtxt")
    library = Threaded(model, tmp_path, "--cpu", "native")
    inputs = {"x": normal(300, 2)} | ({"other": normal(2)} if build is output_without_the_batch else {})
    assert library.compare(inputs, 4) == tasks
    library.reset()
    wanted = library(inputs)
    for name, array in run(model, inputs, tmp_path, "--threads", "4").items():
        np.testing.assert_array_equal(array, wanted[name])


def test_statuses_combine(tmp_path):
    graph = TextGraph()
    graph.node("GatherV2", graph.constant(normal(4, 3)), graph.input("i", [None], "int64"), graph.constant(0, "int32"))
    library = Threaded(graph.save(tmp_path / "model.pbtxt"), tmp_path)
    for wild in (0, 100, 191):
        assert library.compare({"i": np.where(np.arange(192) == wild, 4, 1)}, 3, status=1) == 3
    assert library.compare({"i": np.ones(192, np.int64)}, 3) == 3

    run_parallel, scratch_bytes = library.parallel
    for batch in (-1, 2**31, -(2**63)):
        dims = (ctypes.c_int64 * 1)(batch)
        assert run_parallel(dims, None, None, None, None) == 2
        assert (scratch_bytes(dims), library.threads_started.value) == (0, 0)


@pytest.mark.parametrize("name", ["cms_track_dnn", "recommender", "tiny_kws"])
def test_real_models(shared_models, tmp_path, name):
    case = Case(shared_models / name)
    library = Threaded(case.model, tmp_path, "--cpu", "native", *case.flags())
    inputs, wanted = next(case.pairs())
    count = len(next(iter(wanted.values())))
    for batch, workers in [(129, 2), (200, 3), (257, 5)]:
        assert library.compare(select_rows(inputs, RANDOM.integers(count, size=batch)), workers) == workers


CPP_CLIENT = """
#include <algorithm>
#include <thread>
#include "NAME.hpp"

template <class Task>
void on_threads(std::size_t count, Task task) {
  std::vector<std::thread> threads;
  for (std::size_t i = 0; i < count; ++i) threads.emplace_back(task, i);
  for (std::thread& thread : threads) thread.join();
}

int main() {
  std::vector<float> x(1000 * 6), wanted(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i) / 1000;
  NAME::Model model;
  if (model.run(1000, 3, 2, {x.data()}, {wanted.data()}) != NAME::Status::Ok) return 1;
  std::size_t tasks = 0;
  const auto counted = [&](std::size_t count, auto task) { tasks += count, on_threads(count, task); };
  for (std::size_t wish = 1; wish <= 4; ++wish) {
    std::vector<float> y(x.size());
    const auto status = model.run_parallel(1000, 3, 2, {x.data()}, {y.data()}, wish, counted);
    if (status != NAME::Status::Ok || y != wanted) return 2;
  }
  const auto refused = model.run_parallel(-1, 3, 2, {}, {}, 4, [](std::size_t, auto) mutable {});
  return tasks == 2 + 3 + 4 && refused == NAME::Status::InvalidSizes ? 0 : 3;
}
"""


@pytest.mark.parametrize(("compiler", "name"), [("g++", "job"), ("clang++-19", "Executor")])
def test_the_class_takes_any_callable_and_any_names(tmp_path, compiler, name):
    graph = TextGraph()
    graph.node("Tanh", graph.input("run_parallel", [None, None, None]), name="run_tasks")
    shape = "--feed=run_parallel=workers,executor,Executor"
    ingot("compile", graph.save(tmp_path / "model.pbtxt"), "-o", tmp_path, "--name", name, shape)
    assert f"{name}_dim_workers," in (tmp_path / f"{name}.h").read_text()
    (tmp_path / "main.cpp").write_text(CPP_CLIENT.replace("NAME", name))
    flags = ["-std=c++17", *STRICT, "-Wold-style-cast", "-Wsign-conversion", "-pthread"]
    subprocess.run([compiler, *flags, "main.cpp", f"{name}.o", "-o", "client"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "client"]).returncode == 0
