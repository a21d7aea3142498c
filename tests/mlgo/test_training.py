"""`ingot mlgo train`, judged by real builds, binutils and TensorFlow."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf
from builds import (
    FLAGS,
    contents,
    link_command,
    loaded_bytes,
    printed_flag,
    section_bytes,
    summary,
    train,
    write_database,
    write_sources,
)
from harness import BINARY, ingot, shell, wait_until
from launching import INLINER, launch, mllvm, read_log, tensorflow_policy
from release_mode import COMPILER, build_client

COMPILES = 300
RUN = ["--compiles", COMPILES, "--seed", 3, "--link", link_command()]
# For each compile that has ended: its input, and if it was advised the hashes of its decisions and of its round.
LOGGER = """#!/bin/sh
log=$1; shift
"$@" || exit
for word; do
  case $word in *.bc | *.cpp) input="$input$word" ;; -ingot-trace=*) trace=$(cat "${word#*=}" | md5sum) ;; esac
  case $word in -ingot-advice=*) round=$(md5sum < "$(dirname "${word#*=}")/0.advice") ;; esac
done
echo "$input $trace|$round" >> "$log"
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def logging_to(log):
    script = log.with_suffix(".sh")
    script.write_text(LOGGER)
    script.chmod(0o755)
    log.touch()
    return ["--launcher", f"{script} {log}"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    sources = write_sources(folder / "tree/src")
    flags = [*FLAGS, "-g", "-gsplit-dwarf", "-MD", "-MF", "deps.d", "-MJ", "entry.json", "-ftime-trace", "-save-temps"]
    build = write_database(folder / "tree/build", sources, flags=flags)
    tree = contents(folder / "tree")
    done = train(build, folder / "policy", *RUN, *logging_to(folder / "log"))
    log = (folder / "log").read_text().splitlines()
    return SimpleNamespace(sources=sources, build=build, tree=tree, done=done, policy=folder / "policy", log=log)


def test_it_learns_within_its_compiles_and_repeats_none(trained):
    result = summary(trained.policy)
    assert result["total"]["change"] < -0.05
    assert result["held_out"]["change"] < 0
    search = [point["change"] for point in result["curve"]["search"]]
    assert search[-1] < search[0] - 0.05
    assert len(trained.log) - len(trained.sources) == result["compiles"] <= COMPILES
    # The trials of one round run side by side, so none can know what another will do.
    assert len({line.partition("|")[0] for line in trained.log}) == len(set(trained.log))
    assert contents(trained.build.parent) == trained.tree

    lines = ElementTree.parse(trained.policy / "learning_curve.svg").findall("{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == list(map(len, result["curve"].values()))
    assert f"{result['compiles']} compiles" in trained.done.stdout


def test_the_printed_flag_gives_the_printed_sizes(trained):
    total = summary(trained.policy)["total"]
    for name, flags in [("default", []), ("policy", [printed_flag(trained.done)])]:
        shell("clang++-19", *FLAGS, *flags, "-g", "-Wl,--gc-sections", *trained.sources, "-o", name)
        assert loaded_bytes(name) == total[name]
        assert section_bytes(name, r"\.(text|init|fini|plt.*)") == total["code"][name]
        assert section_bytes(name, r"\.(eh_frame.*|gcc_except_table)") == total["unwind"][name]
    assert shell("./policy").stdout == shell("./default").stdout
    row = [str(total["default"]), str(total["policy"]), f"{total['change']:+.2%}", "total"]
    assert row in [line.split() for line in trained.done.stdout.splitlines()]


def test_a_killed_run_resumes_and_gives_the_same_policy(trained, tmp_path):
    flags = [*RUN, "--work", "work", "-j", 3, *logging_to(tmp_path / "log")]

    def compiles():
        return len(Path("log").read_text().splitlines())

    with subprocess.Popen(list(map(str, [BINARY, "mlgo", "train", trained.build, "-o", "policy", *flags]))) as process:
        wait_until(lambda: compiles() > 100)
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not list(tmp_path.glob("work/ingot-*")))
    assert not Path("policy").exists()
    # As after a crash of the machine.
    damaged = min(path for path in Path("work").iterdir() if not path.suffix)
    damaged.write_bytes(damaged.read_bytes()[:100])

    train(trained.build, "policy", *flags)
    assert contents("policy") == contents(trained.policy)
    assert compiles() <= len(trained.log) + 3 + 1


def test_a_run_by_the_clock_goes_on_from_the_last(tmp_path):
    build = write_database(tmp_path / "build", write_sources(tmp_path / "src", 2))
    flags = logging_to(tmp_path / "log")
    assert "nothing left to try" in train(build, "policy", *flags).stdout
    first, log = contents("policy"), Path("log").read_text()
    assert summary("policy")["total"]["change"] < 0
    train(build, "policy", "--minutes", 0.001, *flags)
    assert (contents("policy"), Path("log").read_text()) == (first, log)

    # Only what includes a changed header is extracted again.
    before = summary("policy")["total"]["default"]
    with open("src/shared.h", "a") as header:
        header.write("int table[100] = {1};\n")
    assert "budget ran out" in train(build, "policy", "--minutes", 0.001, *flags).stdout
    assert summary("policy")["total"]["default"] == before + 2 * 400
    assert Path("log").read_text().removeprefix(log).count(str(tmp_path / "src")) == 2


@pytest.mark.parametrize("clang", ["clang++-19", "clang++-22"])
def test_every_runtime_decides_alike(trained, tmp_path, clang):
    compile_ = ["-c", *FLAGS, trained.sources[3]]
    model = f"-ml-inliner-model-under-training={trained.policy}"
    launch(clang, *compile_, *mllvm(INLINER, "-training-log=log", model), "-o", "launched.o")
    steps = read_log("log")[1][""]
    decisions = [step["inlining_decision"].item() for step in steps]
    assert set(decisions) == {0, 1}
    assert list(map(tensorflow_policy(trained.policy), steps)) == decisions

    # Upstream's tools take only these two files, or convert the SavedModel.
    os.mkdir("lite")
    for name in ["model.tflite", "output_spec.json"]:
        shutil.copy(trained.policy / name, "lite")
    launch("--policy=lite", clang, *compile_, "-o", "lite.o")
    assert Path("lite.o").read_bytes() == Path("launched.o").read_bytes()
    converted = tf.lite.TFLiteConverter.from_saved_model(str(trained.policy)).convert()
    for flatbuffer in [Path("lite/model.tflite").read_bytes(), converted]:
        action = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner("action")
        found = [action(**{name: step[name] for name in action.get_input_details()}) for step in steps]
        assert np.concatenate([each["inlining_decision"] for each in found]).tolist() == decisions

    if clang == "clang++-19":
        shell(clang, *compile_, printed_flag(trained.done), "-o", "plugin.o")
        assert Path("plugin.o").read_bytes() == Path("launched.o").read_bytes()
        flags = [f"-DTENSORFLOW_AOT_COMPILER={COMPILER}", f"-DLLVM_INLINER_MODEL_PATH={trained.policy}"]
        assert build_client(tmp_path, *flags)(steps) == decisions


def test_a_policy_that_does_not_gain_is_the_heuristic(trained, tmp_path):
    source = tmp_path / "a.c"
    source.write_text("static int twice(int x) { return 2 * x; }\nint f(int x) { return twice(x) + 1; }\n")
    shutil.copytree(trained.policy, "policy")
    done = train(write_database(tmp_path / "build", [source], "clang-19"), "policy")
    assert "No policy beat the heuristic" in done.stdout
    assert summary("policy")["total"]["change"] == 0

    # At -O2 the model's imitation is far from the heuristic.
    compile_ = ["clang++-19", "-O2", "-c", trained.sources[1], "-o"]
    shell(*compile_, "plain.o")
    launch("--policy=policy", *compile_, "launched.o")
    shell(*compile_, "plugin.o", "-fpass-plugin=policy/plugin.so")
    assert Path("plain.o").read_bytes() == Path("launched.o").read_bytes() == Path("plugin.o").read_bytes()

    train(trained.build, "policy", *RUN)
    assert contents("policy") == contents(trained.policy)


def test_the_sizes_are_true_where_llvm_stops_a_module_that_has_doubled(tmp_path):
    # Each wrapper shrinks if the next is inlined, but LLVM counts every copy of the body.
    body = "".join(f"sink(x * {i} + 1);" for i in range(40))
    chain = "".join(f"inline void f{i + 1}(int x) {{ f{i}(x + 1); sink(x); sink(-x); }}\n" for i in range(12))
    source = tmp_path / "a.cpp"
    source.write_text(f"void sink(int);\ninline void f0(int x) {{ {body} }}\n{chain}void run(int x) {{ f12(x); }}\n")
    flags = [*FLAGS, "-fPIC"]
    build = write_database(tmp_path / "build", [source], "clang++-22", flags)
    done = train(build, "policy", "--link", link_command("clang++-22", "-shared"))
    shell("clang++-22", *flags, printed_flag(done), "-shared", source, "-o", "a.so")
    result = summary("policy")
    assert loaded_bytes("a.so") == result["total"]["policy"] < result["total"]["default"]
    assert result["clang"] == 22


def test_commands_as_builds_record_them(trained, tmp_path):
    sources = write_sources(tmp_path / "my sources/é $(touch run)", 3)
    Path("build").mkdir()
    Path("build/flags.rsp").write_text("-Oz -DNAME='\"a b\"'\n")
    Path("broken.cpp").write_text("int f() { return missing; }\n")
    Path("plain.c").write_text("int class(void) { return sizeof(NAME); }\n")
    plugin = printed_flag(trained.done)
    entries = [
        {"file": str(source), "arguments": ["ccache", "/opt/g++", "@flags.rsp", "-Werror", "-Wlogical-op", plugin]}
        for source in sources
    ]
    for entry in entries:
        entry["arguments"] += ["-DUNUSED=; touch run", "-c", entry["file"]]
    entries += [
        {"file": "../plain.c", "command": "cc @flags.rsp -DOTHER=`touch` -c ../plain.c -o plain.o"},
        {"file": "../broken.cpp", "command": "c++ -Oz -c ../broken.cpp"},
        {"file": "../gone.cpp", "command": "c++ -Oz -c ../gone.cpp"},
        {"file": "start.S", "command": "cc -c start.S"},
    ]
    database = json.dumps([{"directory": str(tmp_path / "build"), **entry} for entry in entries], indent=1)
    Path("build/compile_commands.json").write_text(database, encoding="utf-8-sig", newline="\r\n")

    done = train("build", "my policy", "--compiles", 60, "--clang", "clang-19")
    assert "broken.cpp is left out" in done.stderr
    assert "undeclared identifier 'missing'" in done.stderr
    assert "gone.cpp is left out" in done.stderr
    assert "The build names /opt/g++" in done.stdout
    assert Path(printed_flag(done).partition("=")[2]).samefile("my policy/plugin.so")
    assert not list(tmp_path.rglob("run"))
    assert summary("my policy")["modules"] == 5

    # The build's own policy is not part of the default.
    clean = write_database(tmp_path / "clean", sources, flags=["-Oz"])
    flags = ["--policy", "my policy", "--clang", "clang-19", "--json"]
    totals = [
        json.loads(ingot("mlgo", "evaluate", *given, *flags).stdout)["total"]
        for given in [[clean], ["build", "--exclude", "*.c", "--exclude", "[bg]*.cpp"]]
    ]
    assert totals[0] == totals[1]


def test_errors_name_their_cause(trained, tmp_path):
    def assert_refused(build, *flags, says, policy="policy"):
        assert says in train(build, policy, *flags, status=1).stderr
        assert not Path("policy").exists()

    sources = trained.sources[:2]
    assert_refused("gone", says="there is no folder gone")
    assert_refused(trained.sources[0].parent, says="-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert_refused(trained.build.parent, says=f"did you mean {trained.build}?")
    assert_refused(write_database(tmp_path / "debug", sources, flags=["-g"]), says="configure it with -Oz")
    assert_refused(write_database(tmp_path / "lto", sources, flags=["-Oz", "-flto=thin"]), says="with -flto")
    assert_refused(trained.build, "--exclude", "*", says="leaves no module")
    assert_refused(trained.build, "--link", "clang++-19 *.o", says="--link needs {objects} and {output}")
    assert_refused(trained.build, "--link", link_command(), "--exclude", "main.cpp.o", says="the link failed")
    assert_refused(trained.build, "--launcher", "no-such-batch run", says="there is no program no-such-batch")
    Path("bad").mkdir()
    for text, says in [("[{", "parse error"), ("{}", "not a list"), ("[]", "no modules"), ("[{}]", "'directory'")]:
        Path("bad/compile_commands.json").write_text(text)
        assert_refused("bad", says=says)
    assert_refused(trained.build, policy="bad", says="give -o a new folder")
    assert os.listdir("bad") == ["compile_commands.json"]
