"""Weights in other files, and which links may lead to them."""

import os

import onnx
import pytest
from harness import assert_matches, ingot, run
from onnx_models import floats, graph, node, port, refusal, save

X, W = floats(2, 3), floats(3, 400)


def with_external_data(folder, **entries):
    folder.mkdir(parents=True)
    main = graph([node("MatMul", "x,w")], [port("x", ["batch", 3])], w=W)
    model = save(folder, main, save_as_external_data=True, location="weights.bin")
    stored = onnx.load(model, load_external_data=False)
    for entry in stored.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    model.write_bytes(stored.SerializeToString())
    return model


def move_behind_link(file, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)
    file.symlink_to(os.path.relpath(target, file.parent))


def linked_model(root, model_places, weights_places):
    """Each file is a chain of links through its places."""
    model = with_external_data(root / "hub/models--org--net/snapshots/rev/onnx")
    for file, places in [(model, model_places), (model.with_name("weights.bin"), weights_places)]:
        for place in places:
            move_behind_link(file, root / place)
            file = root / place
    return model


def check_weights(model, folder):
    assert_matches(run(model, {"x": X}, folder)["y"], X @ W)


BLOBS = "hub/models--org--net/blobs"
LAYOUTS = {
    "plain": ([], []),
    "subfolder": ([], ["hub/models--org--net/snapshots/rev/onnx/data/w"]),
    "hugging_face": ([f"{BLOBS}/a1"], [f"{BLOBS}/b2"]),
    "hugging_face_shared_weights": ([f"{BLOBS}/a1"], [f"{BLOBS}/b2", "hub/blobs/d4/d4f"]),
    "hugging_face_all_shared": ([f"{BLOBS}/a1", "hub/blobs/c3/c3e"], [f"{BLOBS}/b2", "hub/blobs/d4/d4f"]),
    "linked_one_by_one": (["disk/v3/model.onnx"], ["disk/v3/weights.bin"]),
    "dvc": ([".dvc/cache/files/md5/a1/23"], [".dvc/cache/files/md5/b4/56"]),
    "git_annex": ([".git/annex/objects/Ab/Cd/K1/K1"], [".git/annex/objects/Ef/Gh/K2/K2"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_everyday_layouts_are_read_and_listed_by_their_names(layout, tmp_path):
    model = linked_model(tmp_path, *LAYOUTS[layout])
    check_weights(model, tmp_path)
    listed = ingot("compile", model, "-o", tmp_path, "--cpu=native", "--print-sources", "--depfile", tmp_path / "net.d")
    names = [str(model), str(model.with_name("weights.bin"))]
    assert listed.stdout.split("\0")[:-1] == names
    assert all(name in (tmp_path / "net.d").read_text() for name in names)


def test_a_link_to_the_models_folder(tmp_path):
    (tmp_path / "current").symlink_to(linked_model(tmp_path, *LAYOUTS["hugging_face"]).parent)
    check_weights(tmp_path / "current/model.onnx", tmp_path)


@pytest.mark.parametrize(
    "places",
    [
        ([], ["private/key"]),
        ([], [f"{BLOBS}/b2"]),
        ([f"{BLOBS}/a1"], [f"{BLOBS}/b2", "private/key"]),
        ([f"{BLOBS}/a1"], ["hub/token"]),
        ([f"{BLOBS}/a1"], ["other/models--org--net/blobs/b2"]),
        (["model.onnx"], ["private/key"]),
    ],
)
def test_a_link_to_any_other_file_is_refused(places, tmp_path):
    model = linked_model(tmp_path, *places)
    assert "put a copy of it in place of the link" in refusal(model)
    weights = model.with_name("weights.bin")
    contents = weights.read_bytes()
    weights.unlink()
    weights.write_bytes(contents)
    check_weights(model, tmp_path)


@pytest.mark.parametrize("location", ["../w.bin", "{folder}/w.bin", "sub/../../w.bin", "up/w.bin"])
def test_a_path_stays_in_the_folder(location, tmp_path):
    model = with_external_data(tmp_path / "model", location=location.format(folder=tmp_path))
    (model.parent / "weights.bin").rename(tmp_path / "w.bin")
    (model.parent / "sub").mkdir()
    (model.parent / "up").symlink_to("..")
    assert "outside the model's folder" in refusal(model)


@pytest.mark.parametrize(
    ("entries", "message"),
    [({"location": "gone"}, "missing"), ({"offset": "8"}, "truncated"), ({"offset": "-1"}, "not an offset")],
)
def test_faulty_external_data_is_explained(entries, message, tmp_path):
    assert message in refusal(with_external_data(tmp_path / "model", **entries))
