"""Damaged models, wild inputs, full disks and kills."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from harness import BINARY, SPIRALS, Library, assert_matches, ingot, save_arrays, shell
from shared_cases import NAMES, Case
from text_graph import TextGraph, dense_model


def capped(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def damaged(data, choices, cuts):
    if cuts:
        return data[: choices.randrange(len(data))]
    flipped = bytearray(data)
    # Most bytes are weights. The structure lies near the ends.
    for _ in range(choices.choice([1, 3, 10])):
        place = int(len(data) ** choices.random()) - 1
        flipped[place if choices.random() < 0.5 else -1 - place] ^= 1 << choices.randrange(8)
    return flipped


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_real_model_compiles_or_is_explained(shared_models, tmp_path, name):
    case = Case(shared_models / name)
    model = tmp_path / case.model.name
    (shutil.copytree if case.model.is_dir() else shutil.copy)(case.model, model)
    files = sorted(
        file for file in [model, *model.rglob("*")] if file.name.startswith(("saved_", "variables.")) or file == model
    )
    files = [file for file in files if file.is_file()]
    choices = random.Random(name)
    for trial in range(int(os.environ.get("INGOT_DAMAGED_COPIES", 3))):
        file = files[0] if trial % 2 else choices.choice(files)
        whole = file.read_bytes()
        file.chmod(0o644)
        file.write_bytes(damaged(whole, choices, cuts=trial % 3 == 0))
        command = [BINARY, "compile", model, "-o", tmp_path / "out", "--cpu=native", *case.flags()]
        done = shell("timeout", 20, *command, status=None, preexec_fn=capped(resource.RLIMIT_AS, 4 << 30))
        assert done.returncode == 0 or (done.returncode, done.stderr[:14]) == (1, "ingot: error: "), (
            trial,
            done.stderr,
        )
        file.write_bytes(whole)


def test_wild_bits_that_become_indices_and_divisors(tmp_path):
    graph = TextGraph()
    table, axis = graph.constant([10, 20]), graph.constant(0, "int32")
    real, whole, flag = (graph.input(name, [None], name) for name in ("float32", "int32", "bool"))
    sources = [real, flag, graph.node("FloorDiv", whole, graph.node("Neg", whole)), graph.node("Mod", whole, whole)]
    sources.append(graph.node("ArgMax", graph.node("Pack", real, real, axis="i: 1"), graph.constant(1, "int32")))
    for source in sources:
        graph.node("GatherV2", table, graph.node("Cast", source, DstT="type: DT_INT32"), axis)
    library = Library(graph.save(tmp_path / "m.pbtxt"), tmp_path)
    inputs = {
        "float32": np.float32([np.nan, np.inf, -np.inf, 3e38] * 9),
        "int32": np.int32([0, -(2**31), 2**31 - 1, -1] * 9),
        "bool": np.uint8([0, 1, 2, 255] * 9).view(bool),
    }
    for output in library(inputs, status=1).values():
        assert set(output) <= {10, 20}
    library.survive_wild_bits(inputs)


def test_a_loop_count_from_an_input_cannot_overrun_what_the_loop_fills(tmp_path):
    import tensorflow as tf

    def fill(x, count):
        def step(i, rows):
            return i + 1, rows.write(i, x[i] * 2)

        rows = tf.TensorArray(tf.float32, 4, element_shape=[3])
        return {"y": tf.while_loop(lambda i, _: i < count, step, (0, rows))[1].stack()}

    function = tf.function(fill).get_concrete_function(tf.TensorSpec([4, 3]), tf.TensorSpec([], tf.int32))
    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), function)
    library = Library(tmp_path / "model", tmp_path)
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    for count in (-(2**31), -1, 0, 3, 4):
        assert_matches(
            library({"x": x, "count": np.int32(count)})["y"], function(tf.constant(x), tf.constant(count))["y"]
        )
    for count in (5, 1_000_000):
        library({"x": x, "count": np.int32(count)}, status=1, guard_after=count == 5)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("room", [0, 1000, 9000])
@pytest.mark.parametrize("command", ["compile", "run", "report"])
def test_a_full_disk_leaves_earlier_output(tmp_path, command, room):
    """A limit on the size of files makes a write fail as a full disk does."""
    inputs = save_arrays(tmp_path / "in.npz", {"point": np.ones((1000, 2))})
    flags = {"compile": ["--shared"], "run": ["--inputs", inputs], "report": []}[command]
    line = [BINARY, command, SPIRALS, "-o", tmp_path / "out", "--cpu=native", *flags]
    shell(*line)
    before = files_in(tmp_path)
    done = shell(*line, "--reproducible", status=1, preexec_fn=capped(resource.RLIMIT_FSIZE, room))
    assert done.stderr.startswith("ingot: error: ")
    assert files_in(tmp_path) == before
    assert not list(tmp_path.rglob(".ingot-*"))


# The library is smaller than the object before it, so no limit on size would stop it.
NO_ROOM_FOR_A_LIBRARY = """
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t write(int file, const void* bytes, size_t count) {
  const int is_library = count > 16 && !memcmp(bytes, "\\177ELF", 4) && ((const char*)bytes)[16] == 3;
  return is_library ? (errno = ENOSPC, -1) : syscall(SYS_write, file, bytes, count);
}"""


def test_a_disk_that_fills_while_linking(tmp_path):
    shell("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "full.so", input=NO_ROOM_FOR_A_LIBRARY)
    line = [BINARY, "compile", SPIRALS, "-o", tmp_path, "--shared", "--cpu=native"]
    shell(*line)
    before = files_in(tmp_path)
    done = shell(*line, "--reproducible", status=1, env={"LD_PRELOAD": str(tmp_path / "full.so")})
    assert done.stderr.startswith("ingot: error: cannot write the shared library")
    assert files_in(tmp_path) == before


def test_a_full_disk_leaves_the_cache_whole(tmp_path, cache):
    import ingot as module

    x = np.ones((1, 5), np.float32)
    first, second = dense_model(tmp_path / "first.pbtxt"), dense_model(tmp_path / "second.pbtxt", seed=1)
    module.load(tmp_path / "first.pbtxt")
    entries = {path: data for path, data in files_in(cache).items() if data}
    load = [sys.executable, "-c", "import ingot; ingot.load('second.pbtxt')"]
    assert "cannot write" in shell(*load, cwd=tmp_path, status=1, preexec_fn=capped(resource.RLIMIT_FSIZE, 3000)).stderr
    assert {path: data for path, data in files_in(cache).items() if data} == entries
    for name, reference in (("first", first), ("second", second)):
        assert_matches(module.load(tmp_path / f"{name}.pbtxt")(x=x)["y"], reference(x))


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run([BINARY, "inspect", SPIRALS], stdout=full, stderr=subprocess.PIPE, check=False).returncode
            == 1
        )


def test_a_kill_in_mid_compile_leaves_earlier_output(tmp_path):
    ingot("compile", SPIRALS, "-o", tmp_path, "--shared")
    before = files_in(tmp_path)
    command = [BINARY, "compile", SPIRALS, "-o", tmp_path, "--shared", "--reproducible", "--dump-ir=llvm"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as compiler:
        compiler.stdout.read(1)  # The dump is longer than a pipe, so the compiler waits here.
        compiler.kill()
    assert compiler.returncode == -signal.SIGKILL
    assert files_in(tmp_path) == before
