"""Compiles that write into one folder leave the files of one model."""

import fcntl
import subprocess

from harness import BINARY, ingot, wait_until
from text_graph import dense_model


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def command(model, folder):
    return ["compile", model, "-o", folder, "--shared", "--cpu=native"]


def test_compiles_take_turns(tmp_path):
    models = [tmp_path / f"{seed}.pbtxt" for seed in range(4)]
    for seed, model in enumerate(models):
        dense_model(model, seed, width=4 + seed)
        ingot(*command(model, model.with_suffix("")))
    folder = tmp_path / "out"
    folder.mkdir()
    # Holding the lock lines them all up at the moment of writing.
    with (folder / ".ingot-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        compiles = [subprocess.Popen([BINARY, *command(model, folder)]) for model in models]
        wait_until(lambda: len(list(folder.glob(".*/libnet.so"))) == len(models))
        assert not (folder / "net.o").exists()
    assert [process.wait() for process in compiles] == [0] * len(models)
    assert contents(folder) in [contents(model.with_suffix("")) for model in models]


def test_the_library_of_an_earlier_model_does_not_stay(tmp_path):
    model, folder = tmp_path / "model.pbtxt", tmp_path / "out"
    dense_model(model)
    ingot(*command(model, folder))
    ingot("compile", model, "-o", folder, "--cpu=native")
    assert (folder / "libnet.so").exists()
    dense_model(model, seed=1)
    ingot("compile", model, "-o", folder, "--cpu=native")
    assert not (folder / "libnet.so").exists()
