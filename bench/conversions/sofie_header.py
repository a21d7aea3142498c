"""An ONNX model as SOFIE's header and file of weights.

python sofie_header.py MODEL FOLDER
"""

import contextlib
import sys
from pathlib import Path

import sofie


def convert(model: Path, folder: Path) -> None:
    parsed = sofie.onnx.parse(model)
    # The default file of weights is text, which is slow to read.
    parsed.generate(sofie.Options.kSafetensorsWeightFile)
    with contextlib.chdir(folder):
        parsed.output_generated("model.hxx")
    (folder / "ports.txt").write_text(" ".join([*parsed.get_input_tensor_names(), *parsed.get_output_tensor_names()]))


if __name__ == "__main__":
    try:
        convert(*map(Path, sys.argv[1:]))
    except Exception as error:
        sys.exit(str(error))
