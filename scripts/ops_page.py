#!/usr/bin/env python3
"""Prints docs/ops.md from the tables that the compiler itself uses: scripts/ops_page.py build/ingot > docs/ops.md"""

import itertools
import json
import subprocess
import sys

TITLES = {"tensorflow": "TensorFlow", "tflite": "TFLite", "onnx": "ONNX"}

INTRODUCTION = """\
# Supported ops

`ingot ops` prints these lists. `ingot check MODEL` tells whether a model's ops, with their attributes and types, can
be compiled. To regenerate this page, run `scripts/ops_page.py build/ingot > docs/ops.md`."""


def section(title: str, ops: list[str]) -> str:
    rows = (
        f"| {letter} | {', '.join(f'`{op}`' for op in group)} |"
        for letter, group in itertools.groupby(ops, key=lambda op: op[0])
    )
    return "\n".join([f"## {title}", "", f"{len(ops)} ops.", "", "| | Ops |", "|---|---|", *rows])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    supported = json.loads(subprocess.run([sys.argv[1], "ops", "--json"], capture_output=True, check=True).stdout)
    formats = sorted(supported, key=list(TITLES).index)
    print("\n\n".join([INTRODUCTION, *(section(TITLES[name], supported[name]) for name in formats)]))


if __name__ == "__main__":
    main()
