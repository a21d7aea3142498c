"""A published BERT, whose position table bounds its number of tokens."""

import hashlib
import os
import shutil
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, Library, assert_matches
from onnx_models import runtime_session

HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
URL = f"{HUB}/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
SHA256 = "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"


def has_the_hash(path: Path) -> bool:
    return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256


@pytest.fixture(scope="module")
def minilm() -> Path:
    """Downloaded once. CI must have it; elsewhere the test is skipped without a network."""
    path = ROOT / "build/downloads/all-MiniLM-L6-v2.onnx"
    if not has_the_hash(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with urllib.request.urlopen(URL, timeout=300) as response, path.open("wb") as file:
                shutil.copyfileobj(response, file)
        except OSError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot download {URL}: {error}")
        assert has_the_hash(path), f"{URL} has changed"
    return path


def sentences(batch: int, tokens: int) -> dict[str, np.ndarray]:
    """Each row after the first ends in more padding."""
    random = np.random.default_rng(tokens)
    return {
        "input_ids": random.integers(30522, size=(batch, tokens)),
        "attention_mask": (np.arange(tokens) < tokens // np.arange(1, batch + 1)[:, None]).astype(np.int64),
        "token_type_ids": random.integers(2, size=(batch, tokens)),
    }


def test_every_length_with_no_flag(minilm: Path, tmp_path: Path) -> None:
    library = Library(minilm, tmp_path)
    assert library.manifest["dims"] == ["batch_size", "sequence_length"]
    assert library.manifest["max_dims"] == [2**31 - 1, 512]
    oracle = runtime_session(minilm)
    for sizes in [(1, 1), (3, 16), (2, 128), (1, 512)]:
        inputs = sentences(*sizes)
        assert_matches(library(inputs)["last_hidden_state"], oracle(inputs)["last_hidden_state"], what=sizes)
    library(sentences(1, 513), status=2)
