"""saved_model_cli and the cmsml tools, beside the real ones."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness import SPIRALS, assert_matches, lacking, load_arrays, save_arrays, shell
from tools import build_and_run, folder_of, tool, with_tools

REAL_CLI = Path(sys.executable).with_name("saved_model_cli")
TENSORFLOW = Path(tf.__file__).parent
CLIENT = Path(__file__).with_name("class_client.cpp")


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    module = tf.Module()
    module.kernel = tf.Variable(np.zeros((3, 2), np.float32), name="dense/kernel")
    module.bias = tf.Variable([0.5, -0.25], name="bias")
    module.total = tf.Variable([10.0, 20.0], name="total")

    @tf.function
    def call(x, Step, unused):
        y = tf.reduce_sum(x[:, :, None] * module.kernel, 1) + module.bias
        total = module.total.assign_add(tf.reduce_sum(y, 0))
        return {"z/out": y + total, "count": Step + 1, "positive": y > 0}

    specs = [tf.TensorSpec([2, 3], name="x"), tf.TensorSpec([], tf.int32, "Step"), tf.TensorSpec([1], name="unused")]
    folder = tmp_path_factory.mktemp("counter")
    tf.saved_model.save(module, str(folder), call.get_concrete_function(*specs))
    return folder


def aot_flags(model, prefix="counter", name="outer::inner::Counter"):
    return ["aot_compile_cpu", "--dir", model, "--tag_set", "serve", f"--output_prefix={prefix}", "--cpp_class", name]


def test_one_program_prints_the_same_with_tensorflows_class_and_ours(counter, tmp_path):
    if not tf.__version__.startswith("2.19."):
        lacking("after 2.19, TensorFlow's own class needs more of XLA than these sources")
    flags = [*aot_flags(counter), "--variables_to_feed", "dense/kernel,total", "--multithreading", "false"]
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    theirs.mkdir()
    ours.mkdir()
    shell(REAL_CLI, *flags, cwd=theirs)
    sources = TENSORFLOW / "xla_aot_runtime_src"
    runtime = ["tensorflow/compiler/tf2xla/xla_compiled_cpu_function.cc", "xla/cpu_function_runtime.cc"]
    runtime += ["xla/executable_run_options.cc", "xla/service/custom_call_status.cc"]
    runtime += ["xla/service/cpu/runtime_custom_call_status.cc"]
    (theirs / "runtime.cc").write_text("".join(f'#include "{name}"\n' for name in runtime) + f'#include "{CLIENT}"\n')
    includes = ["-I.", f"-I{sources}", f"-I{TENSORFLOW / 'include'}", "-ffunction-sections", "-Wl,--gc-sections"]
    shell("g++", "-std=c++17", "-w", *includes, "runtime.cc", "counter.o", "counter_metadata.o", cwd=theirs)

    assert "'unused'" in tool("saved_model_cli", *flags, cwd=ours).stderr
    assert {path.name for path in ours.iterdir()} <= {path.name for path in theirs.iterdir()}
    library = [f"-L{folder_of('--lib-dir')}", f"-Wl,-rpath,{folder_of('--lib-dir')}", "-ltf_xla_runtime"]
    printed = build_and_run(ours, CLIENT.read_text(), "counter.o", "counter_metadata.o", *library)
    assert printed == shell(theirs / "a.out").stdout
    assert len(printed.splitlines()) == 12


def test_a_frozen_variable_keeps_its_writes_and_tensors_are_sorted(counter, tmp_path):
    tool("saved_model_cli", *aot_flags(counter, "deep/er/c", "C"), cwd=tmp_path)
    (tmp_path / "main.cpp").write_text("""
#include <cstdio>
#include "deep/er/c.h"
int main() {
  C model;
  for (int i = 0; i < 2 && model.Run(); ++i) std::printf("%g ", model.result2(0, 0));
  std::printf("%s %s %s", model.GetArgName(0), model.GetArgName(1), model.GetResultName(0));
}""")
    shell("g++", "main.cpp", "deep/er/c.o", cwd=tmp_path)  # The header stands alone.
    assert shell(tmp_path / "a.out").stdout == "11.5 12.5 feed_Step feed_x fetch_count"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--signature_def_key", "nope"], 1, "serving_default"),
        (["--variables_to_feed", "nope"], 1, "dense/kernel"),
        (["--tag_set", "train"], 1, "serve"),
        (["--cpp_class", "a::b-c"], 1, "not the name of a C\\+\\+ class"),
        (["--target_cpu", "z80"], 1, "z80"),
        (["--dir", SPIRALS], 1, "unknown size"),
        (["--cpp_class="], 2, "cpp_class"),
    ],
)
def test_refusals_write_nothing(counter, tmp_path, flags, status, message):
    assert re.search(message, tool("saved_model_cli", *aot_flags(counter), *flags, status=status, cwd=tmp_path).stderr)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "machine", "has_avx2", "has_fma"),
    [
        ([], "X86-64", True, True),
        (["--target_cpu", "haswell"], "X86-64", True, True),
        (["--target_cpu", "x86-64-v2"], "X86-64", False, False),
        (["--target_triple", "aarch64-unknown-linux-gnu"], "AArch64", False, False),
        (["--target_triple=powerpc64le-unknown-linux-gnu"], "PowerPC64", False, False),
    ],
)
def test_targets(tmp_path, flags, machine, has_avx2, has_fma):
    flags = " ".join(["--target_triple x86_64-pc-linux", *flags])
    tool("cmsml_compile_tf_graph", SPIRALS, tmp_path, "-b", 8, "-c", "m", "M", "-f", flags)
    for name in ("m.o", "m_metadata.o"):
        assert machine in shell("readelf", "-h", tmp_path / "aot" / name).stdout
    code = shell("llvm-objdump-19", "-d", tmp_path / "aot/m.o").stdout
    assert ("%ymm" in code, "vfmadd" in code) == (has_avx2, has_fma)
    assert (b'"reproducible": true' in (tmp_path / "aot/m.o").read_bytes()) == ("--target_cpu" not in flags)


def real_cli(capsys, *arguments):
    """In this process, which has TensorFlow loaded already."""
    from absl import flags
    from tensorflow.python.tools import saved_model_cli

    flags.FLAGS.unparse_flags()
    capsys.readouterr()
    parsed = saved_model_cli.create_parser().parse_args(list(map(str, arguments)))
    parsed.func()
    return capsys.readouterr().out


@pytest.mark.parametrize(
    "flags", [[], ["--tag_set", "serve"], ["--tag_set", "serve", "--signature_def", "serving_default"]]
)
def test_show_prints_what_tensorflow_does(counter, capsys, flags):
    wanted = real_cli(capsys, "show", "--dir", counter, *flags)
    assert tool("saved_model_cli", "show", "--dir", counter, *flags).stdout == wanted


def test_the_recommender_that_cmsml_fails_on(shared_models, tmp_path, capsys):
    case = shared_models / "recommender"
    checked = tool("cmsml_check_aot_compatibility", f"{case}/model/", "--serving-key", "predict").stdout
    assert checked.endswith("\ncpu: all ops compatible\n")
    flags = [case / "model", tmp_path, "-b", 130, "--input-serving-key", "predict", "-c", "m_bs{}", "M_bs{}"]
    tool("cmsml_compile_tf_graph", *flags)

    def repeated(array):
        return np.resize(array, (130, 1))

    inputs = {f"{key}_bs130": repeated(array) for key, array in load_arrays(case / "inputs.npz").items()}
    wanted = repeated(load_arrays(case / "expected.npz")["ctr"])
    signature = ["--dir", tmp_path, "--tag_set", "serve", "--signature_def", "predict_bs130"]
    assert real_cli(capsys, "show", *signature).count("shape: (130, 1)") == 61
    save_arrays(tmp_path / "in.npz", inputs)
    given = ";".join(f"{key}={tmp_path}/in.npz[{key}]" for key in inputs)
    shell(REAL_CLI, "run", *signature, "--inputs", given, "--outdir", tmp_path / "ran")
    assert_matches(np.load(tmp_path / "ran/ctr.npy"), wanted)

    (tmp_path / "in.bin").write_bytes(b"".join(inputs[key].tobytes() for key in sorted(inputs)))
    source = """
#include <cstdio>
#include "aot/m_bs130.h"
int main() {
  M_bs130 model;
  for (int i = 0; i < model.num_args(); ++i) if (!std::fread(model.arg_data(i), model.arg_size(i), 1, stdin)) return 1;
  if (!model.Run()) return 2;
  for (size_t row = 0; row < 130; ++row) std::printf("%.9g ", model.result_fetch_ctr(row, 0));
  model.arg_feed_20000_bs130(5, 0) = int64_t{1} << 60;
  return model.Run() ? 0 : 3;
}"""
    with (tmp_path / "in.bin").open("rb") as data:
        printed = build_and_run(tmp_path, source, "aot/m_bs130.o", stdin=data)
    assert_matches(np.array(printed.split(), np.float32).reshape(130, 1), wanted)


def test_the_checker_sees_every_function_and_judges_each_device(tmp_path):
    inner = tf.function(lambda x: tf.cast(tf.unique(x)[0], tf.float32))
    outer = tf.function(lambda x: {"y": tf.tanh(inner(x))}, input_signature=[tf.TensorSpec([None], tf.int32, "x")])
    tf.saved_model.save(tf.Module(), str(tmp_path), outer)
    printed = tool("cmsml_check_aot_compatibility", tmp_path).stdout
    assert re.search(r"\| Tanh +\| yes +\|", printed)
    assert "cpu: not compatible, 1 incompatible ops: Unique\n" in printed
    assert "gpu: all ops compatible" in tool("cmsml_check_aot_compatibility", SPIRALS, "-d", "cpu,gpu").stdout
    on_gpu = tool("cmsml_check_aot_compatibility", tmp_path, "-d", "gpu").stdout
    assert "gpu: all ops compatible" in on_gpu
    tables = [tool("tf2xla_supported_ops", f"--device=XLA_{device}_JIT").stdout for device in ("CPU", "GPU")]
    assert tables[0].replace("XLA_CPU_JIT", "XLA_GPU_JIT") == tables[1]
    assert "StringToHashBucketFast" not in tables[1]
    hashing = tf.function(
        lambda x: tf.strings.to_hash_bucket_fast(tf.as_string(x), 5), [tf.TensorSpec([None], tf.int32)]
    )
    tf.saved_model.save(tf.Module(), str(tmp_path / "hashing"), hashing)
    assert "gpu: not compatible" in tool("cmsml_check_aot_compatibility", tmp_path / "hashing", "-d", "gpu").stdout
    tool("tf2xla_supported_ops", status=1)
    tool("cmsml_check_aot_compatibility", status=1)


def test_table_styles_are_tabulates():
    from tabulate import tabulate

    plain = tool("cmsml_check_aot_compatibility", "--table", "-f", "plain", "-d", "cpu,gpu").stdout
    heading, *rows = (line.split() for line in plain.splitlines())
    styles = re.search(r"One of ([\w, ]+)", tool("cmsml_check_aot_compatibility", "--help").stdout)[1].split(", ")
    assert "grid" in styles
    for style in styles:
        printed = tool("cmsml_check_aot_compatibility", "--table", "-f", style, "-d", "cpu,gpu").stdout
        assert printed == tabulate(rows, heading, tablefmt=style) + "\n", style


def test_the_real_cmsml_works_over_our_tools(tmp_path, monkeypatch):
    from cmsml.scripts.compile_tf_graph import compile_tf_graph
    from cmsml.tensorflow import OpsData, get_graph_ops, load_graph_def

    from ingot.compat import aot

    monkeypatch.setenv("PATH", with_tools()["PATH"])
    theirs = OpsData()
    assert {"Abs", "Acosh", "Add", "Atan", "BatchMatMul", "Conv2D", "LogicalAnd"} <= theirs.cpu_ops
    assert (theirs.cpu_ops, theirs.gpu_ops, theirs.ops) == (
        aot.OpsData().cpu_ops,
        aot.OpsData().gpu_ops,
        aot.OpsData().ops,
    )
    assert theirs.gpu_ops == theirs.cpu_ops
    graph = load_graph_def(str(SPIRALS), "serving_default")
    assert set(get_graph_ops(graph)) <= set(aot.get_graph_ops(graph))
    assert "MatMul" in aot.get_graph_ops(SPIRALS)

    compile_tf_graph(str(SPIRALS), str(tmp_path), (2,), compile_prefix="m_bs{}", compile_class="M_bs{}")
    source = """
#include <cstdio>
#include "aot/m_bs2.h"
static_assert(INGOT_XLA_RUNTIME);
int main() {
  M_bs2 model;
  for (int i = 0; i < 4; ++i) model.arg_feed_point_bs2_data()[i] = 0.25f * i;
  model.Run();
  for (int i = 0; i < model.result0_count(); ++i) std::printf("%.9g ", model.result0_data()[i]);
}"""
    found = np.array(build_and_run(tmp_path, source, "aot/m_bs2.o").split(), np.float32)
    (wanted,) = tf.saved_model.load(str(SPIRALS)).signatures["serving_default"](point=[[0, 0.25], [0.5, 0.75]]).values()
    assert_matches(found.reshape(2, -1), wanted.numpy())
