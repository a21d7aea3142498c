"""A published BERT with all its axes open."""

import os

import open_axis_models
import pytest
from harness import Library, assert_matches


@pytest.fixture(scope="module")
def minilm():
    """CI must have it; elsewhere the test is skipped without a network."""
    try:
        return open_axis_models.minilm()
    except OSError as error:
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot download MiniLM: {error}")


def test_every_length_with_no_flag(minilm, tmp_path):
    library = Library(minilm.path, tmp_path)
    assert library.manifest["dims"] == ["batch_size", "sequence_length"]
    assert library.manifest["max_dims"] == [2**31 - 1, 512]
    for sizes in [(1, 1), (3, 16), (2, 128), (1, 512)]:
        inputs = minilm.make_inputs(*sizes)
        assert_matches(library(inputs)["last_hidden_state"], minilm.oracle(inputs)["last_hidden_state"], what=sizes)
    library(minilm.make_inputs(1, 513), status=2)
