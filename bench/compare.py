"""Times Ingot beside other runtimes and compilers. docs/performance.md has the method."""

import argparse
import os
import pickle
import sys
from pathlib import Path

import harness

import chart
import plan
import report
import selection
import timing
from cache import Cache
from contestants.base import Contestant
from contestants.ingot import Ingot, ReproducibleIngot
from contestants.iree import Iree
from contestants.litert import LiteRt
from contestants.onnx_runtime import OnnxRuntime
from contestants.openvino import OpenVino
from contestants.sofie import Sofie
from contestants.tflite import TfLite
from contestants.xla import Xla
from results import INGOT, REPRODUCIBLE

PEERS: dict[str, type[Contestant]] = {
    "xla": Xla,
    "tflite": TfLite,
    "litert": LiteRt,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "iree": Iree,
    "sofie": Sofie,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    selection.add_options(parser)
    parser.add_argument("--batches", type=int, nargs="+", metavar="N", help="default: the benchmark set's, or 1 and 64")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    parser.add_argument("--avx2", action="store_true", help="hold everything to AVX2, without the peers that cannot be")
    parser.add_argument("--reproducible", action="store_true", help="also time Ingot with --reproducible")
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="for each call (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=20, help="turns for each contestant (default: %(default)s)")
    parser.add_argument("--patience", type=float, default=2, help="seconds a case to wait for quiet (default: 2)")
    parser.add_argument("--output", type=Path, default=harness.ROOT / "build/bench/compare", metavar="DIR")
    parser.add_argument("--only", choices=["prepare", "time"], help="do one half: `time` runs what --output holds")
    options = parser.parse_args()
    if not 1 <= options.threads <= (cpus := len(os.sched_getaffinity(0))):
        parser.error(f"--threads must be from 1 to {cpus}, the number of CPUs")
    return options


def prepare(options: argparse.Namespace) -> plan.Plan:
    cache = Cache(options.cache)
    peers = [PEERS[name] for name in options.peers if PEERS[name].can_be_held_to_avx2 or not options.avx2]
    ours = [Ingot, ReproducibleIngot] if options.reproducible else [Ingot]
    contestants = [peer(cache, options.avx2, options.threads) for peer in peers]
    contestants += [kind(cache, options.avx2, options.output.resolve(), options.threads) for kind in ours]
    cases = selection.chosen(options, cache, options.batches)
    return plan.prepare(cases, contestants, cache, options.avx2, options.threads)


def main() -> None:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    plan_file = options.output / "plan.pickle"
    if options.only != "time":
        plan_file.write_bytes(pickle.dumps(prepare(options)))
    if options.only == "prepare":
        return
    if not plan_file.exists():
        sys.exit(f"Nothing has been prepared in {options.output}.")

    results = timing.measure(pickle.loads(plan_file.read_bytes()), options.rounds, options.patience)
    results.save(options.output / "results.json")
    markdown = report.markdown(results)
    (options.output / "results.md").write_text(markdown)
    print(markdown)
    chart.draw(results, options.output / "speed.svg")
    print(f"Wrote results.json, results.md and speed.svg in {options.output}", file=sys.stderr)
    if any({INGOT, REPRODUCIBLE} & case.refusals.keys() for case in results.cases):
        sys.exit(1)


if __name__ == "__main__":
    main()
