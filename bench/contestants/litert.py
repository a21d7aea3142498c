"""LiteRT, TFLite's successor, with XNNPACK."""

import formats
import toolchain
from cases import Case
from contestants.base import Contestant, Routes, reading


class LiteRt(Contestant):
    title = "LiteRT"
    package = "ai-edge-litert"

    def routes(self, case: Case) -> Routes:
        library = toolchain.installed(self.package, "ai_edge_litert/libLiteRt.so")
        adapter = toolchain.adapter(self.cache, "litert", *toolchain.linking(library), packages=(self.package,))
        return {"TFLite": lambda: reading(formats.tflite(case.model, self.cache), case, adapter)}
