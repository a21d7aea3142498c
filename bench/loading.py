"""Times the loading of a cached model, and what a call from Python costs beyond the model's own code."""

import argparse
import json
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import harness
import shared_cases

import ingot

# In a new process, where nothing is mapped yet.
FIRST_LOAD = """import ingot, numpy, ingot._arrays, sys, time
start = time.perf_counter()
model = ingot.Model(sys.argv[1], sys.argv[2:], 0)
print(time.perf_counter() - start)"""


def measure(case: shared_cases.Case) -> None:
    model = ingot.Model(case.model, case.flags(), 0)
    command = [sys.executable, "-c", FIRST_LOAD, case.model, *case.flags()]
    load = statistics.median(float(subprocess.check_output(command)) for _ in range(9))
    arrays = shared_cases.select_rows(next(case.pairs())[0], slice(1))
    arrays = {port["name"]: arrays[port["name"]] for port in model.manifest["inputs"]}
    call = min(timeit.repeat(lambda: model(**arrays), number=200, repeat=200)) / 200
    native = json.loads(harness.ingot("bench", case.model, *case.flags(), "--json").stdout)["microseconds"]
    size = sum(file.stat().st_size for file in [case.model, *case.model.rglob("*")] if file.is_file())
    tensors = len(arrays) + len(model.manifest["outputs"])
    print(
        f"| `{case.folder.name}` | {size / 1e6:.2f} | {load * 1e3:.2f} | {tensors} | {native:.2f} | {call * 1e6:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=harness.MODELS)
    default = ["cms_electron_id", "cms_tfaot_simple", "cms_tfaot_multi", "cms_deeptau_core"]
    parser.add_argument("--cases", nargs="+", default=default)
    options = parser.parse_args()
    print("| Model | Files, MB | Cached load, ms | Tensors | Call from C, µs | From Python, µs |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in options.cases:
        measure(shared_cases.Case(options.models / name))


if __name__ == "__main__":
    main()
