"""Two models of one name, each in a library of its own, opened with RTLD_GLOBAL."""

import shutil

import numpy as np
import pytest
from harness import assert_matches, ingot, shell
from text_graph import dense_model

WIDTHS = {"a": 4, "b": 20}
X = np.float32([[-1, -0.5, 0, 0.5, 1]])
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow"]

HOST = """
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* plugin = dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL);
    if (!plugin) return fputs(dlerror(), stderr), 1;
    const float x[] = {-1, -0.5f, 0, 0.5f, 1};
    float y[8][20] = {{0}};
    ((void (*)(const float*, float (*)[20]))dlsym(plugin, "produce"))(x, y);
    for (int j = 0; j < 160; ++j) printf("%.9g ", y[j / 20][j % 20]);
  }
}
"""

C_PLUGIN = """
#include "net.h"
static int (*const by_address)(const int64_t*, const void* const*, void* const*, void*, void*) = net_run;
static _Alignas(64) char scratch[65536];
void produce(const float* x, float (*y)[20]) {
  const int64_t dims[] = {1};
  const void* inputs[] = {x};
  void* outputs[] = {y[0], y[1], y[2]};
  net_run(dims, inputs, outputs, NULL, scratch);
  by_address(dims, inputs, outputs + 1, NULL, scratch);
  net_run_parallel(dims, inputs, outputs + 2, NULL, scratch, 1, NULL, NULL);
}
"""

# Each way to hold a model leaves symbols that both plugins would define. A plugin supplies `Model` and `score`.
CPP_PLUGIN = """
#include <memory>
#include <vector>
%s
struct Helper {
  template <class M>
  static void apply(const float* x, float* y) { M model; score(model, x, y); }
};
Model global;
Model& instance() { static Model model; return model; }
extern "C" void produce(const float* x, float (*y)[20]) {
  Model local;
  score(local, x, y[0]);
  score(*std::make_unique<Model>(), x, y[1]);
  score(*std::make_shared<Model>(), x, y[2]);
  score(std::vector<Model>(2)[1], x, y[3]);
  Helper::apply<Model>(x, y[4]);
  score(global, x, y[5]);
  score(instance(), x, y[6]);
}
"""
OWN_CLASS = """
#include "net.hpp"
using Model = net::Model;
void score(Model& model, const float* x, float* y) { (void)model.run(1, {x}, {y}); }
"""
XLA_CLASS = """
#include "net.h"
using Model = my::Net;
void score(Model& model, const float* x, float* y) {
  model.set_arg0_data(x);
  model.Run();
  std::copy_n(model.result0_data(), model.result0_count(), y);
}
"""
TFAOT_CLASS = """
#include "PhysicsTools/TensorFlowAOT/interface/Model.h"
#include "model.h"
using Model = tfaot::Model<tfaot_model::net>;
void score(Model& model, const float* x, float* y) {
  const auto [rows] = model.run<tfaot::FloatArrays>(1, tfaot::FloatArrays{{x, x + 5}});
  std::copy(rows[0].begin(), rows[0].end(), y);
}
"""
TOOLCHAINS = [["g++"], ["clang++-19", "-fuse-ld=lld"]]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A folder that holds the host and a folder for each model, and the models' results."""
    folder, wanted = tmp_path_factory.mktemp("plugins"), {}
    shell("cc", "-xc", "-", "-o", folder / "host", "-ldl", input=HOST)
    for seed, (name, width) in enumerate(WIDTHS.items()):
        wanted[name] = dense_model(folder / f"{name}.pbtxt", seed, width)(X)[0]
        ingot("compile", folder / f"{name}.pbtxt", "-o", folder / name, "--shared", "--cpu=native")
    return folder, wanted


def assert_each_runs_its_own(models, plugins, ways):
    folder, wanted = models
    found = np.float32(shell(folder / "host", *plugins).stdout.split()).reshape(2, 8, 20)
    for rows, (name, width) in zip(found, WIDTHS.items(), strict=True):
        assert_matches(rows[:ways], np.tile(np.pad(wanted[name], (0, 20 - width)), (ways, 1)))


def build_plugins(command, source, folders, output):
    for folder in folders:
        words = [*STRICT, "-shared", "-fPIC", f"-I{folder}", "-", "-xnone", *folder.glob("*.o")]
        shell(*command, *words, "-o", output / f"lib{folder.name}.so", input=source)
    return [output / f"lib{folder.name}.so" for folder in folders]


@pytest.mark.parametrize("compiler", [["gcc"], ["gcc", "-O2", "-flto"], ["clang-19", "-fuse-ld=lld"]])
def test_from_c(models, tmp_path, compiler):
    plugins = build_plugins([*compiler, "-xc"], C_PLUGIN, [models[0] / name for name in WIDTHS], tmp_path)
    assert_each_runs_its_own(models, plugins, 3)


def test_each_model_in_a_library_behind_its_plugin(models, tmp_path):
    for name in WIDTHS:
        core, folder = tmp_path / f"libcore_{name}.so", models[0] / name
        shell("cc", "-shared", folder / "net.o", "-o", core)
        shell(
            "cc", "-shared", "-fPIC", f"-I{folder}", "-xc", "-", "-xnone", core, "-o", tmp_path / name, input=C_PLUGIN
        )
    assert_each_runs_its_own(models, [tmp_path / name for name in WIDTHS], 3)


@pytest.mark.parametrize("compiler", TOOLCHAINS)
def test_from_cpp(models, tmp_path, compiler):
    folders = [models[0] / name for name in WIDTHS]
    plugins = build_plugins([*compiler, "-std=c++17", "-xc++"], CPP_PLUGIN % OWN_CLASS, folders, tmp_path)
    assert_each_runs_its_own(models, plugins, 7)


@pytest.mark.parametrize("compiler", TOOLCHAINS)
def test_through_the_class_of_tfcompile(models, tmp_path, compiler):
    (tmp_path / "config.pbtxt").write_text(
        'feed { id { node_name: "x" } shape { dim { size: 1 } dim { size: 5 } } } fetch { id { node_name: "y" } }'
    )
    tools = ingot("compat", "--bin-dir").stdout.strip()
    for name in WIDTHS:
        (tmp_path / name).mkdir()
        flags = [f"--graph={models[0] / name}.pbtxt", "--config=../config.pbtxt", "--cpp_class=my::Net"]
        shell(f"{tools}/tfcompile", *flags, "--out_header=net.h", cwd=tmp_path / name)
    folders = [tmp_path / name for name in WIDTHS]
    plugins = build_plugins([*compiler, "-std=c++17", "-xc++"], CPP_PLUGIN % XLA_CLASS, folders, tmp_path)
    assert_each_runs_its_own(models, plugins, 7)


def test_through_the_wrapper_of_cms_tfaot(models, tmp_path):
    ports = (
        'inputs { key: "x" value { name: "x:0" dtype: DT_FLOAT tensor_shape { dim { size: -1 } dim { size: 5 } } } }'
    )
    ports += 'outputs { key: "y" value { name: "y:0" dtype: DT_FLOAT } }'
    tools, headers = (ingot("compat", flag).stdout.strip() for flag in ("--bin-dir", "--include-dir"))
    for name in WIDTHS:
        saved = tmp_path / f"saved_{name}"
        saved.mkdir()
        graph = (models[0] / f"{name}.pbtxt").read_text()
        (saved / "saved_model.pbtxt").write_text(
            f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {graph} }}'
            f'signature_def {{ key: "serving_default" value {{ {ports} }} }} }}'
        )
        config = f"model: {{name: net, version: 1, saved_model: {saved}}}\ncompilation: {{batch_sizes: [1, 2]}}"
        (saved / "config.yaml").write_text(config)
        shell(f"{tools}/cms_tfaot_compile", "-c", saved / "config.yaml", "-o", tmp_path / name)
    command = ["g++", "-std=c++17", f"-I{headers}", "-xc++"]
    plugins = build_plugins(command, CPP_PLUGIN % TFAOT_CLASS, [tmp_path / name for name in WIDTHS], tmp_path)
    assert_each_runs_its_own(models, plugins, 7)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("code", [["-fno-pie", "-no-pie"], ["-fpie", "-pie"]])
def test_a_program_follows_its_library_to_another_model(models, tmp_path, linker, code):
    """The library is the user's own at first, and then the one that `--shared` wrote for the other model."""
    folder, wanted = models
    shell("cc", "-shared", folder / "a/net.o", f"-fuse-ld={linker}", "-o", tmp_path / "libnet.so")
    main = "#include <stdio.h>\nint main(void) { static const float x[] = {-1, -.5f, 0, .5f, 1}; static float y[3][20];"
    main += 'produce(x, y); for (int i = 0; i < 20; ++i) printf("%.9g ", y[1][i]); }'
    flags = [*code, f"-fuse-ld={linker}", f"-I{folder}/a", "-L.", "-lnet", f"-Wl,-rpath,{tmp_path}"]
    shell("cc", "-xc", "-", *flags, "-o", "program", input=C_PLUGIN + main, cwd=tmp_path)
    assert_matches(np.float32(shell(tmp_path / "program").stdout.split()[:4]), wanted["a"])
    shutil.copy(folder / "b/libnet.so", tmp_path)
    assert_matches(np.float32(shell(tmp_path / "program").stdout.split()), wanted["b"])
