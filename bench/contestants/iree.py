"""IREE, compiled for this CPU and for each batch size. Its runtime is packaged only as a Python extension."""

import sys
import sysconfig
from functools import cached_property, partial
from pathlib import Path

import toolchain
from cases import Case, Unfit
from contestants.base import Contestant, Program, Routes, in_call_order

RUNTIME = "iree-base-runtime"
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-enable-ukernels=all",
    # The default of 32 KiB refuses transformers.
    f"--iree-llvmcpu-stack-allocation-limit={4 << 20}",
]


class Iree(Contestant):
    title = "IREE"
    package = "iree-base-compiler"
    can_be_held_to_avx2 = True
    has_own_footprint = False

    @cached_property
    def adapter(self) -> Path:
        library = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
        flags = [f"-I{sysconfig.get_path('include')}", f'-DLIBPYTHON="{library}"', *toolchain.linking(library)]
        return toolchain.adapter(self.cache, "iree", *flags)

    def compile(self, imported: Path, *flags: str) -> Path:
        compiler = toolchain.installed(self.package, "iree/compiler/_mlir_libs/iree-compile")

        def make(folder: Path) -> None:
            toolchain.attempt(compiler, imported / "model.mlirbc", *flags, "-o", folder / "model.vmfb")

        return self.cache.get("iree_module", [imported.name, *flags, toolchain.host_cpu()], make) / "model.vmfb"

    def program(self, model: Path, case: Case, im2col: bool) -> Program:
        imported = self.translate("iree_import", model)
        if im2col and "Conv" not in (imported / "ops.txt").read_text():
            raise Unfit("it has no convolution for im2col")
        flags = [*FLAGS, f"--iree-llvmcpu-target-cpu={'haswell' if self.avx2 else 'host'}"]
        if im2col:
            flags.append("--iree-global-opt-use-im2col-for-convs")
        try:
            module = self.compile(imported, *flags)
        except Unfit as reason:
            if "large vector sizes" not in str(reason):
                raise
            module = self.compile(imported, *flags, "--iree-llvmcpu-max-allowed-number-of-native-vectors=8192")
        inputs, outputs = in_call_order(imported / "ports.txt", case)
        binding = toolchain.NATIVE / "iree_binding.py"
        arguments: list[object] = [sys.executable, binding, module, *(port.dtype for port in inputs)]
        return Program(self.adapter, arguments, inputs, outputs)

    def routes(self, case: Case) -> Routes:
        # Only as matrix products do convolutions get data tiling and ukernels.
        direct, im2col = (self.onnx_routes(case, partial(self.program, case=case, im2col=x)) for x in (False, True))
        return direct | {f"{route}, im2col": make for route, make in im2col.items()}
