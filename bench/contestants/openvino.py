"""OpenVINO, which reads every format itself, but is sometimes faster or able only by way of ONNX."""

import subprocess
from functools import cached_property
from pathlib import Path

import formats
import toolchain
from cases import Case, Unfit
from contestants.base import Contestant, Program, Routes, reading


class OpenVino(Contestant):
    title = "OpenVINO"
    package = "openvino"
    can_be_held_to_avx2 = True

    @cached_property
    def flags(self) -> list[str]:
        root = toolchain.installed(self.package, "openvino")
        return [f"-I{root / 'include'}", *toolchain.linking(next(root.glob("libs/libopenvino.so.*")))]

    def own_format(self, model: Path) -> Path:
        source = toolchain.NATIVE / "openvino_convert.cpp"
        converter = toolchain.build(self.cache, source, *self.flags, packages=(self.package,))

        def convert(folder: Path) -> None:
            done = subprocess.run([converter, model, folder / "model.xml"], capture_output=True, text=True, check=False)
            if done.returncode:
                raise Unfit(f"cannot convert: {done.stderr or 'the converter crashed'}")

        return self.cache.get("openvino_model", [model, self.version(), converter], convert) / "model.xml"

    def routes(self, case: Case) -> Routes:
        adapter = toolchain.adapter(self.cache, "openvino", *self.flags, packages=(self.package,))
        environment = {"ONEDNN_MAX_CPU_ISA": "AVX2"} if self.avx2 else {}

        def program(model: Path) -> Program:
            converted = self.own_format(model)
            result = reading(converted, case, adapter, **environment)
            result.model_files.append(converted.with_suffix(".bin"))
            return result

        routes = self.onnx_routes(case, program)
        if case.model.format != "onnx":
            routes = {"directly": lambda: program(formats.as_published(case.model, self.cache)), **routes}
        return routes
