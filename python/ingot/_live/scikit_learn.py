"""Estimators and pipelines, by way of skl2onnx."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import skl2onnx
from numpy.typing import NDArray
from skl2onnx.common import shape_calculator
from skl2onnx.common.data_types import FloatTensorType
from skl2onnx.operator_converters import decision_tree, isolation_forest, random_forest
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from ingot._live.export import Arrays, Export, Request, Shape, made_up_rows
from ingot._live.onnx_ports import apart_from, name_ports
from ingot._native import Error

Converter = Callable[[Any, Any, Any], None]

TREE_CONVERTERS: dict[type, Converter] = {
    tree.DecisionTreeClassifier: decision_tree.convert_sklearn_decision_tree_classifier,
    tree.ExtraTreeClassifier: decision_tree.convert_sklearn_decision_tree_classifier,
    tree.DecisionTreeRegressor: decision_tree.convert_sklearn_decision_tree_regressor,
    tree.ExtraTreeRegressor: decision_tree.convert_sklearn_decision_tree_regressor,
    ensemble.RandomForestClassifier: random_forest.convert_sklearn_random_forest_classifier,
    ensemble.ExtraTreesClassifier: random_forest.convert_sklearn_random_forest_classifier,
    ensemble.RandomForestRegressor: random_forest.convert_sklearn_random_forest_regressor_converter,
    ensemble.ExtraTreesRegressor: random_forest.convert_sklearn_random_forest_regressor_converter,
    ensemble.IsolationForest: isolation_forest.convert_sklearn_isolation_forest,
}
BOOSTER_CONVERTERS = {"xgboost": "XGBoost", "lightgbm": "LightGbm"}


def convert_trees(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx sends NaN to the right in every node, though each has learnt a side for it."""
    model, known = operator.raw_operator, len(container.nodes)
    TREE_CONVERTERS[type(model)](scope, operator, container)
    sides = [getattr(each.tree_, "missing_go_to_left", None) for each in getattr(model, "estimators_", [model])]
    nodes = [node for node in container.nodes[known:] if node.op_type.startswith("TreeEnsemble")]
    # Either one node has all the trees, or each has one.
    for first, node in enumerate(nodes if sides[0] is not None else []):
        lists = {attribute.name: attribute.ints for attribute in node.attribute}
        places = zip(lists["nodes_treeids"], lists["nodes_nodeids"])
        lists["nodes_missing_value_tracks_true"][:] = [int(sides[first + which][place]) for which, place in places]


def boosters_in(model: Any) -> list[tuple[str, Any]]:
    """Each with its package."""
    parts = [(type(part).__module__.partition(".")[0], part) for part in model.get_params().values()]
    return [(package, part) for package, part in parts if package in BOOSTER_CONVERTERS and hasattr(part, "fit")]


def register_booster(package: str, booster: Any) -> None:
    """Their converters are in onnxmltools."""
    module = f"onnxmltools.convert.{package}.operator_converters.{BOOSTER_CONVERTERS[package]}"
    kind = "classifier" if is_classifier(booster) else "regressor"
    skl2onnx.update_registered_converter(
        type(booster),
        type(booster).__name__,
        getattr(shape_calculator, f"calculate_linear_{kind}_output_shapes"),
        getattr(importlib.import_module(module), f"convert_{package}"),
        options={"nocl": [True, False], "zipmap": [True, False]} if is_classifier(booster) else {"split": None},
    )


def first_step(model: Any) -> Any:
    model = getattr(model, "best_estimator_", model)
    return first_step(model.steps[0][1]) if hasattr(model, "steps") else model


def output_names(model: Any) -> list[str]:
    if not is_classifier(model):
        return ["y"]
    if isinstance(model.classes_, list):
        raise Error("this classifier has several targets, which is not supported; train one for each")
    return ["label", "probabilities" if hasattr(model, "predict_proba") else "scores"]


def results_of(model: Any, x: Any) -> list[NDArray[Any]]:
    """What the outputs of skl2onnx should be."""
    if not is_classifier(model):
        y = model.predict(x) if hasattr(model, "predict") else model.transform(x)
        return [np.asarray(y.toarray() if hasattr(y, "toarray") else y).reshape(len(x), -1)]
    scores = np.asarray(model.predict_proba(x) if hasattr(model, "predict_proba") else model.decision_function(x))
    # Between two classes that score alike, rounding decides.
    second, best = (-scores, scores) if scores.ndim == 1 else np.sort(scores)[:, -2:].T
    labels = np.asarray(model.predict(x)).view(np.ma.MaskedArray)
    labels.mask = np.isclose(best, second, 1e-3, 1e-3)
    return [labels, scores]


def keep_one_score(graph: Any) -> None:
    """Two classes have one score in scikit-learn. skl2onnx gives it as a column, alone or beside its negation."""
    column = np.array(0 if any(node.op_type == "SVMClassifier" for node in graph.node) else -1)
    place = onnx.helper.make_node("Constant", [], ["one/place"], value=onnx.numpy_helper.from_array(column))
    graph.node.extend(
        [place, onnx.helper.make_node("Gather", [graph.output[1].name, "one/place"], ["one/score"], axis=1)]
    )
    graph.output[1].CopyFrom(onnx.ValueInfoProto(name="one/score"))


def example_rows(model: Any, given: Any, columns: list[str]) -> NDArray[Any]:
    """In the type in which scikit-learn would compute."""
    if given is None:
        return made_up_rows(model.n_features_in_)
    rows = np.asarray(given[columns] if columns and hasattr(given, "columns") else given)
    try:
        return rows if rows.dtype == np.float32 else rows.astype(np.float64)
    except ValueError as error:
        raise Error(f"only numbers can be features: {error}. Train on a code for each text") from None


def converted(model: Any, widths: dict[str, int], precision: np.dtype[Any] | None) -> Any:
    options = {}
    for package, booster in boosters_in(model):
        register_booster(package, booster)
        # Its thresholds are values that it met in training, so the steps before it must round as they did then.
        if package == "xgboost":
            if precision is None:
                raise Error(
                    "XGBoost in a pipeline needs real rows as example_inputs, of the type that you predict with"
                )
            options[StandardScaler] = {"div": "div" if precision == np.float32 else "div_cast"}
    try:
        return skl2onnx.convert_sklearn(
            model,
            "model",
            [(name, FloatTensorType([None, width])) for name, width in widths.items()],
            target_opset={"": skl2onnx.get_latest_tested_opset_version(), "ai.onnx.ml": 3},
            custom_conversion_functions=dict.fromkeys(TREE_CONVERTERS, convert_trees),
            options=options,
        )
    except (RuntimeError, ValueError, KeyError) as error:
        raise Error(f"skl2onnx cannot export this model with features of float32: {error}") from error


def export(model: Any, request: Request) -> Export:
    check_is_fitted(model)
    columns = [str(name) for name in getattr(model, "feature_names_in_", [])]
    rows = example_rows(model, request.example_inputs, columns)
    # A ColumnTransformer finds its columns by their names, so each is an input.
    by_columns = columns and isinstance(first_step(model), ColumnTransformer)
    widths = dict.fromkeys(columns, 1) if by_columns else {"x": rows.shape[1]}
    outputs = apart_from(widths, output_names(model))

    def original(arrays: Arrays) -> Arrays:
        x = np.hstack([arrays[name] for name in widths]).astype(rows.dtype)
        if columns:
            x = importlib.import_module("pandas").DataFrame(x, columns=columns)
        first, *others = results_of(model, x)
        return dict(zip(outputs, [first.reshape(-1) if gives_vector else first, *others]))

    def as_inputs(rows: NDArray[Any]) -> Arrays:
        return dict(zip(widths, np.hsplit(rows.astype(np.float32), len(widths))))

    file = converted(model, widths, None if request.example_inputs is None else rows.dtype)
    if output_names(model)[-1] == "scores" and len(model.classes_) == 2:
        keep_one_score(file.graph)
    name_ports(file.graph, {port.name: name for port, name in zip(file.graph.input, widths)}, outputs)
    gives_vector = len(file.graph.output[0].type.tensor_type.shape.dim) == 1
    for index, name in enumerate([] if by_columns else columns):
        file.metadata_props.add(key=f"ingot.feature.{index}", value=name)
    path = request.folder / "model.onnx"
    path.write_bytes(file.SerializeToString())

    # Exporters often get NaN wrong, so the check has it too, unless the model refuses it.
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.2, np.nan, rows)
    examples = as_inputs(np.vstack([rows, holed]))
    try:
        original(examples)
    except ValueError:
        examples = as_inputs(rows)
    # Strings cannot come out of an ONNX model here.
    has_texts = is_classifier(model) and np.asarray(model.classes_).dtype.kind not in "biuf"
    shapes: dict[str, Shape] = {name: ["batch", width] for name, width in widths.items()}
    return Export(
        path,
        original,
        shapes,
        examples,
        {"feed": shapes, "fetch": outputs[1:] if has_texts else outputs},
        doubt="skl2onnx may treat NaN or an unknown category otherwise, or need more precision than float32 has"
        + ". The rows were made up; give real ones as example_inputs" * (request.example_inputs is None),
    )
