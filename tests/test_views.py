"""The C++ call that checks its buffers, const models, and tensors with strides."""

import ctypes
import itertools
import os

import numpy as np
import pytest
from harness import ROOT, SPIRALS, Library, conda_python, guarded, ingot, shell
from text_graph import TextGraph, dense_model

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow"]
PRELUDE = """#include <cstring>
#include <string>
#include <thread>
#include <vector>
#include "net.hpp"
#define CHECK(condition) if (!(condition)) return __LINE__
using namespace net;
int main() {
"""


def lookup_model(folder):
    """y = a - 10 * b + table[index], for rows of two."""
    graph = TextGraph()
    a, b, index = graph.input("a", [None, 2]), graph.input("b", [None, 2]), graph.input("index", [None], "int32")
    found = graph.node("Gather", graph.constant([[0, 0], [100, 200]]), index, name="found")
    graph.node("Add", graph.node("Sub", a, graph.node("Mul", b, graph.constant(10))), found, name="y")
    ingot(
        "compile",
        graph.save(folder / "m.pbtxt"),
        "-o",
        folder,
        "--feed=a=batch,2",
        "--feed=b=batch,2",
        "--feed=index=batch",
    )


def run_program(folder, body, compiler=("g++", "-std=c++17"), status=0):
    (folder / "main.cpp").write_text(f"{PRELUDE}{body}\n}}\n")
    built = shell(*compiler, *STRICT, "-pthread", "main.cpp", "net.o", cwd=folder, status=status)
    return shell(folder / "a.out") if status == 0 else built


@pytest.mark.parametrize("compiler", [("g++", "-std=c++17", "-O2"), ("clang++-19", "-std=c++20", "-fsanitize=address")])
def test_named_views_are_checked(tmp_path, compiler):
    lookup_model(tmp_path)
    body = r"""
  static_assert(in::a::row_size == 2 && in::a::size == -1 && out::y::shape[1] == 2 && in::index::row_size == 1);
  static_assert(to_string(Status::Ok)[0] == 'd');
  std::vector<float> a{1, 2, 3, 4}, y(4, -1), wide(9, -1);
  const float b[] = {5, 6, 7, 8};
  std::array<std::int32_t, 2> index{0, 1};
  Model model;
  const auto run = [&](std::int64_t batch, in::a first, out::y result) {
    return model.run(result, in::b(b), in::index(index), first, dim::batch(batch));
  };
  const auto refuses = [&](Status status, const char* name) {
    return status == Status::WrongBuffer && std::strstr(model.failed_check().text, name) && y[0] == -1 && wide[0] == -1;
  };
  CHECK(refuses(run(2, {a.data(), 3}, out::y(y)), "in::a"));
  CHECK(refuses(run(2, in::a(wide), out::y(y)), "in::a"));
  CHECK(refuses(run(2, {nullptr, 4}, out::y(y)), "in::a"));
  CHECK(refuses(run(2, in::a(a), {y.data(), 3}), "out::y"));
  CHECK(refuses(run(1, {a.data(), 2}, out::y(y)), "in::b"));
  CHECK(refuses(run(2, {wide.data(), 4}, {wide.data() + 3, 4}), "overlaps"));
  CHECK(refuses(run(2, in::a(a).strided(1, 3), out::y(y)), "in::a"));
  CHECK(refuses(run(2, in::a(a).strided(INT64_MAX, 1), out::y(y)), "in::a"));
  CHECK(refuses(run(2, in::a(a).strided(-1, 1), out::y(y)), "in::a"));
  CHECK(refuses(run(2, in::a(a), out::y(wide).strided(1, 1)), "out::y"));
  CHECK(refuses(run(2, in::a(a), out::y(wide).strided(0, 1)), "out::y"));
  CHECK(run(-1, in::a(a), out::y(y)) == Status::InvalidSizes && model.failed_check().text[0] == 0);

  CHECK(run(2, in::a(a), out::y(y)) == Status::Ok && y == (std::vector<float>{-49, -58, 33, 124}));
  CHECK(model.failed_check().text == std::string());
  CHECK(run(2, in::a(a).strided(1, 2), out::y(wide).strided(1, 7)) == Status::Ok);
  CHECK(wide == (std::vector<float>{-49, 32, -1, -1, -1, -1, -1, -57, 124}));
  CHECK(model.run_strided(2, {{a.data(), 0, 1}, b, index.data()}, {y.data()}) == Status::Ok && y[2] == 31);
  index[1] = 2;
  CHECK(run(2, in::a(a), out::y(y)) == Status::CheckFailed && model.failed_check().row == 1);
"""
    run_program(tmp_path, body, compiler)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("in::a(v), in::a(v), in::index(i)", "run needs net::in::b, once"),
        ("in::a(v), in::b(v), in::index(v)", "no matching function"),
        ("in::a(v.data()), in::b(v), in::index(i)", "no matching function"),
    ],
)
def test_a_wrong_call_does_not_compile(tmp_path, arguments, says):
    lookup_model(tmp_path)
    body = "std::vector<float> v(2), y(2); int i[1]{};"
    body += f"CHECK(Model().run(dim::batch(1), {arguments}, out::y(y)) == Status::Ok);"
    assert says in run_program(tmp_path, body, status=1).stderr


def test_threads_share_a_const_model_and_each_has_its_own_failure(tmp_path):
    lookup_model(tmp_path)
    body = r"""
  const Model model;
  std::vector<int> faults(4);
  const auto work = [&](std::size_t number) {
    for (std::size_t rows = 5; rows < 400; ++rows) {
      std::vector<float> a(2 * rows, static_cast<float>(number)), b(2 * rows), y(2 * rows);
      std::vector<std::int32_t> index(rows);
      index[number] = 7;
      const auto batch = static_cast<std::int64_t>(rows);
      const Status status = rows % 2 ? model.run(batch, {a.data(), b.data(), index.data()}, {y.data()})
          : model.run(dim::batch(batch), in::a(a).strided(1, batch), in::b(b), in::index(index), out::y(y));
      faults[number] += status != Status::CheckFailed || y.back() != a.back() ||
                        model.failed_check().row != static_cast<std::int64_t>(number);
    }
  };
  std::vector<std::thread> threads;
  for (std::size_t i = 0; i < faults.size(); ++i) threads.emplace_back(work, i);
  for (std::thread& thread : threads) thread.join();
  CHECK(faults == std::vector<int>(4));
"""
    run_program(tmp_path, body, ("clang++-19", "-std=c++17", "-O1", "-fsanitize=thread"))


def test_fixed_sizes_are_constants_and_state_needs_its_own_model(tmp_path):
    graph = TextGraph()
    noise = graph.node("RandomUniform", graph.constant([2, 3], "int32"), dtype="type: DT_FLOAT")
    graph.node("Add", graph.input("x", [2, 3]), noise, name="y")
    ingot("compile", graph.save(tmp_path / "m.pbtxt"), "-o", tmp_path)
    body = """
  static_assert(Model::y_shape()[1] == 3);
  std::array<float, in::x::size> x{}, y{};
  %s Model model;
  CHECK(model.run(in::x(x), out::y(y)) == Status::Ok && y[5] > 0);
"""
    run_program(tmp_path, body % "")
    assert "const" in run_program(tmp_path, body % "const", status=1).stderr


def laid_out(array, layout, is_output):
    """A view of that shape into memory that ends at a guard page, and its two strides."""
    rows, width = (len(array), array[0].size) if array.ndim and array.size else (array.size, 1)
    down, across = {
        "columns": (1, rows + 3),
        "padded": (width + 2, 1),
        "sparse": (2, 2 * rows + 1),
        "dense": (width, 1),
    }[layout]
    memory = guarded([max((rows - 1) * down + (width - 1) * across + 1, 0)], array.dtype)
    memory[...] = 1
    view = np.lib.stride_tricks.as_strided(memory, (rows, width), (down * array.itemsize, across * array.itemsize))
    if not is_output:
        view[...] = array.reshape(rows, width)
    return memory, view, (memory.ctypes.data, down, across)


def run_strided(folder, library, inputs, layouts, status=0):
    """Checks that it gives the bits of the dense call, and writes nothing else."""
    wanted = library(inputs, status=status)
    code = ctypes.CDLL(str(folder / "libnet.so"))
    code.net_scratch_bytes_strided.restype = ctypes.c_size_t
    sizes = {
        axis: size
        for port in library.manifest["inputs"]
        for axis, size in zip(port["shape"], inputs[port["name"]].shape, strict=True)
    }
    dims = np.array([sizes[axis] for axis in library.manifest["dims"]], np.int64)
    sources = [laid_out(inputs[port["name"]], layouts[0], False) for port in library.manifest["inputs"]]
    targets = [laid_out(wanted[port["name"]], layouts[1], True) for port in library.manifest["outputs"]]
    scratch = guarded([code.net_scratch_bytes_strided(dims.ctypes)], np.uint8)
    tensors = [np.array([tensor for _, _, tensor in side], np.int64) for side in (sources, targets)]
    assert code.net_run_strided(dims.ctypes, tensors[0].ctypes, tensors[1].ctypes, None, scratch.ctypes) == status
    for (memory, view, _), port in zip(targets, library.manifest["outputs"], strict=True):
        assert view.tobytes() == wanted[port["name"]].tobytes()
        view[...] = 1
        assert np.all(memory == 1)
    return code, scratch


LAYOUTS = list(itertools.product(["columns", "padded", "sparse", "dense"], repeat=2))


@pytest.mark.parametrize("dtype", ["float32", "float64", "bool"])
def test_strides_give_the_bits_of_rows(tmp_path, dtype):
    graph = TextGraph()
    graph.node("ReverseV2", graph.input("x", [None, None], dtype), graph.constant([1], "int32"), name="y")
    library = Library(graph.save(tmp_path / "m.pbtxt"), tmp_path)
    random = np.random.default_rng(0)
    for rows, width, layouts in itertools.product([0, 1, 3, 4, 7, 65, 131], [1, 2, 3, 4, 5, 9], LAYOUTS):
        x = random.integers(2 if dtype == "bool" else 1000, size=(rows, width)).astype(dtype)
        run_strided(tmp_path, library, {"x": x}, layouts)


def test_strides_where_rows_interact_or_a_size_comes_from_the_data(tmp_path):
    graph = TextGraph()
    x = graph.input("x", [None, 2, 3])
    graph.node("Sub", x, graph.node("Mean", x, graph.constant(0, "int32")), name="centred")
    graph.node("Where", graph.node("Greater", x, graph.constant(-9)), name="places")
    library = Library(graph.save(tmp_path / "m.pbtxt"), tmp_path)
    x = np.random.default_rng(0).normal(size=(70, 2, 3)).astype(np.float32)
    x[5] = -10
    for layouts in LAYOUTS:
        run_strided(tmp_path, library, {"x": x}, layouts)


def test_strides_keep_the_row_of_a_failed_check_and_need_no_more_scratch_for_more_rows(tmp_path):
    graph = TextGraph()
    graph.node("Gather", graph.constant([1, 2, 3]), graph.input("index", [None, 5], "int32"), name="y")
    library = Library(graph.save(tmp_path / "m.pbtxt"), tmp_path)
    index = np.ones((5000, 5), np.int32)
    index[4321, 2] = 3
    code, scratch = run_strided(tmp_path, library, {"index": index}, ["columns"] * 2, status=1)
    row = ctypes.c_int64()
    code.net_failed_check(scratch.ctypes, ctypes.byref(row))
    assert row.value == 4321
    assert scratch.size == code.net_scratch_bytes_strided(np.array([50_000]).ctypes)


def test_a_network_on_columns(tmp_path):
    dense_model(tmp_path / "m.pbtxt")
    x = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)
    run_strided(tmp_path, Library(tmp_path / "m.pbtxt", tmp_path), {"x": x}, ["columns"] * 2)


def test_the_example_for_rdataframe(tmp_path):
    prefix = conda_python("root").parents[1]
    environment = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}", "CONDA_PREFIX": str(prefix)}
    ingot("compile", SPIRALS, "-o", tmp_path, "--name", "spirals")
    compiler, flags = (
        shell("root-config", *asked, env=environment).stdout.split() for asked in (["--cxx"], ["--cflags", "--libs"])
    )
    shell(*compiler, ROOT / "examples/rdataframe/main.cpp", "spirals.o", "-I.", *flags, cwd=tmp_path, env=environment)
    right, _, total, *_, threads, _ = shell(tmp_path / "a.out", env=environment).stdout.split()
    assert right == total
    assert int(threads) > 1 or os.cpu_count() == 1
