"""TFLite's interpreter with XNNPACK. It costs less for each call than LiteRT, but has an older XNNPACK."""

import formats
import toolchain
from cases import Case
from contestants.base import Contestant, Routes, reading


class TfLite(Contestant):
    title = "TFLite"
    package = "tensorflow"
    has_own_footprint = False

    def routes(self, case: Case) -> Routes:
        library = toolchain.installed(self.package, "tensorflow/libtensorflow_cc.so.2")
        adapter = toolchain.adapter(self.cache, "tflite", *toolchain.linking(library), packages=(self.package,))
        return {"TFLite": lambda: reading(formats.tflite(case.model, self.cache), case, adapter)}
