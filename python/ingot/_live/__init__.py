"""A framework's object becomes a file by that framework's own exporter."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

from ingot._live.export import Export, Request
from ingot._program import Options

# By the packages of an object's classes. The first that fits counts, since each may derive from later ones.
EXPORTERS = {
    "xgboost": "forests",
    "lightgbm": "forests",
    "keras": "keras_models",
    "tf_keras": "keras_models",
    "torch": "pytorch",
    "tensorflow": "tf_functions",
    "sklearn": "scikit_learn",
}


def export(model: object, folder: Path, example_inputs: Any, options: Options) -> Export:
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    for package, exporter in EXPORTERS.items():
        if package in packages:
            request = Request(folder, example_inputs, options)
            result: Export = importlib.import_module(f"{__name__}.{exporter}").export(model, request)
            return result
    raise TypeError(
        f"a {type(model).__name__} is no model; give a path, or an object of PyTorch, Keras, TensorFlow, "
        "scikit-learn, XGBoost or LightGBM"
    )
