"""Runs the examples of the README and the docs as they stand, in a folder that holds what they name."""

import gzip
import re
import shutil
import sys
import textwrap

import numpy as np
import plain_forest
import pytest
import tensorflow as tf
from device import toolkit
from doc_pages import PAGES, blocks, commands, commands_in_the_checkout, with_ingot
from harness import BINARY, ROOT, SPIRALS, conda_python, shell
from launching import save_policy
from onnx import TensorProto, helper, save
from oracles import in_root

MAIN = """#include <cstdlib>
#include <iostream>
#include <vector>
{includes}
namespace tbb {{
template <class Task> void parallel_for(std::size_t i, std::size_t end, Task task) {{ while (i < end) task(i++); }}
}}
int main() {{
  const int64_t batch = 3;
  std::vector<float> x(15);
  {prelude}
  {body}
}}
"""


def program(page, prelude):
    lines = "".join(blocks(page, "cpp")).splitlines()
    includes = [line for line in lines if line.startswith("#")]
    return MAIN.format(
        includes="\n".join(includes), prelude=prelude, body="\n".join(line for line in lines if line not in includes)
    )


def saved_model(folder, *shape, keys=("serving_default",)):
    def compute(x):
        with tf.name_scope("sequential/dense"):
            return {"y": tf.nn.relu(x @ module.weights)}

    module = tf.Module()
    module.weights = tf.Variable(tf.ones([shape[-1], 5]))
    function = tf.function(compute).get_concrete_function(tf.TensorSpec(shape, name="x"))
    tf.saved_model.save(module, str(folder), dict.fromkeys(keys, function))
    return function, module


def onnx_model(path, output, *shape):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("x", output))
    graph = helper.make_graph([helper.make_node("Tanh", ["x"], [output])], "main", [x], [y])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def run_python(page, folder):
    code = "".join(blocks(page, "python"))
    shell(sys.executable, "-c", f"import ingot, numpy\narray = numpy.ones((3, 5))\n{code}", cwd=folder)


def run_cmake(page, folder, targets=""):
    (code,) = blocks(page, "cmake")
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\n{targets}\n{code}")
    package = shell(sys.executable, "-m", "ingot", "--cmake-dir").stdout.strip()
    shell("cmake", "-B", "cmake", f"-Dingot_DIR={package}", cwd=folder)
    shell("cmake", "--build", "cmake", cwd=folder)


def script(folder, name, text):
    """Makes a program that the page's commands find."""
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def readme(folder, run):
    saved_model(folder / "my_model", None, 5)
    (folder / "build").symlink_to(BINARY.parent)
    (folder / "main.cpp").write_text(program("README.md", "std::vector<float> y(15);"))
    run("./a.out")
    run_python("README.md", folder)
    run_cmake("README.md", folder, "add_executable(my_program main.cpp)")
    run("cmake/my_program")


def architecture(folder, run):
    (folder / "examples").symlink_to(ROOT / "examples")
    printed = run().stdout
    dumps = blocks("architecture.md", "text")
    assert len(dumps) == 7
    for dump in dumps:
        assert dump in printed
        printed = printed.partition(dump)[2]


def commands_page(folder, run):
    specs = [tf.TensorSpec([None, 4])] * 2
    score = tf.function(lambda user, item: user * item).get_concrete_function(*specs)
    tf.saved_model.save(tf.Module(), str(folder / "model"), score)
    run("grep users out/net.json")


def interface(folder, run):
    saved_model(folder / "model", None, 5)
    (folder / "main.cpp").write_text(program("interface.md", "std::vector<float> y(15);"))
    declarations, threads = blocks("interface.md", "c")
    executor, call = threads.split("\n\n")
    given = "float x[500] = {0}, y[500]; const int64_t dims[] = {100}; size_t workers = 2; void* state = NULL;"
    given += "const void* inputs[] = {x}; void* outputs[] = {y};"
    source = f'#include <stdlib.h>\n#include "net.h"\n{declarations}{executor}\n'
    source += f"int main(void) {{ {given}\n{call} return status; }}"
    (folder / "main.c").write_text(source)
    run("ingot compile model -o . && c++ main.cpp net.o && ./a.out && cc -fopenmp main.c net.o && ./a.out")


def install(folder, _run):
    shutil.copytree(SPIRALS.parent, folder, dirs_exist_ok=True)
    run_cmake("install.md", folder)
    assert "predicted 2" in shell(folder / "cmake/demo").stdout


def loading(folder, run):
    onnx_model(folder / "tagger.onnx", "y", "batch", 5)
    (folder / "main.cpp").write_text(program("loading.md", "const int64_t rows = batch;"))
    libraries = BINARY.parent / "lib"
    run(
        f"c++ -std=c++17 -I{ROOT}/include main.cpp -L{libraries} -Wl,-rpath,{libraries} -lingot_runtime",
        "./a.out | grep 'x float32'",
    )


def python(folder, _run):
    onnx_model(folder / "tagger.onnx", "y", "batch", 5)
    run_python("python.md", folder)


def from_tfcompile(folder, run):
    saved_model(folder / "model", 1, 5)
    (folder / "main.cpp").write_text('#include "net.h"\nint main() { return !my::Net().Run(); }')
    run("./a.out")


def from_cms_tfaot(folder, run):
    saved_model(folder / "model", None, 4, keys=["predict"])
    config = """\
        model: {name: test_simple, version: "1.0", saved_model: model, serving_key: predict}
        compilation: {batch_sizes: [1, 2]}"""
    (folder / "aot_config.yaml").write_text(textwrap.dedent(config))
    (folder / "main.cpp").write_text(program("from-cms-tfaot.md", "const tfaot::FloatArrays rows(3, {1, 2, 3, 4});"))
    # SCRAM comes only with CMSSW. In its place, this looks for a tool in the file.
    script(folder, "scram", "grep '<tool name=' $2")
    run("c++ -std=c++17 -I$(ingot compat --include-dir) -Iout/include main.cpp out/lib/*.o", "./a.out")


def tensorflow(folder, run):
    saved_model(folder / "model", None, 5)
    run("test -f out/net.o")


def tflite(folder, run):
    def convert(name, function):
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
        (folder / name).write_bytes(converter.convert())

    convert("model.tflite", tf.function(tf.tanh).get_concrete_function(tf.TensorSpec([1, 4])))
    convert("old.tflite", tf.function(lambda input: -input).get_concrete_function(tf.TensorSpec([1, 8, 8, 3])))
    saved_model(folder / "policy", 1, 5, keys=["action"])
    (folder / "policy.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "policy")).convert())
    run("grep 224 out/net.json")


def onnx(folder, run):
    onnx_model(folder / "model.onnx", "logits", "batch", "particles")
    run("grep 50 out/net.json")


def checking(folder, run):
    shutil.copytree(SPIRALS, folder / "model")
    (folder / "build").symlink_to(BINARY.parent)
    run("test -f out/net.o")


def forests(folder, run):
    tree = plain_forest.random_tree(np.random.default_rng(0), 2, 3)
    text = plain_forest.as_tmva([tree], 2).replace('"v1"', '"pt"')
    (folder / "weights.xml.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "main.cpp").write_text(program("forests.md", ""))
    stump = {"fCutIndices": [3], "fCutVals": [0.5], "fLeftIndices": [0], "fRightIndices": [-1], "fResponses": [1, 2]}
    in_root(folder, "write_gbr_forest", trees=[stump], initial=0, key="EBCorrection")
    (folder / "forest.root").rename(folder / "regression.root")
    # The page's Python has both ROOT and Ingot. Here it has only the script.
    (folder / "ingot_script/ingot").mkdir(parents=True)
    shutil.copy(ROOT / "python/ingot/gbrforest.py", folder / "ingot_script/ingot")
    python = conda_python("root")
    script(folder, "python", f'PATH={python.parent}:$PATH PYTHONPATH=ingot_script exec {python} "$@"')
    run("c++ -Iout main.cpp out/net.o", "./a.out", "ingot inspect forest.xml | grep r9")


def mlgo(folder, run):
    save_policy(
        folder / "policy", lambda callee_users: tf.zeros_like(callee_users), callee_users=tf.TensorSpec([1], tf.int64)
    )
    (folder / "main.cpp").write_text(
        "static int small(int n) { return n + 1; }\nint main(int n, char**) { return small(n) - 2; }"
    )
    project = "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nadd_executable(program main.cpp)"
    (folder / "CMakeLists.txt").write_text(project)
    run("cmake --build build", "build/program", "nm build/program | grep small")


def performance(folder, run):
    shutil.copytree(SPIRALS, folder / "model")
    assert "(vector)" in run().stdout


def extending(_folder, _run):
    """Its entries are those of the real tables."""
    tables = "".join(file.read_text() for file in ROOT.glob("src/import/*/ops/*.cpp"))
    for line in "".join(blocks("extending.md", "cpp")).splitlines():
        assert line.partition("//")[0].strip() in tables


def recommenders(folder, run):
    (folder / "examples").symlink_to(ROOT / "examples")
    printed = run().stdout
    model = tf.saved_model.load(str(ROOT / "examples/recommender/model"))
    wanted = model.signatures["serving_default"](
        query=tf.constant(["Hot tea, outdoors!"]), owned=tf.constant(["stove"])
    )
    pairs = zip(wanted["product"][0].numpy(), wanted["score"][0].numpy(), strict=True)
    assert printed == ", ".join(f"{name.decode()} {score:.3f}" for name, score in pairs) + "\n"


def gpu(folder, run):
    saved_model(folder / "model", None, 5)
    (code,) = blocks("gpu.md", "cuda")
    (folder / "main.cu").write_text(code)
    run(f"{toolkit('nvcc')} -std=c++17 -Iout main.cu out/net.o")


def mlgo_training(folder, run):
    (folder / "main.cpp").write_text("#include <map>\nint main(int n, char**) { return std::map<int, int>()[n]; }\n")
    (folder / "main_test.cpp").write_text("int main() {}\n")
    targets = "add_executable(program main.cpp)\nadd_executable(check main_test.cpp)\n"
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\n{targets}")
    flags = ["-DCMAKE_CXX_COMPILER=clang++-19", "-DCMAKE_CXX_FLAGS=-Oz", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    shell("cmake", "-B", "build", *flags, cwd=folder)
    shell("cmake", "--build", "build", cwd=folder)
    shutil.copy(folder / "build/program", folder / "before")
    run("build/program")
    rows = shell("size", "before", "build/program", cwd=folder).stdout.splitlines()[1:]
    before, after = (int(row.split()[0]) for row in rows)
    assert after < before


SET_UPS = {
    "README.md": readme,
    "architecture.md": architecture,
    "commands.md": commands_page,
    "extending.md": extending,
    "forests.md": forests,
    "from-cms-tfaot.md": from_cms_tfaot,
    "from-tfcompile.md": from_tfcompile,
    "gpu.md": gpu,
    "install.md": install,
    "interface.md": interface,
    "loading.md": loading,
    "mlgo-training.md": mlgo_training,
    "mlgo.md": mlgo,
    "onnx.md": onnx,
    "performance.md": performance,
    "python.md": python,
    "recommenders.md": recommenders,
    "tensorflow.md": tensorflow,
    "testing.md": checking,
    "tflite.md": tflite,
}


@pytest.mark.parametrize("page", SET_UPS)
def test_examples(page, tmp_path):
    def run(*checks):
        """The page's commands, and then these."""
        return shell("bash", "-ec", "\n".join([*commands(page), *checks]), cwd=tmp_path, env=with_ingot(tmp_path))

    SET_UPS[page](tmp_path, run)


@pytest.mark.parametrize("line", [line for line in commands_in_the_checkout() if line.startswith("INGOT_")])
def test_long_runs_with_smaller_counts(line):
    printed = shell("bash", "-ec", re.sub(r"(POINTS|GRAPHS)=\d+", r"\1=20", line), cwd=ROOT).stdout
    assert re.search(r"PASSED  \] [1-9]|\d+ passed", printed)


# test_docs_long.py has the walk-through for ml-compiler-opt, and the commands that start with `make`.
@pytest.mark.parametrize("page", sorted(PAGES.keys() - SET_UPS.keys() - {"mlgo-upstream.md"}))
def test_other_pages_have_no_examples(page):
    assert not commands(page) + blocks(page, r"\w+")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", PAGES[page].read_text()):
        linked = PAGES[page].parent / (target or page)
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
