import os

import pytest
from harness import MODELS, lacking

# The oracle is TensorFlow's own kernels, on one thread so that tests can run side by side.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"


@pytest.fixture(scope="session")
def shared_models():
    """The folder of real models."""
    if not MODELS.is_dir():
        lacking(f"{MODELS} is missing; set INGOT_MODELS")
    return MODELS


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Each test has a cache of compiled models to itself."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("INGOT_CACHE", str(folder))
    return folder
