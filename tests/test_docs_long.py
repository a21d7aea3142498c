"""The docs' examples that take long or need more than CI has. `make test-docs` runs them."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from doc_pages import blocks, commands_in_the_checkout, with_ingot
from harness import ROOT

pytestmark = pytest.mark.skipif(not os.environ.get("INGOT_LONG_DOCS"), reason="`make test-docs` runs it")

# These flags follow a benchmark's own, and so replace them.
SHORTENED = {
    "bench-networks": "--rounds 1 --patience 0 --cases cms_electron_id",
    "bench-large": "--rounds 1 --patience 0 --cases minilm_16",
    "bench-forests": "--rounds 1 --cases 'XGBoost 100 *'",
    "bench-recommenders": "--rounds 1 --cases bag_of_words",
    "bench-kernels": "--rounds 1 --cases cms_track_dnn",
    "bench-scaling": "--rounds 1 --cases cms_electron_id",
    "bench-threads": "cms_electron_id",
    "bench-weights": "--width 256",
    "bench-columns": "--rounds 1",
    "bench-mlgo": "--packages jansson --minutes 1",
}
BENCHMARKS = [line for line in commands_in_the_checkout() if not line.startswith("INGOT_")]


def bash(script, folder):
    subprocess.run(["bash", "-ec", script], cwd=folder, env=with_ingot(), check=True)


@pytest.mark.parametrize("line", BENCHMARKS)
def test_in_the_checkout(line, tmp_path):
    words = shlex.split(line)
    if words[1] == "bench-gpu" and not shutil.which("nvidia-smi"):
        pytest.skip("it needs a GPU")
    if words[1] in SHORTENED:
        words[2:] = [" ".join([*(words[2:] or ["BENCH_FLAGS="]), SHORTENED[words[1]]])]
    if words[-1] == "CORPUS":
        bash(blocks("mlgo-upstream.md", "sh")[0], tmp_path)
        words[-1:] = [str(tmp_path / "corpus"), "--rounds=1"]
    bash(shlex.join(["env", *words]), ROOT)


def test_training_with_ml_compiler_opt(tmp_path):
    checkout = os.environ.get("ML_COMPILER_OPT") or pytest.skip("set ML_COMPILER_OPT to a checkout of it")
    (tmp_path / "ml-compiler-opt").symlink_to(Path(checkout).resolve())
    bash("".join(blocks("mlgo-upstream.md", "sh")), tmp_path)
    assert (tmp_path / "tinyxml2.o").exists()
