"""What `compile` writes, used from C and C++ as a user would."""

import ctypes
import json
import os
import subprocess

import numpy as np
import onnx
import plain_forest
import pytest
from harness import ROOT, Library, assert_matches, ingot, shell
from text_graph import TextGraph, dense_model

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow"]
X = np.linspace(-1, 1, 15, dtype=np.float32).reshape(3, 5)
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86 code")

C_CLIENT = """
#include <stdio.h>
#include <stdlib.h>
#include "first.h"
#include "second.h"

int main(void) {
  float x[15], y[2][60];
  for (int i = 0; i < 15; ++i) x[i] = (float)(i - 7) / 7;
  int64_t dims[first_dims_count];
  dims[first_dim_batch] = 3;
  const void* inputs[first_inputs_count];
  inputs[first_in_x] = x;
  void* scratch = aligned_alloc(64, first_scratch_bytes(dims) + second_scratch_bytes(dims) + 64);
  void* outputs[2] = {y[0], y[1]};
  const int status = first_run(dims, inputs, &outputs[0], NULL, scratch);
  if (status != 0) return status;
  if (second_run(dims, inputs, &outputs[1], NULL, scratch) != 0) return 9;
  free(scratch);
  fwrite(y, sizeof y, 1, stdout);
  return 0;
}
"""


def build_c_client(folder, *flags):
    references = []
    for seed, name in enumerate(["first", "second"]):
        references.append(dense_model(folder / f"{name}.pbtxt", seed)(X))
        ingot("compile", folder / f"{name}.pbtxt", "-o", folder, "--name", name, *flags)
    (folder / "main.c").write_text(C_CLIENT)
    subprocess.run(["cc", "-std=c11", *STRICT, "main.c", "first.o", "second.o", "-o", "client"], cwd=folder, check=True)
    return folder / "client", np.stack(references)


def test_two_models_link_into_a_c_program_without_libm(tmp_path):
    client, wanted = build_c_client(tmp_path)
    assert_matches(np.frombuffer(subprocess.check_output([client]), np.float32).reshape(2, 3, 20), wanted)
    symbols = subprocess.check_output(["nm", "-g", "--format=just-symbols", tmp_path / "first.o"], text=True).split()
    functions = ["enable_amx", "failed_check", "init_state", "manifest", "output_shape", "run"]
    functions += ["run_parallel", "run_strided", "scratch_bytes", "scratch_bytes_parallel", "scratch_bytes_strided"]
    functions += ["state_bytes", "task_count"]
    fingerprint = symbols[1][-17:]
    assert symbols == [f"first_{function}{suffix}" for function in functions for suffix in ("", fingerprint)]


@on_x86
@pytest.mark.parametrize("processor", ["core2duo", "SandyBridge", "Haswell", "Haswell,-xsave"])
def test_dispatch_picks_a_level_that_the_processor_has(tmp_path, processor):
    client, wanted = build_c_client(tmp_path)
    output = subprocess.check_output(["qemu-x86_64", "-cpu", processor, client], stderr=subprocess.DEVNULL)
    assert_matches(np.frombuffer(output, np.float32).reshape(2, 3, 20), wanted)


@on_x86
def test_a_processor_below_every_level_gets_status_3(tmp_path):
    client, _ = build_c_client(tmp_path, "--cpu", "x86-64-v3,x86-64-v4")
    for processor, status in [("SandyBridge", 3), ("Haswell", 0)]:
        assert subprocess.run(["qemu-x86_64", "-cpu", processor, client], capture_output=True).returncode == status


@pytest.mark.parametrize("compiler", [["g++", "-std=gnu++17"], ["g++", "-std=c++20"], ["clang++-19", "-std=c++20"]])
def test_any_tensor_name_gives_a_usable_class(tmp_path, compiler):
    names = ["20036", "class", "a/b", "a_b", "errno", "EOF", "Inputs", "_x", 'e*/v"il\n??/', "größe"]
    graph = TextGraph()
    scaled = [graph.node("Mul", graph.input(name, [None, 2]), graph.constant(2**i)) for i, name in enumerate(names)]
    total = graph.node("AddN", *scaled, name="run", N=f"i: {len(names)}")
    graph.node("Greater", total, graph.constant(5000), name="shape")
    flags = [f"--feed={name}" for name in names] + ["--fetch=run", "--fetch=shape"]
    ingot("compile", graph.save(tmp_path / "model.pbtxt"), "-o", tmp_path, *flags)
    assert [port["name"] for port in json.loads((tmp_path / "net.json").read_text())["inputs"]] == names

    (tmp_path / "main.cpp").write_text("""
#include <cerrno>
#include <cstdio>
#include "net.hpp"
int main() {
  float v[10][2], total[2];
  bool large[2];
  for (int i = 0; i < 10; ++i) v[i][0] = static_cast<float>(i), v[i][1] = 1;
  net::Inputs in;
  in.t20036 = v[0], in.class_ = v[1], in.a_b_2 = v[2], in.a_b = v[3], in.errno_ = v[4], in.EOF_ = v[5];
  in.Inputs_2 = v[6], in.x = v[7], in.e_v_il_ = v[8], in.gr_e = v[9];
  net::Model model;
  if (model.run(-1, in, {total, large}) != net::Status::InvalidSizes) return 1;
  if (model.run(1, in, {total, large}) != net::Status::Ok) return 2;
  std::printf("%g %g %d %d %d", total[0], total[1], large[0], large[1], static_cast<int>(net::Model::run_shape(9)[0]));
}
""")
    subprocess.run([*compiler, *STRICT, "main.cpp", "net.o", "-o", "client"], cwd=tmp_path, check=True)
    weighted = sum(i * 2**i for i in range(10))
    assert subprocess.check_output([tmp_path / "client"], text=True) == f"{weighted} 1023 1 0 9"


def test_an_output_may_be_named_like_the_result_of_another(tmp_path):
    graph = TextGraph()
    x = graph.input("x", [None])
    graph.node("Where", graph.node("Greater", x, graph.constant(0)), name="y")
    graph.node("Neg", x, name="y_result")
    ingot("compile", graph.save(tmp_path / "model.pbtxt"), "-o", tmp_path, "--fetch=y", "--fetch=y_result")
    (tmp_path / "main.cpp").write_text("""
#include "net.hpp"
int main() {
  float x[] = {1, -1, 2}, negated[3];
  std::int64_t places[3];
  net::Model model;
  if (model.run(3, {x}, {places, negated}) != net::Status::Ok) return 1;
  return model.y_result_shape(3)[0] == 3 && model.y_result_2_shape(3)[0] == 2 ? 0 : 2;
}
""")
    shell("g++", "-std=c++17", *STRICT, "main.cpp", "net.o", "-o", "client", cwd=tmp_path)
    shell(tmp_path / "client")


def test_a_tensor_hides_no_function_of_the_row_header(tmp_path):
    tree = plain_forest.random_tree(np.random.default_rng(0), 1, 2)
    model = onnx.load_from_string(plain_forest.as_onnx([tree], 1))
    model.graph.input[0].name = model.graph.node[0].input[0] = "bits_as"
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    ingot("compile", tmp_path / "model.onnx", "-o", tmp_path, "--device=cuda")
    shell("g++", "-std=c++17", "-fsyntax-only", "-xc++", tmp_path / "net_row.hpp")


def test_headers_compile_for_a_model_with_no_inputs_or_axes(tmp_path):
    graph = TextGraph()
    graph.node("Neg", graph.constant(2), name="y")
    ingot("compile", graph.save(tmp_path / "model.pbtxt"), "-o", tmp_path)
    (tmp_path / "main.cpp").write_text(
        '#include "net.hpp"\n'
        "int main() { float y = 0; return net::Model().run({}, {&y}) == net::Status::Ok && y == -2 ? 0 : 1; }\n"
    )
    subprocess.run(["g++", "-std=c++17", *STRICT, "main.cpp", "net.o", "-o", "client"], cwd=tmp_path, check=True)
    subprocess.run(["cc", "-std=c99", *STRICT, "-fsyntax-only", "-xc", "net.h"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "client"]).returncode == 0


def test_manifest_and_invalid_sizes(tmp_path):
    graph = TextGraph()
    x = graph.input("x", [None, 3])
    graph.node("Reshape", x, graph.constant([-1], "int32"), name="flat")
    library = Library(graph.save(tmp_path / "model.pbtxt"), tmp_path)
    manifest = library.manifest
    assert (manifest["abi"], manifest["dims"], manifest["min_dims"]) == (1, ["batch"], [0])
    assert manifest["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", 3]}]
    assert manifest["outputs"] == [{"name": "flat", "dtype": "float32", "shape": ["output0_axis0"]}]
    library.c.net_manifest.restype = ctypes.c_char_p
    assert library.c.net_manifest() == (tmp_path / "net.json").read_bytes()
    assert library.c.net_state_bytes() == 0
    assert_matches(library({"x": X.reshape(5, 3)})["flat"], X.ravel())

    for batch in (-1, 2**31, -(2**63)):
        assert library.c.net_run((ctypes.c_int64 * 1)(batch), None, None, None, None) == 2
    assert library.c.net_run((ctypes.c_int64 * 1)(0), None, None, None, None) == 0
    assert library.c.net_output_shape((ctypes.c_int64 * 1)(1), ctypes.c_size_t(1), None) == 2
    assert b"NEEDED" not in subprocess.check_output(["readelf", "-d", tmp_path / "libnet.so"])


def test_scratch_does_not_grow_with_independent_rows(tmp_path):
    library = Library(ROOT / "examples/spirals/model", tmp_path)
    sizes = {library.c.net_scratch_bytes((ctypes.c_int64 * 1)(batch)) for batch in (64, 10**6)}
    assert len(sizes) == 1
    assert 0 < sizes.pop() < 64_000


def test_a_wild_index_is_clamped_and_reported(tmp_path):
    table = np.arange(12, dtype=np.float32).reshape(4, 3)
    graph = TextGraph()
    graph.node(
        "GatherV2", graph.constant(table), graph.input("i", [None], "int64"), graph.constant(0, "int32"), name="y"
    )
    library = Library(graph.save(tmp_path / "model.pbtxt"), tmp_path)
    assert_matches(library({"i": np.array([3, 0, 1])})["y"], table[[3, 0, 1]])
    for wild, nearest in [(4, 3), (-1, 0), (2**62, 3), (-(2**63), 0), (2**32 + 1, 3)]:
        for batch in (1, 19):
            indices = np.array([1] * (batch - 1) + [wild])
            assert_matches(library({"i": indices}, status=1)["y"], table[[1] * (batch - 1) + [nearest]])


def test_the_class_names_the_failed_check(tmp_path):
    graph = TextGraph()
    graph.node("FloorDiv", graph.constant(6, "int32"), graph.input("x", [None], "int32"), name="y")
    ingot("compile", graph.save(tmp_path / "model.pbtxt"), "-o", tmp_path)
    source = """
#include <cstdio>
#include "net.hpp"
int main() {
  net::Model model;
  int x[] = {1, 2, 0}, y[3];
  for (const int batch : {3, 2}) {
    const bool failed = model.run(batch, {x}, {y}) == net::Status::CheckFailed;
    std::printf("%d [%s] %d\\n", failed, model.failed_check().text, static_cast<int>(model.failed_check().row));
  }
}
"""
    shell("c++", "-std=c++17", *STRICT, "-xc++", "-", "-xnone", "net.o", input=source, cwd=tmp_path)
    assert shell(tmp_path / "a.out").stdout == "1 [node 'y': an integer is divided by zero] 2\n0 [] -1\n"


def test_the_same_model_gives_the_same_bytes(tmp_path):
    for folder in "ab":
        ingot("compile", ROOT / "examples/spirals/model", "-o", tmp_path / folder, "--shared")
    for file in ("net.o", "net.h", "net.hpp", "net.json", "libnet.so"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "ppc64le-linux-gnu"])
def test_other_architectures_give_the_same_bits(tmp_path, triple):
    """The client uses no C library, so it needs no cross toolchain beyond clang."""
    model = ROOT / "examples/spirals/model"
    points = np.random.default_rng(0).normal(size=(70, 2)).astype(np.float32)
    wanted = Library(model, tmp_path / "host", "--reproducible")({"point": points})["probability"]
    ingot("compile", model, "-o", tmp_path, "--reproducible", "--target", triple)
    expected = ",".join(map(str, wanted.view(np.uint32).ravel()))
    (tmp_path / "main.c").write_text(f"""
#include "net.h"
static const float points[] = {{{",".join(float(value).hex() for value in points.ravel())}}};
static const uint32_t wanted[] = {{{expected}}};
static uint32_t found[210];
static _Alignas(64) char scratch[65536];
void _start(void) {{
  const int64_t batch = 70;
  const void* inputs[] = {{points}};
  void* outputs[] = {{found}};
  long status = net_run(&batch, inputs, outputs, 0, scratch);
  for (int i = 0; i < 210; ++i) status |= found[i] == wanted[i] ? 0 : 8;
#ifdef __aarch64__
  __asm__ volatile("mov x0, %0; mov x8, 93; svc 0" ::"r"(status));
#else
  __asm__ volatile("mr 3, %0; li 0, 1; sc" ::"r"(status));
#endif
}}
""")
    link = ["clang-19", f"--target={triple}", "-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld"]
    subprocess.run([*link, "main.c", "net.o", "-o", "client"], cwd=tmp_path, check=True)
    assert subprocess.run([f"qemu-{triple.split('-')[0]}", tmp_path / "client"]).returncode == 0


@on_x86
def test_the_end_of_an_open_axis_is_one_masked_access(tmp_path):
    graph = TextGraph()
    graph.node("Neg", graph.input("x", [3, None]), name="y")
    ingot("compile", graph.save(tmp_path / "model.pbtxt"), "-o", tmp_path, "--cpu", "x86-64-v4")
    code = subprocess.check_output(["objdump", "-d", tmp_path / "net.o"], text=True)
    assert 1 <= code.count("{%k") <= 3
