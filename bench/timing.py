"""The quick half of a run: checks every program of a plan, and times them in turns.

Neighbours on a shared machine slow it for seconds at a time. So all workers stay alive, every round visits every case,
the contestants of a case follow each other within milliseconds, and a visit waits for the core to be at full speed.
"""

import math
import os
import resource
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cases import Unfit
from plan import PEAK_MULTIPLY_ADDS, Plan, Race
from results import CaseResult, Figures, Results
from worker import Worker, pin_to_cpus

# A peer this many times slower than the fastest peer stops after a few turns, or after one if it is very slow.
HOPELESS_RATIO, HOPELESS_TURNS, HOPELESS_MICROSECONDS = 3, 5, 500_000
COLD_CALLS, COLD_MICROSECONDS = 5, 100_000
QUIET_RATIO = 1.05


@dataclass
class Timed:
    contestant: str
    route: str
    worker: Worker
    microseconds: float = math.inf
    turns: int = 0

    def take_turn(self) -> None:
        self.microseconds = min(self.microseconds, self.worker.time("window"))
        self.turns += 1


class PeakGauge:
    """Times the FMA loop, whose speed also shows whether something else is using the cores."""

    def __init__(self, plan: Plan, patience_seconds: float) -> None:
        self.worker = Worker(plan.worker, plan.fma_peak, {}, plan.threads)
        self.patience_seconds = patience_seconds
        self.fastest = math.inf

    def is_quiet(self) -> bool:
        microseconds = self.worker.time("window")
        self.fastest = min(self.fastest, microseconds)
        return microseconds <= QUIET_RATIO * self.fastest

    def wait_for_quiet(self) -> None:
        last = time.monotonic()
        while not self.is_quiet() and self.patience_seconds > 0:
            self.patience_seconds -= time.monotonic() - last
            last = time.monotonic()

    def gflops(self) -> float:
        return 2 * self.worker.threads * PEAK_MULTIPLY_ADDS / self.fastest / 1000


class Evictor:
    """Empties the cores' caches by writing to twice as much memory as the largest holds."""

    def __init__(self) -> None:
        sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        kilobytes = max((int(size.read_text().strip().removesuffix("K")) for size in sizes), default=32 * 1024)
        self.lines = np.zeros((2 * kilobytes * 1024 // 64, 8), np.int64)

    def evict(self) -> None:
        cpus = os.sched_getaffinity(0)
        for cpu in cpus:
            os.sched_setaffinity(0, {cpu})
            self.lines[:, 0] += 1
        os.sched_setaffinity(0, cpus)


class Field:
    """The running workers of one case."""

    def __init__(self, race: Race, plan: Plan) -> None:
        self.race, self.plan = race, plan
        self.running: list[Timed] = []
        self.refusals: dict[str, dict[str, str]] = {}
        inputs = race.case.arrays()[0]
        for entry in race.entries:
            worker = None
            try:
                if isinstance(entry.program, str):
                    raise Unfit(entry.program)
                worker = Worker(plan.worker, entry.program, inputs, plan.threads)
                race.case.check(worker.outputs)
                self.running.append(Timed(entry.contestant, entry.route, worker))
            except Unfit as reason:
                self.refusals.setdefault(entry.contestant, {})[entry.route] = str(reason)
                if worker:
                    worker.close()

    def is_hopeless(self, timed: Timed) -> bool:
        peers = [other for other in self.running if other.contestant in self.plan.peer_versions]
        if timed not in peers or timed.turns == 0:
            return False
        had_enough = timed.turns >= HOPELESS_TURNS or timed.turns * timed.microseconds > HOPELESS_MICROSECONDS
        return had_enough and timed.microseconds > HOPELESS_RATIO * min(peer.microseconds for peer in peers)

    def run_round(self) -> None:
        for timed in self.running:
            if not self.is_hopeless(timed):
                timed.take_turn()

    def finish(self, evictor: Evictor) -> CaseResult:
        fastest = {timed.contestant: timed for timed in sorted(self.running, key=lambda t: -t.microseconds)}
        cold: dict[str, list[float]] = {contestant: [] for contestant in fastest}
        for _ in range(COLD_CALLS):
            for contestant, timed in fastest.items():
                if sum(cold[contestant]) < COLD_MICROSECONDS:
                    evictor.evict()
                    cold[contestant].append(timed.worker.time("once"))
        for timed in self.running:
            timed.worker.close()
        figures = {name: self.figures(timed, statistics.median(cold[name])) for name, timed in fastest.items()}
        return CaseResult(self.race.case.name, self.race.case.batch, self.race.multiply_adds, figures, self.refusals)

    def figures(self, timed: Timed, cold_microseconds: float) -> Figures:
        figures = Figures(timed.route, timed.turns, timed.microseconds, cold_microseconds)
        if timed.contestant not in self.plan.without_footprint:
            figures.load_microseconds = timed.worker.load_microseconds
            figures.resident_bytes = timed.worker.resident_bytes
            figures.file_bytes = timed.worker.file_bytes
        return figures


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "unknown CPU")


def measure(plan: Plan, rounds: int, patience_per_case: float) -> Results:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    pin_to_cpus(plan.threads)

    print("Loading and checking", file=sys.stderr)
    gauge = PeakGauge(plan, patience_per_case * len(plan.races))
    fields = []
    for race in plan.races:
        gauge.is_quiet()  # So that it knows full speed by the first round.
        fields.append(Field(race, plan))

    print(f"Timing {sum(len(field.running) for field in fields)} programs in {rounds} rounds", file=sys.stderr)
    for _ in range(rounds):
        for field in fields:
            gauge.wait_for_quiet()
            field.run_round()
    if gauge.patience_seconds <= 0:
        print("The machine was busy for longer than --patience allows, so times may be too high", file=sys.stderr)

    print("Timing with cold caches", file=sys.stderr)
    evictor, cases = Evictor(), []
    for field in fields:
        gauge.wait_for_quiet()
        cases.append(field.finish(evictor))
    gauge.worker.close()
    return Results(cpu_name(), plan.avx2, plan.peer_versions, gauge.gflops(), cases, plan.threads)
