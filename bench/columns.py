"""Nanoseconds a row for tensors in columns and in rows, on real models and a tiny one."""

import argparse
import ctypes
import tempfile
import timeit
from functools import partial
from pathlib import Path

import harness
import numpy as np
from shared_cases import Case

NAMES = [
    "cms_track_dnn",
    "cms_electron_id",
    "cms_vertex_weight",
    "../cases/trees/cms_electron_grad",
    "../cases/trees/xgboost_binary",
]


def race(model: Path, flags: list[str], rows: int, rounds: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        library = harness.Library(model, Path(folder), *flags)
    code, manifest = library.c, library.manifest
    code.net_scratch_bytes_strided.restype = ctypes.c_size_t
    dims = np.array([rows], np.int64)
    scratch = harness.guarded([code.net_scratch_bytes_strided(dims.ctypes)], np.uint8)
    random = np.random.default_rng(0)
    inputs, outputs = (
        [random.random([rows, *port["shape"][1:]]).astype(port["dtype"]) for port in manifest[side]]
        for side in ("inputs", "outputs")
    )
    pointers = [np.array([array.ctypes.data for array in side]) for side in (inputs, outputs)]
    columns = [np.array([(array.ctypes.data, 1, rows) for array in side]) for side in (inputs, outputs)]
    calls = [
        partial(function, dims.ctypes, tensors[0].ctypes, tensors[1].ctypes, None, scratch.ctypes)
        for function, tensors in [(code.net_run, pointers), (code.net_run_strided, columns)]
    ]
    assert all(call() == 0 for call in calls)
    times = np.array([[timeit.timeit(call, number=1) for call in calls] for _ in range(rounds)]).min(0) / rows * 1e9
    return times[0], times[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    models: dict[str, tuple[Path, list[str]]] = {"spirals": (harness.SPIRALS, [])}
    for name in NAMES:
        case = Case(harness.MODELS / name)
        models[Path(name).name] = case.model, case.flags()
    print("| Model | Rows | Columns | Ratio |\n|---|--:|--:|--:|")
    for name, (model, flags) in models.items():
        in_rows, in_columns = race(model, flags, options.rows, options.rounds)
        print(f"| `{name}` | {in_rows:.0f} | {in_columns:.0f} | {in_columns / in_rows:.2f} |", flush=True)


if __name__ == "__main__":
    main()
