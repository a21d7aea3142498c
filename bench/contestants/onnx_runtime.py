"""ONNX Runtime: the library of its wheel, with headers from conda-forge, since the wheel has none."""

import os
import shutil
from functools import cached_property
from pathlib import Path

import toolchain
from cases import Case
from contestants.base import Contestant, Routes, reading

# A newer library serves the interface of older headers.
HEADERS_PACKAGE = "onnxruntime-cpp=1.24.2=*cpu"
NO_HEADERS = """ONNX Runtime's headers are missing. Do one of these:
  install micromamba, which will fetch them from conda-forge;
  set ONNXRUNTIME_INCLUDE to the folder of onnxruntime_cxx_api.h, of release 1.22 or later;
  or leave onnxruntime out of --peers."""


def fetch_headers(folder: Path) -> None:
    if not shutil.which("micromamba"):
        raise SystemExit(NO_HEADERS)
    options = ["--yes", "--no-deps", "--override-channels", "--channel=conda-forge"]
    toolchain.shell("micromamba", "create", *options, "--prefix", folder / "prefix", HEADERS_PACKAGE)


class OnnxRuntime(Contestant):
    title = "ONNX Runtime"
    package = "onnxruntime"

    def headers(self) -> Path:
        if given := os.environ.get("ONNXRUNTIME_INCLUDE"):
            return Path(given)
        folder = self.cache.get("onnxruntime_headers", [HEADERS_PACKAGE], fetch_headers)
        return next(folder.rglob("onnxruntime_cxx_api.h")).parent

    def library(self) -> Path:
        """The wheel's file, under the name that the loader will look for."""
        file = toolchain.installed(self.package, f"onnxruntime/capi/libonnxruntime.so.{self.version()}")
        name = "libonnxruntime.so.1"
        return self.cache.get("onnxruntime_link", [str(file)], lambda to: (to / name).symlink_to(file)) / name

    @cached_property
    def adapter(self) -> Path:
        return toolchain.adapter(self.cache, "onnx_runtime", f"-I{self.headers()}", *toolchain.linking(self.library()))

    def routes(self, case: Case) -> Routes:
        return self.onnx_routes(case, lambda model: reading(model, case, self.adapter, ORT_DISABLE_TELEMETRY="1"))
