"""Times Ingot beside XLA's ahead-of-time compiler, tuned for this CPU, in one run.

Ingot's side is the object that `ingot compile` writes with no flags: every CPU level and every batch size. XLA's is
compiled for each batch size. Both are called from C++ on one thread, after their outputs have been checked.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "bench"
TENSORFLOW = Path(tf.sysconfig.get_lib())
CXX = ["c++", "-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-w"]
XLA_INCLUDES = [f"-I{TENSORFLOW / 'xla_aot_runtime_src'}", f"-I{TENSORFLOW / 'include'}"]
XLA_RUNTIME = [
    "tensorflow/compiler/tf2xla/xla_compiled_cpu_function.cc",
    "xla/cpu_function_runtime.cc",
    "xla/executable_run_options.cc",
    "xla/service/custom_call_status.cc",
    "xla/service/cpu/runtime_single_threaded_matmul_f32.cc",
]
CASES = ["cms_track_dnn", "cms_electron_id", "cms_tfaot_simple", "cms_deeptau_inner"]
ROUNDS = 5

XLA_MAIN = """#include "timing.h"
#include "xla.h"
int main(int, char** argv) {{
  Xla model;
  model.Run();  // Results have no address before the first call.
  return check_and_time(argv[1], {{{inputs}}}, {{{outputs}}}, [&] {{ return model.Run(); }});
}}
"""

INGOT_MAIN = """#include "net.h"
#include "timing.h"
static void* allocate(std::size_t bytes) {{ return std::aligned_alloc(64, bytes / 64 * 64 + 64); }}
int main(int, char** argv) {{
  const int64_t batch = {batch};
  const std::vector<Tensor> inputs{{{inputs}}}, outputs{{{outputs}}};
  std::vector<void*> sources, targets;
  for (const Tensor& input : inputs) sources.push_back(input.data);
  for (const Tensor& output : outputs) targets.push_back(output.data);
  void* scratch = allocate(net_scratch_bytes(&batch));
  return check_and_time(argv[1], inputs, outputs,
                        [&] {{ return net_run(&batch, sources.data(), targets.data(), nullptr, scratch) == 0; }});
}}
"""


@dataclass
class Case:
    """A model with its reference rows, repeated to fill one batch."""

    model: Path
    signature: str | None
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    batch: int
    folder: Path


def shell(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def load_case(source: Path, batch: int) -> Case:
    description = json.loads((source / "case.json").read_text())

    def rows(file: str, ports: list[dict[str, Any]]) -> dict[str, Any]:
        with np.load(source / file) as arrays:
            names = sorted(port["name"] for port in ports)
            return {name: arrays[name][np.arange(batch) % len(arrays[name])] for name in names}

    folder = WORK / f"{source.name}-{batch}"
    folder.mkdir(parents=True, exist_ok=True)
    inputs, outputs = rows("inputs.npz", description["inputs"]), rows("expected.npz", description["outputs"])
    for number, array in enumerate(inputs.values()):
        array.tofile(folder / f"in{number}")
    return Case(source / description["model"], description["signature"], inputs, outputs, batch, folder)


def save_static_signature(case: Case) -> Path:
    """XLA needs fixed shapes. The tensors are renamed i0, i1, ... and o0, o1, ...."""
    module = tf.Module()
    if case.signature:
        module.loaded = tf.saved_model.load(str(case.model))

        def compute(arrays: dict[str, Any]) -> list[Any]:
            results = module.loaded.signatures[case.signature](**arrays)
            return [results[name] for name in case.outputs]
    else:
        graph = tf.compat.v1.GraphDef.FromString(case.model.read_bytes())

        def compute(arrays: dict[str, Any]) -> list[Any]:
            return list(tf.graph_util.import_graph_def(graph, arrays, [f"{name}:0" for name in case.outputs]))

    def serve(*arrays: Any) -> dict[str, Any]:
        return {f"o{i}": result for i, result in enumerate(compute(dict(zip(case.inputs, arrays, strict=True))))}

    specs = [tf.TensorSpec(array.shape, array.dtype, f"i{i}") for i, array in enumerate(case.inputs.values())]
    tf.saved_model.save(module, str(case.folder / "static"), tf.function(serve).get_concrete_function(*specs))
    return case.folder / "static"


def xla_runtime() -> list[Path]:
    objects = []
    for source in XLA_RUNTIME:
        objects.append(WORK / f"{Path(source).stem}-{tf.__version__}.o")
        if not objects[-1].exists():
            shell(*CXX, *XLA_INCLUDES, "-c", TENSORFLOW / "xla_aot_runtime_src" / source, "-o", objects[-1])
    return objects


def link(case: Case, name: str, source: str, *more: object) -> Path:
    (case.folder / f"{name}.cpp").write_text(source)
    shell(*CXX, f"-I{ROOT / 'bench'}", case.folder / f"{name}.cpp", *more, "-o", case.folder / name)
    return case.folder / name


def build_xla(case: Case, cpu: str) -> Path:
    """XLA's objects take long to make and do not change, so they are kept."""
    folder = case.folder / f"{cpu}-{tf.__version__}"
    if not (folder / "xla.o").exists():
        flags = {"dir": save_static_signature(case), "tag_set": "serve", "cpp_class": "Xla", "target_cpu": cpu}
        flags["output_prefix"] = folder / "xla"
        tool = Path(sys.executable).parent / "saved_model_cli"
        shell(tool, "aot_compile_cpu", *(f"--{flag}={value}" for flag, value in flags.items()))

    def tensors(accessor: str, arrays: dict[str, Any]) -> str:
        return ", ".join(f"{{model.{accessor}{i}_data(), {a.nbytes}}}" for i, a in enumerate(arrays.values()))

    source = XLA_MAIN.format(inputs=tensors("arg_feed_i", case.inputs), outputs=tensors("result_fetch_o", case.outputs))
    return link(case, "time_xla", source, f"-I{folder}", *XLA_INCLUDES, *folder.glob("*.o"), *xla_runtime())


def build_ingot(case: Case) -> Path:
    flags = [f"--feed={name}" for name in case.inputs] + [f"--fetch={name}" for name in case.outputs]
    flags += [f"--signature={case.signature}"] if case.signature else []
    shell(ROOT / "build" / "ingot", "compile", case.model, "-o", case.folder, *flags)

    def tensors(arrays: dict[str, Any]) -> str:
        return ", ".join(f"{{allocate({array.nbytes}), {array.nbytes}}}" for array in arrays.values())

    source = INGOT_MAIN.format(batch=case.batch, inputs=tensors(case.inputs), outputs=tensors(case.outputs))
    return link(case, "time_ingot", source, case.folder / "net.o")


def check_and_time(case: Case, program: Path) -> float:
    microseconds = float(shell(program, case.folder))
    for number, (name, wanted) in enumerate(case.outputs.items()):
        found = np.fromfile(case.folder / f"out{number}", wanted.dtype).reshape(wanted.shape)
        np.testing.assert_allclose(found, wanted, 0, 1e-4 * np.abs(wanted).max(), err_msg=f"{program}: {name}")
    return microseconds


def host_cpu() -> str:
    return str(re.findall(r"-march=\s+(\S+)", shell("g++", "-march=native", "-Q", "--help=target"))[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="dense TensorFlow models with a batch axis")
    parser.add_argument("--models", type=Path, default=os.environ.get("INGOT_MODELS", ROOT.parent / "shared/models"))
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--target-cpu", default=host_cpu(), help="XLA's --target_cpu (default: %(default)s)")
    options = parser.parse_args()

    cases = [load_case(options.models / name, batch) for name in options.cases for batch in options.batches]
    programs = [(build_xla(case, options.target_cpu), build_ingot(case)) for case in cases]

    print(f"TensorFlow {tf.__version__}, --target_cpu={options.target_cpu}\n")
    print("| Model | Batch | XLA, µs | Ingot, µs | Ratio |\n|---|--:|--:|--:|--:|")
    ratios = []
    for case, pair in zip(cases, programs, strict=True):
        rounds = [[check_and_time(case, program) for program in pair] for _ in range(ROUNDS)]
        xla, ingot = np.min(rounds, axis=0)
        ratios.append(xla / ingot)
        print(f"| `{case.model.parent.name}` | {case.batch} | {xla:.2f} | {ingot:.2f} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
