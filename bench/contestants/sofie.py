"""ROOT's SOFIE, whose generated C++ is compiled for this CPU and calls OpenBLAS."""

from pathlib import Path

import toolchain
from cases import Case
from contestants.base import Contestant, Program, Routes, in_call_order

BLAS = "scipy-openblas32"


class Sofie(Contestant):
    title = "SOFIE"
    package = "sofie"
    can_be_held_to_avx2 = True

    def program(self, model: Path, case: Case) -> Program:
        folder = self.translate("sofie_header", model)
        blas = toolchain.linking(toolchain.installed(BLAS, "scipy_openblas32/lib/libscipy_openblas.so"))
        flags = ["-shared", "-s", "-O3", *toolchain.cpu_flags(self.avx2), f"-I{folder}", *blas]
        adapter = toolchain.build(
            self.cache, toolchain.NATIVE / "sofie.cpp", *flags, packages=(BLAS,), run=toolchain.attempt
        )
        weights = folder / "model.safetensors"
        environment = {"OPENBLAS_CORETYPE": "Haswell"} if self.avx2 else {}
        return Program(adapter, [weights], *in_call_order(folder / "ports.txt", case), [adapter, weights], environment)

    def routes(self, case: Case) -> Routes:
        def simplified(model: Path) -> Program:
            folder = self.cache.convert("simplified_onnx", ["onnx", "onnxruntime"], model)
            return self.program(folder / "model.onnx", case)

        routes = self.onnx_routes(case, lambda model: self.program(model, case))
        return routes | {f"{route}, simplified": make for route, make in self.onnx_routes(case, simplified).items()}
