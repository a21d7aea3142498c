"""`compile --tune`, and the file that it writes."""

import json

import pytest
from harness import Library, assert_matches, ingot, save_arrays
from onnx_models import floats, graph, node, port, runtime_outputs, save


@pytest.fixture
def model(tmp_path):
    nodes = [node("MatMul", "x,first", "a"), node("Relu", "a", "b"), node("MatMul", "b,second")]
    weights = {"first": floats(40, 96) / 6, "second": floats(96, 50) / 9}
    return save(tmp_path, graph(nodes, [port("x", ["batch", "n", 40])], **weights))


def schedule(model, *flags):
    return ingot("compile", model, "-o", model.parent / "other", "--cpu=native", "--dump-ir=schedule", *flags).stdout


def test_later_builds_reuse_the_choices(model, tmp_path):
    inputs = {"x": floats(3, 20, 40)}
    flags = ["-o", tmp_path / "out", "--cpu=native", "--tune", "--inputs", save_arrays(tmp_path / "in.npz", inputs)]
    assert "tuning changed" in ingot("compile", model, *flags).stderr
    file, tuned = tmp_path / "out/net.tuning.json", (tmp_path / "out/net.o").read_bytes()
    assert file.stat().st_size < 4096
    assert json.loads((tmp_path / "out/net.json").read_text())["dims"] == ["batch", "n"]

    assert ingot("compile", model, *flags).stderr == ""
    assert (tmp_path / "out/net.o").read_bytes() == tuned
    ingot("compile", model, "-o", tmp_path / "b", "--cpu=native", "--tuning", file, "--depfile", tmp_path / "net.d")
    assert (tmp_path / "b/net.o").read_bytes() == tuned
    assert str(file) in (tmp_path / "net.d").read_text()


def test_a_choice_overrules_the_cost_model_unless_it_is_stale(model, tmp_path):
    file = tmp_path / "choices.json"
    ingot("compile", model, "-o", tmp_path / "out", "--cpu=native", "--tune", "--tuning", file, "--batch", 9)
    tuning = json.loads(file.read_text())
    plain = schedule(model)

    def with_choices(change):
        choices = {key: change(label) for key, label in tuning["choices"].items()}
        file.write_text(json.dumps(tuning | {"choices": choices}))
        return schedule(model, "--tuning", file)

    def turned(label):
        *outer, first, second = label.removesuffix(", fetching ahead").split(", ")
        return ", ".join([*outer, second, first])

    assert with_choices(lambda label: "%0 by 1000, %1 by 1000") == plain
    assert plain != with_choices(lambda label: label) or plain != with_choices(turned)
    inputs = {"x": floats(5, 7, 40)}
    found = Library(model, tmp_path / "turned", "--cpu=native", "--tuning", file)(inputs)
    assert_matches(found["y"], runtime_outputs(model, inputs)["y"])


@pytest.mark.parametrize(
    "text", [None, "", "[]", '{"format": 1}', '{"format": 1, "choices": {"a": 1}}', '{"format": 2}']
)
def test_a_bad_file_is_named(model, tmp_path, text):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    done = ingot("compile", model, "-o", tmp_path / "out", "--tuning", tmp_path / "bad.json", status=1)
    assert "bad.json" in done.stderr
    assert not (tmp_path / "out").exists()


def test_code_for_another_machine_cannot_be_tuned(model, tmp_path):
    done = ingot("compile", model, "-o", tmp_path / "out", "--tune", "--target=powerpc64le-linux-gnu", status=1)
    assert "this machine cannot run" in done.stderr
