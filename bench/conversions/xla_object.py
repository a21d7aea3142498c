"""A static SavedModel as XLA's object files and header: what `saved_model_cli aot_compile_cpu` does."""

import platform
from pathlib import Path

from tensorflow.python.tools import saved_model_aot_compile, saved_model_utils


def convert(saved_model: Path, cpu: str, multithreading: bool, folder: Path) -> None:
    saved_model_aot_compile.aot_compile_cpu_meta_graph_def(
        checkpoint_path=str(saved_model / "variables" / "variables"),
        meta_graph_def=saved_model_utils.get_meta_graph_def(str(saved_model), "serve"),
        output_prefix=str(folder / "model"),
        signature_def_key="serving_default",
        cpp_class="XlaModel",
        target_triple=f"{platform.machine()}-pc-linux",
        target_cpu=cpu,
        multithreading=multithreading,
    )
