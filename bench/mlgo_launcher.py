"""Milliseconds for the median and the mean module of an MLGO corpus under plain clang, the plugin and the launcher."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import harness


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with a corpus_description.json")
    parser.add_argument("--policy", type=Path, default=harness.MODELS / "mlgo_inliner_ppo/model")
    parser.add_argument("--clang", default="clang-19")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    modules = json.loads((options.corpus / "corpus_description.json").read_bytes())["modules"]
    with tempfile.TemporaryDirectory() as folder:
        harness.ingot("mlgo", "plugin", options.policy, "-o", f"{folder}/policy.so", "--clang", options.clang)
        launcher = [str(harness.BINARY.with_name("ingot-mlgo-launch")), options.clang]
        training = ["-enable-ml-inliner=development", f"-ml-inliner-model-under-training={options.policy}"]
        training += [f"-training-log={folder}/log"]
        ways = {
            "Plain clang": ([options.clang], []),
            "Plugin": ([options.clang], [f"-fpass-plugin={folder}/policy.so"]),
            "Launcher, with a log": (launcher, [word for flag in training for word in ("-mllvm", flag)]),
        }

        def commands(module: str) -> list[list[str]]:
            flags = (options.corpus / f"{module}.cmd").read_text().split("\0")
            flags += ["-x", "ir", f"{options.corpus}/{module}.bc", "-o", f"{folder}/out.o"]
            return [before + flags + after for before, after in ways.values()]

        decisions = {}
        for module in modules:
            seconds(commands(module)[-1])
            decisions[module] = Path(folder, "log").read_bytes().count(b'{"observation":')
        print(f"{len(modules)} modules, with {statistics.mean(decisions.values()):.0f} decisions on average.\n")
        print(f"| Module | Decisions | {' | '.join(ways)} |\n|---|--:|--:|--:|--:|")
        for typical in (statistics.median(decisions.values()), statistics.mean(decisions.values())):
            distances = {module: abs(count - typical) for module, count in decisions.items()}
            module = min(distances, key=distances.__getitem__)
            rounds = [list(map(seconds, commands(module))) for _ in range(options.rounds)]
            times = " | ".join(f"{min(own) * 1e3:.0f}" for own in zip(*rounds, strict=True))
            print(f"| `{module}` | {decisions[module]} | {times} |")


if __name__ == "__main__":
    main()
