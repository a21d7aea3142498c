"""Builds the native programs of the benchmark, once."""

import functools
import importlib.metadata
import os
import re
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path

from cache import Cache
from cases import Unfit

NATIVE = Path(__file__).with_name("native")
CXX = os.environ.get("CXX", "g++")
# Of CPU time, so that a busy machine costs no peer its place.
COMPILE_SECONDS = 300


def shell(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(words)}\n{done.stdout}{done.stderr}")
    return done.stdout


def attempt(*command: object) -> None:
    """Runs a step of a peer's compiler, which may refuse the model, crash or take too long."""
    limited = ["prlimit", f"--cpu={COMPILE_SECONDS}:", "--core=0", *map(str, command)]
    done = subprocess.run(limited, capture_output=True, text=True, errors="replace", check=False)
    # GCC reports the signal that ended its subprocess.
    if done.returncode == -signal.SIGXCPU or "CPU time limit exceeded" in done.stderr:
        raise Unfit(f"cannot compile: it takes over {COMPILE_SECONDS} s")
    if done.returncode:
        raise Unfit(f"cannot compile: {done.stderr[:4000] or 'the compiler crashed'}")


@functools.cache
def host_cpu() -> str:
    """In LLVM's words. GCC 12 takes a newer CPU for the last that it knows, which may lack AVX-512."""
    command = ["clang-19", "-march=native", "-###", "-c", "-x", "c", os.devnull]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return str(re.findall(r'"-target-cpu" "([^"]+)"', printed)[0])


def cpu_flags(avx2: bool) -> list[str]:
    """The definition keeps the builds for different machines apart in the cache."""
    return ["-march=haswell"] if avx2 else ["-march=native", f"-DHOST_CPU={host_cpu()}"]


def openmp_flags(threads: int) -> list[str]:
    """None for one thread, where OpenMP's library would only add to the footprint."""
    return ["-fopenmp"] if threads > 1 else []


@functools.cache
def compiler_version() -> str:
    return shell(CXX, "--version")


def installed(package: str, path: str) -> Path:
    """A file or folder of a Python package, which is not imported."""
    return Path(str(importlib.metadata.distribution(package).locate_file(path))).resolve()


def build(
    cache: Cache, source: Path, *flags: str | Path, packages: tuple[str, ...] = (), run: Callable[..., object] = shell
) -> Path:
    """A flag that is a Path counts by its content, and `packages` are those whose headers or libraries are used."""
    command = [CXX, "-std=c++20", "-O2", "-DNDEBUG", "-w", "-fPIC", f"-I{NATIVE}"]
    versions = [compiler_version(), *map(importlib.metadata.version, packages)]
    headers = [NATIVE / "adapter.h"] if '#include "adapter.h"' in source.read_text() else []
    ingredients = [source, *headers, *flags, *versions]
    folder = cache.get(source.stem, ingredients, lambda to: run(*command, source, *flags, "-o", to / source.stem))
    return folder / source.stem


def linking(library: Path) -> list[str]:
    # An RPATH, unlike a RUNPATH, also serves the libraries that this one needs.
    return [str(library), f"-Wl,--disable-new-dtags,-rpath,{library.parent}"]


def adapter(cache: Cache, name: str, *flags: str | Path, packages: tuple[str, ...] = ()) -> Path:
    return build(cache, NATIVE / f"{name}.cpp", "-shared", "-s", *flags, packages=packages)


def worker(cache: Cache) -> Path:
    return build(cache, NATIVE / "worker.cpp", "-ldl")
