"""Graph networks and bags of embeddings as PyTorch exports them, against PyTorch."""

from pathlib import Path

import pytest
from harness import Library, assert_matches, conda_python, load_arrays, shell


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    shell(conda_python("torch"), "-I", Path(__file__).with_name("torch_models.py"), folder)
    return folder


@pytest.mark.parametrize("name", ["gcn", "gat", "bags_of_sums", "bags_of_means", "traced_bags", "masked_update"])
def test_one_object_serves_every_size(name, exported, tmp_path):
    library = Library(exported / f"{name}.onnx", tmp_path, "--cpu", "native")
    assert not hasattr(library.c, "net_result_shape")
    calls = [load_arrays(file) for file in exported.glob(f"{name}.*.npz")]
    assert len(calls) == 4
    for arrays in calls:
        assert_matches(library(arrays)["y"], arrays["y"])
