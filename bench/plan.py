"""The slow half of a run: converts and compiles every case for every contestant."""

import sys
from dataclasses import dataclass
from pathlib import Path

import toolchain
from cache import Cache
from cases import Case, Unfit
from contestants.base import Contestant, Program
from contestants.ingot import Ingot, multiply_adds

# Divisible by any count of lanes times chains.
PEAK_MULTIPLY_ADDS = 3 * 2**22


@dataclass
class Entry:
    """One route of one contestant: a program, or why there is none."""

    contestant: str
    route: str
    program: Program | str


@dataclass
class Race:
    case: Case
    multiply_adds: int | None
    entries: list[Entry]


@dataclass
class Plan:
    avx2: bool
    threads: int
    peer_versions: dict[str, str]
    without_footprint: list[str]
    worker: Path
    fma_peak: Program
    races: list[Race]


def prepare_race(case: Case, contestants: list[Contestant]) -> Race:
    print(f"Preparing {case.name} at batch {case.batch}", file=sys.stderr)
    entries = []
    for contestant in contestants:
        for route, make in contestant.routes(case).items():
            try:
                entries.append(Entry(contestant.title, route, make()))
            except Unfit as reason:
                entries.append(Entry(contestant.title, route, str(reason)))
    return Race(case, multiply_adds(case), entries)


def fma_peak(cache: Cache, avx2: bool, threads: int = 1) -> Program:
    flags = [*toolchain.cpu_flags(avx2), "-ffp-contract=fast", *toolchain.openmp_flags(threads)]
    return Program(toolchain.adapter(cache, "fma_peak", *flags), [PEAK_MULTIPLY_ADDS])


def prepare(cases: list[Case], contestants: list[Contestant], cache: Cache, avx2: bool, threads: int) -> Plan:
    return Plan(
        avx2=avx2,
        threads=threads,
        peer_versions={peer.title: peer.version() for peer in contestants if not isinstance(peer, Ingot)},
        without_footprint=[contestant.title for contestant in contestants if not contestant.has_own_footprint],
        worker=toolchain.worker(cache),
        fma_peak=fma_peak(cache, avx2, threads),
        races=[prepare_race(case, contestants) for case in cases],
    )
