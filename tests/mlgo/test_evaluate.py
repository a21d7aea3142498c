"""`ingot mlgo evaluate`, beside real linkers."""

import json
import os
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from builds import FLAGS, link_command, loaded_bytes, section_bytes, write_database, write_sources
from harness import BINARY, ingot, shell
from launching import PROGRAM, launch, save_policy

# Without inlining, each object has a copy of `large`. With it, each has a copy that no linker can merge.
SHARES_A_FUNCTION = """void sink(int);
inline void large(int x) {{ {body} }}
void user{number}(int x) {{ large(x); }}
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def eager(tmp_path_factory):
    def decide(callee_users, cost_estimate):
        return tf.cast((callee_users <= 2) | (cost_estimate < 5), tf.int64)

    one = tf.TensorSpec([1], tf.int64)
    return save_policy(tmp_path_factory.mktemp("trained") / "saved_policy", decide, callee_users=one, cost_estimate=one)


def evaluate(folder, policy, *flags):
    return json.loads(ingot("mlgo", "evaluate", folder, "--policy", policy, "--json", *flags).stdout)


def compile_both(sources, policy, flags):
    objects = {"default": [], "policy": []}
    for source in sources:
        for name, run in [("default", shell), ("policy", lambda *words: launch(f"--policy={policy}", *words))]:
            objects[name].append(f"{source.stem}.{name}.o")
            run("clang++-19", *flags, "-c", source, "-o", objects[name][-1])
    return objects


def write_corpus(sources, clang):
    Path("corpus/sub").mkdir(parents=True)
    names = [f"sub/{source.stem}" for source in sources]
    for name, source in zip(names, sources, strict=True):
        shell(clang, "-Oz", "-c", source, "-Xclang", "-fembed-bitcode=all", "-o", "embedded.o")
        sections = [f"--dump-section=.llvmbc=corpus/{name}.bc", f"--dump-section=.llvmcmd=corpus/{name}.cmd"]
        shell("llvm-objcopy-19", *sections, "embedded.o")
    Path("corpus/corpus_description.json").write_text(json.dumps({"has_thinlto": False, "modules": names}))


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "armv7a-none-eabi", "powerpc64-linux-gnu"])
def test_an_inline_function_counts_once(tmp_path, eager, target):
    sources = [tmp_path / f"{number}.cpp" for number in range(4)]
    for number, source in enumerate(sources):
        source.write_text(SHARES_A_FUNCTION.format(number=number, body="".join(f"sink(x ^ {i});" for i in range(30))))
    flags = ["-Oz", f"--target={target}"]
    objects = compile_both(sources, eager, flags)
    assert sum(map(loaded_bytes, objects["policy"])) < sum(map(loaded_bytes, objects["default"]))

    report = evaluate(write_database(tmp_path / "build", sources, flags=flags), eager)
    assert report["total"]["change"] > 0
    for name in objects:
        shell("ld.lld-19", "-r", "--force-group-allocation", *objects[name], "-o", "merged.o")
        code = section_bytes("merged.o", r"\.text.*")
        assert report["total"]["code"][name] == pytest.approx(code, abs=3 * len(sources))  # Padding.
        assert sum(module[name] for module in report["modules"]) == report["total"][name]


@pytest.mark.parametrize(
    ("flags", "link"),
    [(["-Oz"], ""), (FLAGS, "-Wl,--gc-sections -s"), ([*FLAGS, "-fPIC"], "-shared")],
    ids=["plain", "stripped", "shared"],
)
def test_a_link_gives_the_true_sizes_and_the_modules_explain_their_change(tmp_path, eager, flags, link):
    sources = write_sources(tmp_path / "src", 4)
    build = write_database(tmp_path / "build", sources, flags=flags)
    report = evaluate(build, eager, "--link", link_command(flags=link))
    for name, objects in compile_both(sources, eager, flags).items():
        shell("clang++-19", *link.split(), *objects, "-o", name)
        assert report["total"][name] == loaded_bytes(name)
    estimate = sum(module["policy"] - module["default"] for module in report["modules"])
    assert estimate == pytest.approx(loaded_bytes("policy") - loaded_bytes("default"), rel=0.1)


def test_a_corpus_with_a_damaged_module(tmp_path, eager):
    write_corpus([PROGRAM, *write_sources(tmp_path / "src", 1)], "clang-19")
    total = evaluate("corpus", eager)["total"]
    last_row = ingot("mlgo", "evaluate", "corpus", "--policy", eager, "-j", 1).stdout.splitlines()[-1]
    assert last_row.split() == [str(total["default"]), str(total["policy"]), f"{total['change']:+.2%}", "total"]

    Path("corpus/sub/part0.bc").write_text("damaged")
    done = ingot("mlgo", "evaluate", "corpus", "--policy", eager, status=1)
    assert "ingot: error: sub/part0: " in done.stderr
    assert "sub/program" in done.stdout


def test_a_corpus_of_another_clang_gets_no_total(eager):
    write_corpus([PROGRAM], "clang-22")
    for command in [["evaluate", "--policy", eager], ["train", "-o", "policy"]]:
        done = ingot("mlgo", *command, "corpus", "--clang", "clang-19", status=1)
        assert "version 22 made sub/program, but clang-19 is version 19; use --clang clang-22" in done.stderr
        assert done.stdout == ""
    assert evaluate("corpus", eager, "--clang", "clang-22") == evaluate("corpus", eager)


def test_a_policy_folder_that_is_one_level_too_high(eager):
    write_corpus([PROGRAM], "clang-19")
    assert f"did you mean {eager}?" in ingot("mlgo", "evaluate", "corpus", "--policy", eager.parent, status=1).stderr


def test_an_old_default_clang_gives_way_to_a_newer_one(tmp_path, eager):
    Path("bin").mkdir()
    Path("bin/clang").write_text("#!/bin/sh\necho clang version 14.0.6\n")
    Path("bin/clang").chmod(0o755)
    Path("bin/clang-19").symlink_to(shutil.which("clang-19"))
    environment = {**os.environ, "PATH": str(tmp_path / "bin")}
    assert "clang version 19" in launch("--version", env=environment).stdout
    done = shell(BINARY, "mlgo", "plugin", eager, "-o", "a.so", "--clang", "clang", env=environment, status=1)
    assert "it is version 14, and 19 or later is needed; use clang-19, which is installed" in done.stderr
