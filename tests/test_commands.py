"""The commands, on good input and on bad."""

import json
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from harness import ROOT, SPIRALS, Library, assert_matches, host_levels, ingot, run, save_arrays
from text_graph import dense_model

X = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)


def assert_refused(*arguments, says):
    done = ingot(*arguments, status=1)
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert re.match(f"ingot: error: .*{says}", done.stderr), done.stderr


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_demo_predicts_every_arm(tmp_path):
    ingot("compile", SPIRALS, "-o", tmp_path, "--name", "spirals")
    source = ROOT / "examples/spirals/main.cpp"
    subprocess.run(["c++", "-I.", source, "spirals.o", "-o", "demo"], cwd=tmp_path, check=True)
    predictions = re.findall(r"arm (\d); predicted (\d)", subprocess.check_output([tmp_path / "demo"], text=True))
    assert predictions == [(arm, arm) for arm in "012012"]


@pytest.mark.parametrize("command", ["inspect", "check", "ops", "compile", "run", "verify", "bench", "report"])
def test_help(command):
    assert command in ingot("--help").stdout
    assert f"Usage: ingot {command}" in ingot(command, "--help").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["frobnicate"],
        ["compile", SPIRALS],
        ["check", SPIRALS, "--dim", "batch"],
        ["check", SPIRALS, "--dim", "batch=-1"],
        ["check", SPIRALS, "--feed", "point=batch,2x"],
        ["check", SPIRALS, "--cpu", "z80"],
        ["check", SPIRALS, "--target", "wasm32"],
        ["verify", SPIRALS, "--expected", "want.npz"],
    ],
)
def test_wrong_usage_exits_with_2(arguments):
    assert ingot(*arguments, status=2).stderr


def test_inspect():
    facts = json.loads(ingot("inspect", SPIRALS, "--json").stdout)
    assert facts["inputs"] == [{"name": "point", "dtype": "float32", "shape": ["batch", 2]}]
    assert facts["outputs"] == [{"name": "probability", "dtype": "float32", "shape": ["batch", 3]}]
    assert facts["multiply_adds"] == f"{2 * 32 + 32 * 32 + 32 * 3}*batch"
    assert facts["rows_independent"] is True
    assert "input  point: float32[batch, 2]" in ingot("inspect", SPIRALS).stdout


def test_dump_ir_shows_normalisation_folded_away(tmp_path):
    def dump(stage):
        return ingot("compile", SPIRALS, "-o", tmp_path, "--dump-ir", stage).stdout

    assert "elementwise<mul>" in dump("import")
    before_softmax = dump("dead-code").split("reduce<")[0]
    assert before_softmax.count("contract<") == 3
    assert "elementwise<mul>" not in before_softmax
    assert "(vector)" in dump("plan")
    assert "define signext i32 @net_run" in dump("llvm")


def test_rewrites_are_listed_and_can_be_stopped_at_any_point(tmp_path):
    def dump(*flags):
        return ingot(
            "compile", SPIRALS, "-o", tmp_path, "--cpu=native", "--dump-ir=rewrites", *flags
        ).stdout.splitlines()[1:]

    rewrites = dump()
    assert re.fullmatch(r"\d+ fold-scales at node '.+'", rewrites[0])
    for count in (0, len(rewrites) // 2):
        assert dump(f"--max-rewrites={count}") == rewrites[:count]
        ingot("verify", SPIRALS, f"--max-rewrites={count}")


def test_bench_reports_each_kernel():
    report = json.loads(ingot("bench", SPIRALS, "--batch", "9", "--profile", "--json").stdout)
    assert report["dims"] == {"batch": 9}
    assert sum(kernel["gflops"] > 0 for kernel in report["kernels"]) == 3
    assert sum(kernel["microseconds"] for kernel in report["kernels"]) == pytest.approx(report["microseconds"])


def test_bench_times_the_arrays_it_is_given(tmp_path):
    model, inputs = tmp_path / "model.pbtxt", tmp_path / "inputs.npz"
    dense_model(model)
    np.savez(inputs, x=np.ones((11, 5), np.float32))
    assert json.loads(ingot("bench", model, "--inputs", inputs, "--json").stdout)["dims"] == {"batch": 11}
    assert "excludes" in ingot("bench", model, "--inputs", inputs, "--batch=3", status=2).stderr


def test_profile_counts_the_bytes_and_arithmetic_of_a_layer(tmp_path):
    dense_model(tmp_path / "model.pbtxt")
    (kernel,) = json.loads(ingot("bench", tmp_path / "model.pbtxt", "--profile", "--json").stdout)["kernels"]
    assert kernel["bytes"] == 4 * (5 + 5 * 20 + 20 + 20)
    assert kernel["gflops"] * kernel["microseconds"] * 1000 == pytest.approx(2 * 5 * 20)


@pytest.mark.parametrize("batch", [64, 65, 70])
def test_profile_counts_only_the_rows_of_a_short_chunk(batch, tmp_path):
    dense_model(tmp_path / "model.pbtxt")
    report = json.loads(ingot("bench", tmp_path / "model.pbtxt", f"--batch={batch}", "--profile", "--json").stdout)
    flops = sum(kernel["gflops"] * kernel["microseconds"] * 1000 for kernel in report["kernels"])
    assert flops == pytest.approx(2 * 5 * 20 * batch)


def test_a_pass_can_be_skipped(tmp_path):
    command = ["compile", SPIRALS, "-o", tmp_path, "--cpu=native", "--dump-ir=rewrites"]
    assert "fold-scales" in ingot(*command).stdout
    assert "fold-scales" not in ingot(*command, "--skip-pass=fold-scales").stdout


def test_threads_give_the_same_rows(tmp_path):
    reference = dense_model(tmp_path / "model.pbtxt")
    alone = run(tmp_path / "model.pbtxt", {"x": X}, tmp_path)["y"]
    assert_matches(alone, reference(X))
    np.testing.assert_array_equal(run(tmp_path / "model.pbtxt", {"x": X}, tmp_path, "--threads", "3")["y"], alone)


def test_reproducible_bits_depend_on_neither_level_nor_batch(tmp_path):
    points = {"point": X[:, :2]}
    results = []
    for level in host_levels():
        library = Library(SPIRALS, tmp_path / level, "--reproducible", "--cpu", level)
        results.append(library(points)["probability"])
        results.append(np.concatenate([library({"point": row[None]})["probability"] for row in X[:, :2]]))
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


@pytest.mark.parametrize(
    ("arrays", "says"),
    [
        ({"x": X[:, :4]}, r"'x' is float32\[200, 4\], but the model takes float32\[batch, 5\]"),
        ({"x": X[0]}, r"'x' is float32\[5\], but"),
        ({"x": X.astype(np.int32)}, r"'x' is int32\[200, 5\], but"),
        ({"z": X}, "no array for the input 'x'.*'z'"),
        ({"x": np.array(["text"])}, "'x' is string"),
    ],
)
def test_wrong_arrays_leave_earlier_output(tmp_path, arrays, says):
    dense_model(tmp_path / "model.pbtxt")
    run(tmp_path / "model.pbtxt", {"x": X}, tmp_path)
    wrong = save_arrays(tmp_path / "wrong.npz", arrays)
    before = contents(tmp_path)
    assert_refused("run", tmp_path / "model.pbtxt", "--inputs", wrong, "-o", tmp_path / "out.npz", says=says)
    assert contents(tmp_path) == before


def test_damaged_arrays_are_refused(tmp_path):
    dense_model(tmp_path / "model.pbtxt")
    whole = save_arrays(tmp_path / "in.npz", {"x": X}).read_bytes()
    command = ["run", tmp_path / "model.pbtxt", "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
    for damaged in (whole[:1000], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]):
        (tmp_path / "in.npz").write_bytes(damaged)
        assert_refused(*command, says="in.npz")
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        archive.writestr("x.npy", whole[35:500])
    assert_refused(*command, says="bytes do not make")


def truncate_model(model):
    file = model / "saved_model.pb"
    file.write_bytes(file.read_bytes()[:20_000])


def remove_variables(model):
    (model / "variables/variables.data-00000-of-00001").unlink()


def flip_a_weight(model):
    file = model / "variables/variables.data-00000-of-00001"
    data = bytearray(file.read_bytes())
    data[1000] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "says"),
    [(truncate_model, "saved_model.pb"), (remove_variables, "variables.data"), (flip_a_weight, "checksum")],
)
def test_damaged_models_leave_earlier_output(tmp_path, damage, says):
    model = shutil.copytree(SPIRALS, tmp_path / "model")
    ingot("compile", model, "-o", tmp_path / "out", "--shared")
    before = contents(tmp_path / "out")
    damage(model)
    assert_refused("compile", model, "-o", tmp_path / "out", "--shared", says=says)
    assert contents(tmp_path / "out") == before


def test_wrong_names_list_the_right_ones(tmp_path):
    assert_refused("check", SPIRALS, "--signature", "serve", says="serving_default")
    assert_refused("check", SPIRALS, "--dim", "rows=3", says="batch")
    assert_refused("check", SPIRALS, "--const", "pont=3", says="point")
    assert_refused("compile", SPIRALS, "-o", tmp_path, "--name", "my-net", says="C identifier")
    assert contents(tmp_path) == {}
