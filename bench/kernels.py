"""The share of the FMA peak that wide matrix and convolution kernels reach at batch 64."""

import argparse
import json
import re
import statistics
import tempfile
from typing import Any

import numpy as np

import plan
import report
import selection
import toolchain
from cache import Cache
from cases import Case
from contestants.ingot import ingot
from worker import Worker, pin_to_cpus

BATCH = 64
WIDE = 64


def is_wide(kernel: Any) -> bool:
    """A float product with at least WIDE outputs along its vectors, and as many terms in each sum."""
    outputs, _, summed = kernel["loops"].partition("reducing")
    width = re.search(r"<(\d+)\(vector\)", outputs)
    terms = 1
    for extent in re.findall(r"<(\d+)", summed):
        terms *= int(extent)
    return bool(kernel["gflops"] and width and min(int(width[1]), terms) >= WIDE and "bytes" not in summed)


def profile_of(case: Case) -> Any:
    """On the case's own inputs, as random ones can drive a model into subnormals."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **case.arrays()[0])
        flags = [*case.source.flags(), "--inputs", file.name, "--profile", "--json"]
        return json.loads(ingot("bench", case.model.path, *flags))


def wide_kernels(profiles: list[Any]) -> list[Any]:
    """Each at its median share of the fastest call. Its own best would owe something to noise in the others."""
    fastest = min(profile["microseconds"] for profile in profiles)
    kernels = []
    for position, kernel in enumerate(profiles[0]["kernels"]):
        share = statistics.median(each["kernels"][position]["microseconds"] / each["microseconds"] for each in profiles)
        if is_wide(kernel):
            time = share * fastest
            kernels.append({"microseconds": time, "gflops": kernel["gflops"] * kernel["microseconds"] / time})
    return kernels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    selection.add_options(parser)
    parser.add_argument("--rounds", type=int, default=9, help="profiles of each model (default: %(default)s)")
    options = parser.parse_args()
    cache = Cache(options.cache)
    cases = selection.chosen(options, cache, [BATCH])
    gauge_program, executable = plan.fma_peak(cache, False), toolchain.worker(cache)
    pin_to_cpus()
    gauge = Worker(executable, gauge_program, {})
    peak = 0.0
    profiles: dict[str, list[Any]] = {}
    for case in cases * options.rounds:
        peak = max(peak, *(2 * plan.PEAK_MULTIPLY_ADDS / gauge.time("window") / 1000 for _ in range(20)))
        profiles.setdefault(case.name, []).append(profile_of(case))
    gauge.close()
    best = {name: wide_kernels(own) for name, own in profiles.items()}

    def row(name: str, kernels: list[Any]) -> list[str]:
        time = sum(kernel["microseconds"] for kernel in kernels)
        together = sum(kernel["gflops"] * kernel["microseconds"] for kernel in kernels) / time
        least = min(kernel["gflops"] for kernel in kernels)
        return [f"`{name}`", str(len(kernels)), f"{together / peak:.0%}", f"{least / peak:.0%}"]

    print(f"The measured peak is {peak:.0f} GFLOP/s.\n")
    print(report.table(["Model", "Kernels", "Together", "Least"], (row(*entry) for entry in best.items() if entry[1])))


if __name__ == "__main__":
    main()
