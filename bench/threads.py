"""Compares the throughput of one large batch split over threads with that of as many independent processes."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import harness
import numpy as np
import shared_cases

DEFAULT_CASES = ["cms_electron_id", "cms_tfaot_simple", "cms_track_dnn", "keras3_transformer", "tiny_kws"]


def build_client(case: Any, folder: Path) -> list[str]:
    """Returns the start of the client's command."""
    library = harness.Library(case.model, folder, "--cpu=native", *case.flags())
    if len(library.manifest["dims"]) != 1:
        sys.exit(f"{case.folder.name}: the batch must be the only run-time axis")
    source = Path(__file__).with_name("threads_client.c")
    subprocess.run(["cc", "-O2", "-fopenmp", "-I.", source, "net.o", "-o", "client"], cwd=folder, check=True)
    inputs = next(case.pairs())[0]
    rows = len(next(iter(inputs.values())))
    command = [str(folder / "client"), str(rows)]
    for index, port in enumerate(library.manifest["inputs"]):
        inputs[port["name"]].tofile(folder / f"{index}.bin")
        command += [str(inputs[port["name"]].nbytes), str(folder / f"{index}.bin")]
    outputs = library(inputs)
    return command + [str(array.nbytes) for array in outputs.values()]


def rows_per_second(client: list[str], processes: int, threads: int, batch: int, seconds: float) -> float:
    """The sum over processes that run side by side, each with a batch of its own."""
    command = [*client, str(threads), str(batch), str(seconds)]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(processes)]
    return sum(float(process.communicate()[0]) for process in running)


def compare(case: Any, folder: Path, options: argparse.Namespace) -> None:
    client = build_client(case, folder)
    count = options.threads
    batch = options.batch or 128 * count * max(1, round(rows_per_second(client, 1, 1, 64, 0.02) * 0.05 / 128 / count))
    # They take turns, so that all meet the same machine.
    setups = [(1, 1), (count, 1), (1, count)]
    rounds = [[rows_per_second(client, *setup, batch, options.seconds) for setup in setups] for _ in range(15)]
    alone, processes, threads = np.median(rounds, axis=0)
    figures = f"{alone:,.0f} | {processes:,.0f} | {threads:,.0f} | {threads / processes:.0%}"
    print(f"| `{case.folder.name}` | {batch:,} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=DEFAULT_CASES)
    parser.add_argument("--models", type=Path, default=harness.MODELS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, help="by default, about 50 ms of work")
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of each of 45 timings of a model")
    options = parser.parse_args()
    count = options.threads
    print(f"| Model | Batch | One thread, rows/s | {count} processes | {count} threads | Threads to processes |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            compare(shared_cases.Case(options.models / name), Path(folder), options)


if __name__ == "__main__":
    main()
