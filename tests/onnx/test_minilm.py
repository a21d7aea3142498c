"""A published BERT with all its axes open."""

import open_axis_models
import pytest
from harness import Library, assert_matches, lacking


@pytest.fixture(scope="module")
def minilm():
    try:
        return open_axis_models.minilm()
    except OSError as error:
        return lacking(f"cannot download MiniLM: {error}")


def test_every_length_with_no_flag(minilm, tmp_path):
    library = Library(minilm.path, tmp_path)
    assert library.manifest["dims"] == ["batch_size", "sequence_length"]
    assert library.manifest["max_dims"] == [2**31 - 1, 512]
    for sizes in [(1, 1), (3, 16), (2, 128), (1, 512)]:
        inputs = minilm.make_inputs(*sizes)
        assert_matches(library(inputs)["last_hidden_state"], minilm.oracle(inputs)["last_hidden_state"], what=sizes)
    library(minilm.make_inputs(1, 513), status=2)
