"""A process that holds one contestant's model and times it on request. native/worker.cpp is the other end."""

import json
import math
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from cases import Arrays, Port, Unfit
from contestants.base import Program


def tensor_line(side: str, file: Path, port: Port) -> str:
    size = math.prod(port.shape) * np.dtype(port.dtype).itemsize
    if port.dtype == "object":
        side, size = "strings", file.stat().st_size
    return " ".join([side, json.dumps(str(file), ensure_ascii=False), str(size), *map(str, port.shape)])


def bytes_of(array: Any) -> bytes:
    if array.dtype != object:
        return bytes(array.tobytes())
    return np.array([(0, len(text)) for text in array.flat], np.uint64).tobytes() + b"".join(array.flat)


class Worker:
    def __init__(self, executable: Path, program: Program, inputs: Arrays, threads: int = 1) -> None:
        """Loads the model and calls it once. Inputs with too few rows are repeated."""
        self.threads = threads
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [executable, program.adapter, str(threads), *map(str, program.arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
            env=os.environ | program.environment,
        )
        with tempfile.TemporaryDirectory() as name:
            sources = {port: Path(name, f"in{i}") for i, port in enumerate(program.inputs)}
            targets = {port: Path(name, f"out{i}") for i, port in enumerate(program.outputs)}
            for port, file in sources.items():
                file.write_bytes(bytes_of(inputs[port.name]))
            lines = [tensor_line("input", file, port) for port, file in sources.items()]
            lines += [tensor_line("output", file, port) for port, file in targets.items()]
            self.load_microseconds, self.resident_bytes = map(float, self.ask("\n".join([*lines, ""])).split())
            mapped = {Path(file) for file in iter(self.answer, "")} - {program.adapter}
            self.file_bytes = sum(file.stat().st_size for file in mapped | set(program.model_files) if file.is_file())
            self.outputs = {p.name: np.fromfile(file, p.dtype).reshape(p.shape) for p, file in targets.items()}
        self.pause()

    def time(self, request: str) -> float:
        if self.threads > 1:
            self.process.send_signal(signal.SIGCONT)
        microseconds = float(self.ask(request))
        self.pause()
        return microseconds

    def pause(self) -> None:
        """An idle pool of threads spins, which would take time from the next contestant."""
        if self.threads > 1:
            os.kill(self.process.pid, signal.SIGSTOP)
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def ask(self, request: str) -> str:
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def answer(self) -> str:
        line = cast(IO[str], self.process.stdout).readline()
        if not line:
            status = self.process.wait()
            self.log.seek(0)
            messages = self.log.read() if status > 0 else f"killed by signal {-status}"
            raise Unfit(f"cannot run: {messages}")
        return line.removesuffix("\n")

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.log.close()


def pin_to_cpus(count: int = 1, running: Iterable[Worker] = ()) -> None:
    """Later workers inherit it, so all meet the same cores and none can use more."""
    cpus = sorted(os.sched_getaffinity(0))[-count:]
    for process in [0, *(worker.process.pid for worker in running)]:
        os.sched_setaffinity(process, cpus)
