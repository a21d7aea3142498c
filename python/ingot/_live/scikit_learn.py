"""Estimators and pipelines, by way of skl2onnx."""

from __future__ import annotations

from typing import Any

import numpy as np
import skl2onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.utils.validation import check_is_fitted

from ingot._live.export import Arrays, Export, Request, Shape, made_up_rows


def steps_of(model: Any) -> list[Any]:
    return [inner for _, step in model.steps for inner in steps_of(step)] if hasattr(model, "steps") else [model]


def methods_of(model: Any) -> dict[str, str | None]:
    """For each output of skl2onnx, the method that gives the same."""
    if is_classifier(model):
        # Strings cannot come out of an ONNX model here.
        label = "predict" if np.asarray(model.classes_).dtype.kind in "biu" else None
        if hasattr(model, "predict_proba"):
            return {"label": label, "probabilities": "predict_proba"}
        return {"label": label, "scores": None}
    return {"y": "predict" if hasattr(model, "predict") else "transform"}


def export(model: Any, request: Request) -> Export:
    check_is_fitted(model)
    columns = list(getattr(model, "feature_names_in_", []))
    given = request.example_inputs
    rows = made_up_rows(model.n_features_in_) if given is None else np.asarray(given, np.float32)
    # A ColumnTransformer finds its columns by their names, so each is an input.
    by_columns = columns and isinstance(steps_of(model)[0], ColumnTransformer)
    examples = {name: rows[:, [index]] for index, name in enumerate(columns)} if by_columns else {"x": rows}
    shapes: dict[str, Shape] = {name: ["batch", array.shape[1]] for name, array in examples.items()}

    types = [(name, FloatTensorType([None, array.shape[1]])) for name, array in examples.items()]
    settings = {id(steps_of(model)[-1]): {"zipmap": False}} if is_classifier(model) else None
    converted = skl2onnx.convert_sklearn(model, "model", types, options=settings)
    methods = methods_of(model)
    renamed = {port.name: name for port, name in zip(converted.graph.input, examples)}
    renamed |= {port.name: name for port, name in zip(converted.graph.output, methods)}
    for port in [*converted.graph.input, *converted.graph.output]:
        port.name = renamed.get(port.name, port.name)
    for node in converted.graph.node:
        for tensors in (node.input, node.output):
            tensors[:] = [renamed.get(name, name) for name in tensors]
    path = request.folder / "model.onnx"
    path.write_bytes(converted.SerializeToString())

    def original(arrays: Arrays) -> Arrays:
        x = np.hstack([arrays[name] for name in examples])
        if columns:
            import pandas

            x = pandas.DataFrame(x, columns=columns)
        results = {name: getattr(model, method)(x) for name, method in methods.items() if method}
        dense = {
            name: np.asarray(each.toarray() if hasattr(each, "toarray") else each) for name, each in results.items()
        }
        return {name: each if name == "label" else each.reshape(len(x), -1) for name, each in dense.items()}

    outputs = [name for name, method in methods.items() if method or name != "label"]
    return Export(path, original, shapes, examples, {"feed": shapes, "fetch": outputs})
