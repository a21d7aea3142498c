"""XLA's ahead-of-time compiler, tuned for this CPU and for each batch size."""

import re
from pathlib import Path

import formats
import toolchain
from cases import Case, Unfit
from contestants.base import Contestant, Program, Routes

ALWAYS_NEEDED = [
    "tensorflow/compiler/tf2xla/xla_compiled_cpu_function.cc",
    "xla/cpu_function_runtime.cc",
    "xla/executable_run_options.cc",
    "xla/service/custom_call_status.cc",
]
CONVOLUTION_NEEDS = [
    str(toolchain.NATIVE / "xla_mutex.cpp"),
    "xla/tsl/concurrency/async_value.cc",
    "xla/tsl/concurrency/async_value_ref.cc",
]
# The runtime takes many minutes to build in full, so each model gets only the kernels that it calls.
KERNELS = {
    "EigenSingleThreadedMatMulF32": ["xla/service/cpu/runtime_single_threaded_matmul_f32.cc"],
    "EigenSingleThreadedMatMulF64": ["xla/service/cpu/runtime_single_threaded_matmul_f64.cc"],
    "EigenSingleThreadedMatMulS32": ["xla/service/cpu/runtime_single_threaded_matmul_s32.cc"],
    "EigenSingleThreadedConv2DF32": [
        "xla/service/cpu/runtime_single_threaded_conv2d.cc",
        str(toolchain.NATIVE / "xla_convolution.cpp"),
        *CONVOLUTION_NEEDS,
    ],
    "EigenMatMulF32": ["xla/service/cpu/runtime_matmul_f32.cc"],
    "EigenMatMulF64": ["xla/service/cpu/runtime_matmul_f64.cc"],
    "EigenMatMulS32": ["xla/service/cpu/runtime_matmul_s32.cc"],
    "EigenConv2DF32": [
        "xla/service/cpu/runtime_conv2d.cc",
        str(toolchain.NATIVE / "xla_threaded_convolution.cpp"),
        *CONVOLUTION_NEEDS,
    ],
    "KeyValueSort": ["xla/service/cpu/runtime_key_value_sort.cc"],
    "StatusIsSuccess": ["xla/service/cpu/runtime_custom_call_status.cc"],
    "TopKF32": ["xla/service/cpu/runtime_topk.cc"],
}


class Xla(Contestant):
    title = "XLA"
    package = "tensorflow"
    can_be_held_to_avx2 = True

    @property
    def cpu(self) -> str:
        return "haswell" if self.avx2 else toolchain.host_cpu()

    @property
    def sources(self) -> Path:
        return toolchain.installed(self.package, "tensorflow/xla_aot_runtime_src")

    @property
    def includes(self) -> list[str]:
        return [f"-I{self.sources}", f"-I{self.sources.with_name('include')}"]

    def runtime_object(self, source: str) -> Path:
        flags = ["-c", "-std=c++17", "-O3", *toolchain.cpu_flags(self.avx2), "-ffunction-sections", *self.includes]
        if "conv" in Path(source).name:  # These do not compile with Eigen's AVX-512 matrix kernels.
            flags.append("-DEIGEN_USE_AVX512_GEMM_KERNELS=0")
        return toolchain.build(self.cache, self.sources / source, *flags, packages=(self.package,))

    def program(self, case: Case, cpu: str) -> Program:
        saved_model = formats.saved_model(case.model, self.cache)
        folder = self.cache.convert("xla_object", [self.package], saved_model, cpu, self.threads > 1)
        objects = sorted(folder.glob("*.o"))
        kernels = sorted(
            set(re.findall(r"__xla_cpu_runtime_(\w+)", toolchain.shell("nm", "--undefined-only", *objects)))
        )
        if unknown := [kernel for kernel in kernels if kernel not in KERNELS]:
            raise Unfit(f"cannot link: this benchmark does not build {', '.join(unknown)}")
        objects += map(
            self.runtime_object, ALWAYS_NEEDED + [source for kernel in kernels for source in KERNELS[kernel]]
        )
        flags = [f"-I{folder}", *self.includes, "-std=c++17", "-Wl,--gc-sections"]
        if self.threads > 1:
            flags.append("-DEIGEN_USE_THREADS")
        exports: list[str | Path] = ["-Wl,--version-script", "-Xlinker", toolchain.NATIVE / "only_load.map"]
        adapter = toolchain.adapter(self.cache, "xla", *flags, *exports, *objects)
        return Program(adapter, [], case.model.inputs, case.model.outputs, model_files=[adapter])

    def routes(self, case: Case) -> Routes:
        # On some small models, the code for no CPU in particular is the faster.
        return {"tuned": lambda: self.program(case, self.cpu), "untuned": lambda: self.program(case, "")}
