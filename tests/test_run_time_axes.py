"""One object serves every size, from the smallest valid one up."""

import numpy as np
import open_axis_models
import pytest
from harness import Library, assert_matches, host_levels


def check_sizes(model, library, all_sizes):
    for sizes in all_sizes:
        inputs = model.make_inputs(*sizes)
        found = library(inputs)
        for name, wanted in model.oracle(inputs).items():
            assert_matches(found[name], wanted, what=f"{name} at {sizes}")


def test_particle_net(shared_models, tmp_path):
    model = open_axis_models.particle_net(shared_models)
    library = Library(model.path, tmp_path, "--cpu", "native")
    assert library.manifest["dims"] == ["N", "n_pf", "n_sv"]
    assert not library.messages, "its rows are independent"
    # Each particle looks at 16 neighbours, so there must be 17 in all.
    check_sizes(model, library, [(1, 16, 1), (1, 1, 16), (2, 17, 3), (3, 50, 5), (1, 100, 10), (1, 270, 7)])
    too_few = model.make_inputs(1, 15, 1)
    with pytest.raises(Exception, match="TopK"):
        model.oracle(too_few)
    library(too_few, status=2)


@pytest.mark.parametrize("level", host_levels())
def test_resnet(level, tmp_path):
    model = open_axis_models.resnet18(tmp_path / "model.onnx")
    library = Library(model.path, tmp_path, "--cpu", level)
    assert (tmp_path / "net.o").stat().st_size <= 1.15 * model.path.stat().st_size
    # Its last maps have 1 to 49 positions, so a chunk takes 64 images or only one.
    check_sizes(model, library, [(1, 1, 1), (67, 8, 30), (3, 33, 160), (2, 97, 65), (1, 224, 224)])


def test_lstm_with_any_number_of_steps(tmp_path):
    model = open_axis_models.keras_lstm(tmp_path / "model")
    library = Library(model.path, tmp_path, *model.flags)
    assert (library.manifest["dims"], library.messages) == (["batch", "steps"], "")
    check_sizes(model, library, [(1, 1), (1, 2), (5, 1), (3, 17), (70, 9), (2, 300)])


def test_message_passing_with_any_number_of_nodes_and_edges(tmp_path):
    model = open_axis_models.message_passing(tmp_path / "model")
    library = Library(model.path, tmp_path, *model.flags)
    assert (library.manifest["dims"], library.manifest["min_dims"]) == (["nodes", "edges"], [0, 0])
    check_sizes(model, library, [(0, 0), (1, 0), (1, 1), (2, 7), (19, 100), (300, 1500)])
    # Edges without nodes point nowhere: that is reported, and nothing is read.
    assert_matches(library(model.make_inputs(0, 3), status=1)["total"], np.zeros(32, np.float32))
