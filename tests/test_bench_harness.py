"""The parts of bench/ that keep a race fair. They need none of the peers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, is_running, wait_until

sys.path.append(str(ROOT / "bench"))

import plan
import toolchain
from cache import Cache
from cases import Unfit
from worker import Worker


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return Cache(tmp_path_factory.mktemp("bench"))


def states(pid):
    return [stat.read_text().rpartition(") ")[2][0] for stat in Path(f"/proc/{pid}/task").glob("*/stat")]


def test_a_worker_has_its_threads_and_is_stopped_between_turns(builds):
    worker = Worker(toolchain.worker(builds), plan.fma_peak(builds, False, 3), {}, 3)
    try:
        for _ in range(3):
            wait_until(lambda: states(worker.process.pid) == ["T"] * 3)
            assert worker.time("once") > 0
    finally:
        worker.close()


def test_a_stopped_worker_ends_with_its_parent(builds):
    script = """
import os, sys
from contestants.base import Program
from worker import Worker
print(Worker(sys.argv[1], Program(sys.argv[2], [192]), {}, 2).process.pid, flush=True)
os._exit(0)
"""
    command = [sys.executable, "-c", script, toolchain.worker(builds), plan.fma_peak(builds, False, 2).adapter]
    pid = int(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}))
    try:
        wait_until(lambda: not is_running(pid))
    except AssertionError:
        os.kill(pid, signal.SIGKILL)
        raise


def test_a_compiler_that_takes_too_long_is_unfit(monkeypatch):
    monkeypatch.setattr(toolchain, "COMPILE_SECONDS", 1)
    with pytest.raises(Unfit, match="takes over 1 s"):
        toolchain.attempt(sys.executable, "-c", "import time\nwhile time.process_time() < 5: pass")
