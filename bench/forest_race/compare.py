"""Checks and times every contestant on every forest. docs/forests.md has the method."""

import argparse
import fnmatch
import importlib.metadata
import math
import statistics
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import harness
import numpy as np

import report
import timing
import toolchain
from cache import Cache
from cases import Port, Unfit
from worker import Worker, pin_to_cpus

from . import contestants
from .forests import FEATURES, FORESTS, POOL_ROWS, Forest, events, write_forest

BATCHES = [1, 64, 10_000]
CHECKED_ROWS = 600
# A peer that has used this long on a case, and is not within three times of the fastest, gets no more turns.
HOPELESS_MICROSECONDS = 200_000

Times = dict[tuple[Forest, int], dict[str, float]]


def start_workers(cache: Cache, forest: Forest, peers: list[str]) -> dict[str, Worker]:
    print(f"Preparing {forest.name}", file=sys.stderr)
    folder = cache.get("forest", [forest, Path(write_forest.__code__.co_filename)], partial(write_forest, forest))
    ports = {
        "inputs": (Port("x", "float32", (POOL_ROWS, FEATURES)),),
        "outputs": (Port("y", "float32", (CHECKED_ROWS,)),),
    }
    workers = {}
    for name, make in {**{name: contestants.PEERS[name][0] for name in peers}, "Ingot": contestants.ingot}.items():
        try:
            program = replace(make(cache, folder, forest), inputs=ports["inputs"], outputs=ports["outputs"])
            workers[name] = Worker(toolchain.worker(cache), program, {"x": events(POOL_ROWS, 2)[0]})
        except Unfit as reason:
            if name == "Ingot":
                raise
            print(f"{name} has no time: {reason}", file=sys.stderr)
            continue
        harness.assert_matches(workers[name].outputs["y"], np.load(folder / "expected.npy")[:CHECKED_ROWS], what=name)
    return workers


def measure(fields: dict[Forest, dict[str, Worker]], rounds: int) -> Times:
    times: Times = {
        (forest, rows): dict.fromkeys(workers, math.inf) for forest, workers in fields.items() for rows in BATCHES
    }
    for done in range(rounds):
        for (forest, rows), best in times.items():
            fastest = min((time for name, time in best.items() if name != "Ingot"), default=math.inf)
            for name, worker in fields[forest].items():
                if done == 0 or best[name] * done < HOPELESS_MICROSECONDS or best[name] < 3 * fastest:
                    best[name] = min(best[name], worker.time(f"rows {rows}"))
    return times


def print_table(times: Times) -> None:
    names = list(next(iter(times.values())))
    lines, ratios, of_library = [], [], []
    for (forest, rows), own in times.items():
        peers = {name: time for name, time in own.items() if name != "Ingot"}
        ratios.append(min(peers.values(), default=math.nan) / own["Ingot"])
        if rows == BATCHES[-1] and forest.library in own:
            of_library.append(own[forest.library] / own["Ingot"])
        cells = {name: report.number(own[name] / rows * 1000) if name in own else "-" for name in names}
        if peers:
            fastest = min(peers, key=peers.__getitem__)
            cells[fastest] = f"**{cells[fastest]}**"
        lines.append([forest.name, f"{rows:,}", *cells.values(), report.number(ratios[-1])])
    versions = [
        f"{name} {importlib.metadata.version(package)}"
        for name, (_, package) in contestants.PEERS.items()
        if package and name in names
    ]
    print(f"Nanoseconds a row on one thread of the {timing.cpu_name()}, with {', '.join(versions)}.\n")
    print(report.table(["Forest", "Rows", *names, "Ratio"], lines))
    print()
    for rival, own_ratios in {"the fastest peer": ratios, "the training library in a large batch": of_library}.items():
        if own_ratios:
            mean = statistics.geometric_mean(own_ratios)
            print(f"Against {rival}: {mean:.2f} in geometric mean, and at least {min(own_ratios):.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default="*", metavar="PATTERN", help="only these, such as 'XGBoost*'")
    parser.add_argument("--peers", nargs="*", choices=contestants.PEERS, default=list(contestants.PEERS))
    parser.add_argument("--rounds", type=int, default=15, help="turns for each contestant (default: %(default)s)")
    parser.add_argument("--cache", type=Path, default=harness.ROOT / "build/bench/cache", metavar="DIR")
    options = parser.parse_args()
    cache = Cache(options.cache)
    fields = {
        forest: start_workers(cache, forest, options.peers)
        for forest in FORESTS
        if fnmatch.fnmatch(forest.name, options.cases)
    }
    pin_to_cpus(running=[worker for workers in fields.values() for worker in workers.values()])
    print_table(measure(fields, options.rounds))
    for workers in fields.values():
        for worker in workers.values():
            worker.close()


if __name__ == "__main__":
    main()
