"""libingot_runtime and its cache, from C++."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import BINARY, ROOT, assert_matches, ingot, is_running, shell, wait_until
from text_graph import TextGraph, dense_model

X = np.linspace(-1, 1, 15, dtype=np.float32).reshape(3, 5)
LIBRARIES = BINARY.parent / "lib"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    program = tmp_path_factory.mktemp("client") / "client"
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Wconversion", "-Werror", f"-I{ROOT / 'include'}"]
    link = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lingot_runtime"]
    shell("g++", *flags, Path(__file__).with_name("client.cpp"), *link, "-o", program)
    return program


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Counts the compiler's runs. It stalls at its end while the file `stall` exists."""
    script, log = tmp_path / "compiler", tmp_path / "compiles"
    stall = f'while [ -e "{tmp_path}/stall" ]; do sleep 0.02; done'
    script.write_text(f'#!/bin/sh\n"{BINARY}" "$@" || exit\necho $$ >> "{log}"\n{stall}\n')
    script.chmod(0o755)
    log.touch()
    monkeypatch.setenv("INGOT_COMPILER", str(script))
    return lambda: log.read_text().split()


def assert_prints(printed, reference):
    heading, values = printed.split("\n")
    assert heading == "x float32 batch 5"
    assert_matches(np.array(values.split(), np.float32).reshape(3, -1), reference(X))


def test_the_loader_is_plain_c_and_needs_no_llvm(tmp_path):
    shell("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", ROOT / "include/ingot/runtime.h")
    symbols = shell("nm", "-D", "--defined-only", "-j", LIBRARIES / "libingot_runtime.so").stdout.split()
    assert all(symbol.startswith("ingot_") for symbol in symbols)
    assert not any(name in shell("ldd", LIBRARIES / "libingot_runtime.so").stdout for name in ("LLVM", "proto", "fmt"))


def test_a_compiled_library_of_any_name(client, tmp_path, cache):
    reference = dense_model(tmp_path / "m.pbtxt")
    ingot("compile", tmp_path / "m.pbtxt", "-o", tmp_path, "--shared", "--name", "tagger")
    (tmp_path / "libtagger.so").rename(tmp_path / "renamed")
    assert_prints(shell(client, "renamed", cwd=tmp_path).stdout, reference)
    assert not list(cache.iterdir())


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="holds x86 code")
def test_a_stored_library_of_abi_1_opens(client, tmp_path):
    assert_prints(shell(client, ROOT / "tests/stored/abi1/libnet.so").stdout, dense_model(tmp_path / "m.pbtxt"))


def test_a_failed_check_is_named(client, tmp_path):
    graph = TextGraph()
    graph.node("CheckNumerics", graph.node("Reciprocal", graph.input("x", [None, 5])), name="y")
    cause = "node 'y': a value is NaN or infinite"
    printed = shell(client, graph.save(tmp_path / "m.pbtxt"), status=2).stdout
    assert printed.splitlines()[1:] == [f"{cause} at 1", f"{cause}, in row 1"]


def test_wrong_bindings_are_named(client, tmp_path):
    dense_model(tmp_path / "m.pbtxt")
    assert shell(client, tmp_path / "m.pbtxt", env={**os.environ, "INGOT_MISUSE": "1"}).stdout.splitlines() == [
        "input 'x' is not bound",
        "the model has no input 'z'; its inputs are x",
        "'x' is given as float64, but the model has float32",
        "input 'x' has the shape [5, 3], but the model takes [batch, 5]",
        "output 'y' has 60 elements, but its buffer holds 59",
        "the number of threads is 0, but must be from 1 to 1024",
    ]


def test_files_that_cannot_be_loaded(client, tmp_path):
    dense_model(tmp_path / "m.pbtxt")
    ingot("compile", tmp_path / "m.pbtxt", "-o", tmp_path, "--shared")
    ingot("compile", tmp_path / "m.pbtxt", "-o", tmp_path / "other", "--shared", "--target", "powerpc64le-linux-gnu")
    (tmp_path / "half.so").write_bytes((tmp_path / "libnet.so").read_bytes()[:5000])
    (tmp_path / "text.onnx").write_text("hello")
    for path, message in [
        ("gone", "does not exist"),
        ("net.o", "--shared"),
        ("half.so", "truncated"),
        ("other/libnet.so", "another architecture"),
        (LIBRARIES / "libingot_runtime.so", "holds no model"),
        ("text.onnx", "ONNX"),
    ]:
        assert message in shell(client, path, cwd=tmp_path, status=1).stderr


def test_the_cache_goes_by_content_and_flags(client, tmp_path, compiles):
    first = dense_model(tmp_path / "a.pbtxt", seed=1)
    (tmp_path / "elsewhere").mkdir()
    for path in (tmp_path / "a.pbtxt", shutil.copy(tmp_path / "a.pbtxt", tmp_path / "elsewhere")):
        assert_prints(shell(client, path).stdout, first)
    assert len(compiles()) == 1
    assert_prints(shell(client, tmp_path / "a.pbtxt", "--reproducible").stdout, first)
    assert len(compiles()) == 2
    stamp = (tmp_path / "a.pbtxt").stat().st_mtime_ns
    second = dense_model(tmp_path / "a.pbtxt", seed=2)
    os.utime(tmp_path / "a.pbtxt", ns=(stamp, stamp))
    assert_prints(shell(client, tmp_path / "a.pbtxt").stdout, second)


def test_concurrent_loads_compile_once(client, tmp_path, compiles):
    reference = dense_model(tmp_path / "m.pbtxt")
    clients = [subprocess.Popen([client, tmp_path / "m.pbtxt"], stdout=subprocess.PIPE, text=True) for _ in range(8)]
    for each in clients:
        assert_prints(each.communicate()[0], reference)
    assert len(compiles()) == 1


def test_a_kill_or_a_damaged_entry_leaves_the_cache_usable(client, tmp_path, compiles, cache):
    reference = dense_model(tmp_path / "m.pbtxt")
    (tmp_path / "stall").touch()
    with subprocess.Popen([client, tmp_path / "m.pbtxt"]) as victim:
        wait_until(compiles)
        victim.kill()
    wait_until(lambda: not is_running(compiles()[0]))
    (tmp_path / "stall").unlink()
    assert_prints(shell(client, tmp_path / "m.pbtxt").stdout, reference)

    (entry,) = cache.rglob("*.so")
    os.truncate(entry, entry.stat().st_size // 2)
    assert_prints(shell(client, tmp_path / "m.pbtxt").stdout, reference)
    assert len(compiles()) == 3


def test_the_cache_is_private(client, tmp_path, cache):
    dense_model(tmp_path / "m.pbtxt")
    shell(client, tmp_path / "m.pbtxt", umask=0)
    (folder,) = cache.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert "other users can write" in shell(client, tmp_path / "m.pbtxt", status=1).stderr
