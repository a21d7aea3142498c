"""An ONNX model as IREE's input: what `iree-import-onnx` does, but as bytecode, since large weights are slow as text.

python iree_import.py MODEL FOLDER
"""

import sys
from pathlib import Path

from iree.compiler import ir
from iree.compiler.extras import onnx_importer
from iree.compiler.tools.import_onnx import __main__ as tool


def convert(model: Path, folder: Path) -> None:
    # IREE's guide advises raising older models to this opset.
    proto = tool.load_onnx_model(tool.parse_arguments([str(model), "--opset-version=17"]))
    about = onnx_importer.ModelInfo(proto)
    module = about.create_module(context=ir.Context()).operation
    onnx_importer.NodeImporter.define_function(about.main_graph, module).import_all()
    with (folder / "model.mlirbc").open("wb") as file:
        module.write_bytecode(file)
    (folder / "ops.txt").write_text(" ".join(sorted({node.op_type for node in proto.graph.node})))
    (folder / "ports.txt").write_text(" ".join([*about.main_graph.input_map, *about.main_graph.output_map]))


if __name__ == "__main__":
    try:
        convert(*map(Path, sys.argv[1:]))
    except Exception as error:
        sys.exit(str(error))
