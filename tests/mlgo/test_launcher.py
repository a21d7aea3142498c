"""The launcher and the plugin, with real clangs."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_matches, ingot, is_running, shell, wait_until
from launching import EVICTION, INLINER, LAUNCHER, PROGRAM, launch, mllvm, read_log, save_policy, tensorflow_policy

CLANGS = ["clang-19", "clang-22"]
COMPILE = ["-Oz", "-c", PROGRAM]
ONE = tf.TensorSpec([1], tf.int64)
TEMPLATES = "#include <map>\nint count(std::map<int, int>& map, int key) { map.erase(key + 1); return ++map[key]; }\n"


@pytest.fixture(autouse=True)
def in_a_folder_with_no_pipes_left(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)
    yield
    wait_until(lambda: not list(tmp_path.glob("tmp/ingot-*")))


@pytest.fixture(scope="module")
def small_callees(tmp_path_factory):
    def decide(callee_basic_block_count):
        return tf.cast(callee_basic_block_count < 3, tf.int64)

    return save_policy(tmp_path_factory.mktemp("policy"), decide, callee_basic_block_count=ONE)


def same_bytes(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


def column(steps, name):
    return [step[name].item() for step in steps]


@pytest.mark.parametrize("clang", CLANGS)
def test_with_no_policy_the_object_is_plain_and_the_log_is_true(clang):
    Path("a.cpp").write_text(TEMPLATES)
    shell(clang, "-Oz", "-c", "a.cpp", "-o", "plain.o")
    ingot("mlgo", "launch", clang, "-Oz", "-c", "a.cpp", *mllvm(INLINER, "-training-log=log"), "-o", "launched.o")
    assert same_bytes("plain.o", "launched.o")

    header, contexts = read_log("log")
    (steps,) = contexts.values()
    decisions = column(steps, "inlining_decision")
    assert decisions == column(steps, "inlining_default")
    assert len(decisions) > sum(decisions) > 20

    # Clang itself, with plain files for pipes, records what it sees when it is given those decisions. That they
    # lead to the plain object shows them to be the heuristic's.
    Path("replay.in").write_bytes(np.array(decisions, np.int64).tobytes())
    channel = mllvm("-enable-ml-inliner=release", "-inliner-interactive-channel-base=replay")
    shell(clang, "-Oz", "-c", "a.cpp", *channel, "-o", "replayed.o")
    sent_header, sent = read_log("replay.out")
    assert header["features"][:-2] == sent_header["features"]
    for feature in sent_header["features"]:
        assert column(steps, feature["name"]) == column(sent[""], feature["name"])
    assert same_bytes("plain.o", "replayed.o")


@pytest.mark.parametrize("clang", CLANGS)
def test_launcher_and_plugin_decide_as_tensorflow(shared_models, clang):
    policy = shared_models / "mlgo_inliner_ppo/model"
    Path("a.cpp").write_text(TEMPLATES)
    ingot("mlgo", "plugin", policy, "-o", "policy.so", "--clang", clang)
    decide = tensorflow_policy(policy)
    for source in ("a.cpp", PROGRAM):
        flags = ["-Oz", "-c", source]
        training = mllvm(INLINER, "-training-log=log", f"-ml-inliner-model-under-training={policy}")
        launch(clang, *flags, "-o", "trained.o", *training)
        launch(f"--policy={policy}", clang, *flags, "-o", "deployed.o")
        shell(clang, *flags, "-fpass-plugin=./policy.so", "-o", "plugged.o")
        assert same_bytes("trained.o", "deployed.o")
        assert same_bytes("trained.o", "plugged.o")
        steps = read_log("log")[1][""]
        assert column(steps, "inlining_decision") == [decide(step) for step in steps]
        assert len(steps) > 10


def test_a_sampling_policy_logs_its_logits_and_draws_afresh(shared_models):
    from ai_edge_litert.interpreter import Interpreter

    logs = []
    for copy in ("first", "second"):
        shutil.copytree(shared_models / "mlgo_inliner_ppo/collect", copy)
        Path("a.cpp").write_text(TEMPLATES)
        training = mllvm(INLINER, "-training-log=log", f"-ml-inliner-model-under-training={copy}")
        launch("-Oz", "-c", "a.cpp", *training, env={**os.environ, "INGOT_CLANG": "clang-19"})
        logs.append(read_log("log"))
    names = [feature["name"] for feature in logs[0][0]["features"]]
    assert names[38:] == ["CategoricalProjectionNetwork_logits", "inlining_default", "inlining_decision"]
    assert column(logs[0][1][""], "inlining_decision") != column(logs[1][1][""], "inlining_decision")

    runner = Interpreter("first/model.tflite").get_signature_runner("action")
    ports = runner.get_input_details().items()
    for step in logs[0][1][""]:
        outputs = runner(**{name: step.get(name, np.zeros(port["shape"], port["dtype"])) for name, port in ports})
        (logits,) = (array for array in outputs.values() if array.dtype == np.float32)
        assert_matches(step[names[38]], logits)


def test_eviction_gives_correct_programs_and_rewards(shared_models):
    shell("clang-22", "-O2", PROGRAM, "-o", "plain")
    policy = shared_models / "mlgo_regalloc_ppo"
    rewards = {}
    for kind in ("heuristic", "model", "collect"):
        model = [] if kind == "heuristic" else [f"-regalloc-model={policy / kind}"]
        launch("clang-22", "-O2", PROGRAM, "-o", kind, *mllvm(EVICTION, f"-regalloc-training-log={kind}.log", *model))
        assert shell(f"./{kind}").stdout == shell("./plain").stdout
        asking = {name: steps for name, steps in read_log(f"{kind}.log")[1].items() if steps}
        assert {"crowded", "crowded_by_calls"} <= asking.keys()
        for steps in asking.values():
            *before, last = column(steps, "reward")
            assert not any(before)
            assert last > 0
        rewards[kind] = asking["crowded"][-1]["reward"]
    assert rewards["heuristic"] != rewards["collect"]

    decide = tensorflow_policy(policy / "model")
    steps = read_log("model.log")[1]["crowded"]
    assert column(steps, "index_to_evict") == [decide(step) for step in steps]
    launch("--policy", policy / "model", "clang-19", "-O2", PROGRAM, "-o", "deployed")
    assert shell("./deployed").stdout == shell("./plain").stdout


@pytest.mark.parametrize(
    ("flags", "asks"),
    [
        (["-O0", "-c", PROGRAM], False),
        (["-Oz", "-c", PROGRAM, "other.c"], True),
        (["-Oz", "-c", "-Werror", "-fembed-bitcode", "", PROGRAM], True),
        (["-Oz", "-flto=thin", "-flto-jobs=1", "-fuse-ld=lld", PROGRAM], True),
        (["-Oz", "-c", "-xc", "-", "-o", "out.o"], True),
    ],
)
@pytest.mark.parametrize("has_policy", [False, True])
def test_ways_to_call_clang(small_callees, flags, asks, has_policy):
    shutil.copy(PROGRAM, "other.c")
    model = [f"-ml-inliner-model-under-training={small_callees}"] * has_policy
    launch("clang-19", *flags, *mllvm(INLINER, "--training-log=log", *model), input=PROGRAM.read_text())
    assert bool(Path("log").read_bytes()) == asks
    if asks and has_policy:
        steps = read_log("log")[1][""]
        assert column(steps, "inlining_decision") == [size < 3 for size in column(steps, "callee_basic_block_count")]


def test_a_compile_error_is_clangs_own(small_callees):
    Path("bad.c").write_text("int f( {")
    for model in ([], [f"-ml-inliner-model-under-training={small_callees}"]):
        done = launch("clang-19", "-Oz", "-c", "bad.c", *mllvm(INLINER, "-training-log=log", *model), status=1)
        assert done.stderr == shell("clang-19", "-c", "bad.c", status=1).stderr
        assert not Path("log").exists()


def test_as_a_cmake_compiler_launcher(small_callees):
    Path("CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(p OBJECT {PROGRAM})\n"
    )
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={ingot('mlgo', '--launcher').stdout.strip()};--policy={small_callees}"
    shell("cmake", "-B", "build", "-DCMAKE_C_COMPILER=clang-19", "-DCMAKE_C_FLAGS=-Oz", launcher)
    shell("cmake", "--build", "build")
    launch("--policy", small_callees, "clang-19", *COMPILE, "-o", "launched.o")
    shell("clang-19", *COMPILE, "-o", "plain.o")
    (built,) = Path("build").rglob("program.c.o")
    assert same_bytes(built, "launched.o")
    assert not same_bytes(built, "plain.o")


def assert_refused(*arguments, says):
    message = launch(*arguments, status=1).stderr
    assert message.startswith("ingot: error: ") and says in message
    assert not list(Path().glob("*.o*"))


def test_errors_name_their_cause(small_callees):
    Path("empty").mkdir()
    Path("empty/notes.txt").touch()
    assert_refused("--policy=empty", "clang-19", *COMPILE, says="no model.tflite or saved_model.pb; it holds notes.txt")
    shutil.copytree(small_callees, "bare", ignore=shutil.ignore_patterns("*.json"))
    assert_refused("--policy=bare", "clang-19", *COMPILE, says="no output_spec.json; it holds assets, ")
    assert_refused("clang-19", *COMPILE, *mllvm(INLINER, "-training-log=gone/log"), says="there is no folder")
    assert_refused("clang-19", *COMPILE, *mllvm(EVICTION, "-regalloc-training-log=log"), says="only 22 or later")
    assert_refused("clang-19", *COMPILE, *mllvm(EVICTION, f"-regalloc-model={small_callees}"), says="needs index_to")
    assert_refused("clang-19", *COMPILE, *mllvm("-inliner-interactive-include-default"), says="too old")
    assert_refused("clang-99", *COMPILE, says="there is no program clang-99")
    policy = f"--policy={small_callees}"
    assert_refused(policy, "clang-19", "-flto=thin", "-Wl,--thinlto-jobs=2", PROGRAM, says="multi-threaded ThinLTO")
    assert_refused(policy, "ld.lld-19", "a.bc", says="--thinlto-jobs=1")
    Path("old").write_text("#!/bin/sh\necho clang version 14.0.6\n")
    Path("old").chmod(0o755)
    assert_refused(policy, "./old", *COMPILE, says="too old: it is version 14")


@pytest.mark.parametrize(
    ("features", "says"),
    [
        ({"moon_phase": ONE}, "features that this clang does not give: moon_phase"),
        ({"inlining_default": ONE}, "features that this clang does not give: inlining_default"),
        ({"node_count": tf.TensorSpec([1], tf.float32)}, "'node_count' as float32[1], but clang gives int64[1]"),
        ({"node_count": tf.TensorSpec([2], tf.int64)}, "'node_count' as int64[2], but clang gives int64[1]"),
    ],
)
def test_a_policy_that_does_not_fit_the_clang(tmp_path, features, says):
    policy = save_policy(tmp_path / "policy", lambda **given: tf.cast(sum(given.values())[:1], tf.int64), **features)
    assert_refused(f"--policy={policy}", "clang-19", *COMPILE, says=says)
    assert says in ingot("mlgo", "plugin", policy, "-o", "p.so", "--clang", "clang-19", status=1).stderr


def test_a_masked_eviction_is_refused(tmp_path):
    mask = tf.TensorSpec([1, 33], tf.int64)
    policy = save_policy(tmp_path / "policy", lambda mask: tf.argmin(mask, 1), "index_to_evict", mask=mask)
    assert_refused(f"--policy={policy}", "clang-22", "-O2", "-c", PROGRAM, says="`mask` rules out")


def processes_that_mention(text):
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            command = (entry / "cmdline").read_bytes().decode(errors="replace").split("\0")
        except OSError:
            continue
        if any(text in word for word in command) and is_running(entry.name):
            found[int(entry.name)] = command
    return found


@pytest.mark.parametrize("victim", ["launcher", "driver", "compiler"])
def test_a_kill_leaves_nothing_running(small_callees, tmp_path, victim):
    source = tmp_path / "endless.c"
    os.mkfifo(source)  # Clang waits here, in mid-compile.
    command = [
        LAUNCHER,
        f"--policy={small_callees}",
        "clang-19",
        "-fno-integrated-cc1",
        "-fno-crash-diagnostics",
        "-Oz",
        "-c",
        source,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as launcher:
        wait_until(lambda: any("-cc1" in words for words in processes_that_mention(str(source)).values()))
        assert list(tmp_path.glob("tmp/ingot-*/*.in"))
        running = processes_that_mention(str(source))
        pids = {
            "compiler" if "-cc1" in words else "driver": pid for pid, words in running.items() if "clang" in words[0]
        }
        os.kill({**pids, "launcher": launcher.pid}[victim], signal.SIGKILL)
        launcher.communicate(timeout=60)
    assert launcher.returncode != 0
    wait_until(lambda: not processes_that_mention(str(source)))
