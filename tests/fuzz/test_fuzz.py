"""Each reader under ASan and UBSan: its seeds, what has been found before, and a short seeded run of libFuzzer."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BINARY
from seeds import SEEDS, write_seeds

FUZZER = BINARY.parent / "sanitized/fuzz"
FINDINGS = Path(__file__).with_name("findings")


@pytest.mark.parametrize("target", SEEDS)
def test_reader(target, tmp_path):
    """A long run keeps its corpus beside the program, as any run does the input that it fails on."""
    seconds = os.environ.get("INGOT_FUZZ_SECONDS")
    corpus = write_seeds(
        target, FUZZER.with_name("corpus") / target if seconds else tmp_path, every=1 if seconds else 4
    )
    folders = [corpus, *FINDINGS.glob(target)]
    count = sum(len(list(folder.iterdir())) for folder in folders)
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={count + 300}"]
    limits = ["-timeout=120", "-rss_limit_mb=4096", f"-artifact_prefix={FUZZER.parent}/{target}-"]
    command = [FUZZER, f"--target={target}", *length, *limits, *folders]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stderr[-6000:]
    assert "DONE" in done.stderr
