"""Times one Ingot object over many batch sizes, to find sizes that cost more than their share."""

import argparse
import math
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import report
import selection
import toolchain
from cache import Cache
from cases import Case, Port
from contestants.base import Program
from contestants.ingot import Ingot
from worker import Worker, pin_to_cpus

SMALL_BATCHES = range(1, 141)
LARGE_BATCHES = [256, 1000, 4097, 100_000]
REFERENCE = 64
RETRIES = 40
PAIRS = 15


class Curve:
    """The fastest time seen at each batch size."""

    def __init__(self, worker: Worker, batches: list[int]) -> None:
        self.worker = worker
        self.batches = batches
        self.times = dict.fromkeys(batches, math.inf)

    def measure(self, batches: list[int]) -> None:
        for batch in batches:
            self.times[batch] = min(self.times[batch], self.worker.time(f"rows {batch}"))

    def around(self, batch: int) -> list[int]:
        position = self.batches.index(batch)
        return self.batches[position - 1 : position + 2]

    def excess(self, batch: int) -> float:
        """The time over what a straight line between the two neighbours gives."""
        below, _, above = self.around(batch)
        slope = (self.times[above] - self.times[below]) / (above - below)
        return self.times[batch] / (self.times[below] + slope * (batch - below))

    def worst(self, first: int) -> int:
        return max((batch for batch in self.batches[1:-1] if batch >= first), key=self.excess)

    def confirm_worst(self, first: int) -> str:
        """Noise can only add time, so a spike that is not real goes away when it is timed again."""
        for _ in range(RETRIES):
            self.measure(self.around(self.worst(first)))
        return f"{self.excess(self.worst(first)):.2f} at {self.worst(first):,}"

    def largest_over_reference(self) -> float:
        """Time for a row, as the median of turns of equal length, which other tenants disturb equally."""
        largest = self.batches[-1]

        def row_time(rows: int) -> float:
            return self.worker.time(f"calls {largest // rows} {rows}") / rows

        return statistics.median(row_time(largest) / row_time(REFERENCE) for _ in range(PAIRS))

    def per_row(self, batch: int) -> float:
        return self.times[batch] / batch


def with_rows(program: Program, rows: int) -> Program:
    def grown(ports: tuple[Port, ...]) -> tuple[Port, ...]:
        return tuple(replace(port, shape=(rows, *port.shape[1:])) if port.shape else port for port in ports)

    library, _ = program.arguments
    return replace(program, arguments=[library, rows], inputs=grown(program.inputs), outputs=grown(program.outputs))


def measure(case: Case, program: Program, executable: Path, options: argparse.Namespace) -> list[str] | None:
    inputs = case.arrays()[0]
    worker = Worker(executable, program, inputs)
    row_seconds = worker.time("window") / REFERENCE / 1e6
    worker.close()
    if row_seconds * sum(SMALL_BATCHES) > options.seconds:
        print(f"{case.name} is left out: it needs a larger --seconds", file=sys.stderr)
        return None

    batches = [*SMALL_BATCHES, *(batch for batch in LARGE_BATCHES if batch * row_seconds <= options.seconds)]
    curve = Curve(Worker(executable, with_rows(program, batches[-1]), inputs), batches)
    case.check({name: array[:REFERENCE] for name, array in curve.worker.outputs.items()})
    for _ in range(options.rounds):
        curve.measure(batches)
    worst = [curve.confirm_worst(first) for first in (2, REFERENCE)]
    ratio = curve.largest_over_reference()
    curve.worker.close()
    streamed = sum(array.nbytes for side in case.arrays() for array in side.values()) / REFERENCE
    row = curve.per_row(REFERENCE)
    rate = streamed / (row * ratio) / 1000
    return [f"`{case.name}`", *worst, f"{row:.3g}", f"{batches[-1]:,}", f"{ratio:.2f}", f"{rate:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    selection.add_options(parser)
    parser.add_argument("--rounds", type=int, default=3, help="passes over the sizes (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=1, help="the longest call or pass (default: %(default)s)")
    options = parser.parse_args()

    cache = Cache(options.cache)
    cases = [case for case in selection.chosen(options, cache, [REFERENCE]) if case.source.about["batched"]]
    with tempfile.TemporaryDirectory() as folder:
        programs = [Ingot(cache, False, Path(folder)).program(case) for case in cases]
        executable = toolchain.worker(cache)
        pin_to_cpus()
        rows = [measure(case, program, executable, options) for case, program in zip(cases, programs, strict=True)]
    headings = ["Model", "Worst excess", "From 64 up", "Row at 64, µs", "Largest batch", "Ratio", "GB/s"]
    print(report.table(headings, filter(None, rows)))


if __name__ == "__main__":
    main()
