"""The domain ai.onnx.ml against ONNX Runtime: what converters write, and what else the ops allow."""

import itertools
import warnings

import numpy as np
import onnx
import onnxmltools
import plain_forest
import pytest
import skl2onnx
import test_lightgbm
import test_xgboost
from harness import Library, assert_matches, run
from onnx import helper, numpy_helper
from onnx_models import floats, graph, model_of, node, port, refusal, runtime_outputs
from onnxmltools.convert.common.data_types import FloatTensorType
from oracles import outputs_of, probes, table
from scipy import special
from sklearn import compose, ensemble, impute, linear_model, neural_network, pipeline, preprocessing, svm, tree

GAPS, SCORE = table(300)
X = np.nan_to_num(GAPS)
TWO, THREE = np.where(SCORE > 1, 7, 4), np.digitize(SCORE, [-1, 0.5]) * 5
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
THRESHOLDS = [-1, -0.3, 0, 0.7, 2, np.inf, -np.inf, np.nan, 1e-45]


def forest_of(**settings):
    return ensemble.RandomForestClassifier(8, max_depth=5, random_state=0, **settings)


def scaled(model):
    return pipeline.make_pipeline(preprocessing.StandardScaler(), model)


COLUMNS = compose.make_column_transformer(
    (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), [1]),
    (preprocessing.OrdinalEncoder(), [0]),
    (preprocessing.Binarizer(threshold=0.2), [2]),
    (preprocessing.RobustScaler(), [3, 5]),
)
ESTIMATORS = {
    "forest": (forest_of(), THREE),
    "binary forest": (forest_of(), TWO),
    "tree": (tree.DecisionTreeClassifier(random_state=0), THREE),
    "extra trees": (ensemble.ExtraTreesRegressor(5, random_state=0), np.stack([SCORE, SCORE**2], 1)),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=9, random_state=0), TWO),
    "boosting of classes": (ensemble.GradientBoostingClassifier(n_estimators=9, random_state=0), THREE),
    "boosted regression": (ensemble.GradientBoostingRegressor(n_estimators=9, random_state=0), SCORE),
    "ada": (ensemble.AdaBoostClassifier(n_estimators=4, random_state=0), THREE),
    "isolation": (ensemble.IsolationForest(n_estimators=3, random_state=0), None),
    "imputed": (pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.MinMaxScaler(), forest_of()), TWO),
    "columns": (pipeline.make_pipeline(COLUMNS, forest_of()), THREE),
    **{
        norm: (pipeline.make_pipeline(preprocessing.Normalizer(norm), linear_model.Ridge()), SCORE)
        for norm in ("l1", "l2", "max")
    },
    "logistic": (scaled(linear_model.LogisticRegression()), THREE),
    "binary logistic": (scaled(linear_model.LogisticRegression()), TWO),
    "linear svc": (svm.LinearSVC(), TWO),
    **{kernel: (scaled(svm.SVC(kernel=kernel, coef0=0.3)), THREE) for kernel in ("linear", "poly", "rbf", "sigmoid")},
    "binary svc": (scaled(svm.SVC()), TWO),
    "svc with probabilities": (scaled(svm.SVC(probability=True, random_state=0)), THREE),
    "binary svc with probabilities": (scaled(svm.SVC(probability=True, random_state=0)), TWO),
    "svr": (scaled(svm.SVR()), SCORE),
    "one class": (scaled(svm.OneClassSVM()), None),
    "with a network": (
        ensemble.VotingRegressor(
            [
                ("a", ensemble.RandomForestRegressor(4, random_state=0)),
                ("b", neural_network.MLPRegressor(max_iter=5, random_state=0)),
            ]
        ),
        SCORE,
    ),
}


def as_array(value):
    """ZipMap's list of dictionaries as the plain probabilities."""
    return np.float32([list(row.values()) for row in value]) if isinstance(value, list) else value


def check_model(model, inputs, folder, tolerance=1e-5):
    onnx.save(model, folder / "model.onnx")
    wanted = runtime_outputs(folder / "model.onnx", inputs)
    library = Library(folder / "model.onnx", folder, "--cpu=native")
    for rows in (slice(None), slice(1), slice(3)):
        found = library({name: array[rows] for name, array in inputs.items()})
        for name, array in wanted.items():
            floor = min(np.abs(np.nan_to_num(as_array(array))).max(), 1)
            assert_matches(found[name], as_array(array)[rows], tolerance, name, floor)


def thresholds_in(model):
    lists = [{each.name: helper.get_attribute_value(each) for each in own.attribute} for own in model.graph.node]
    return [
        pair for own in lists for pair in zip(own.get("nodes_featureids", []), own.get("nodes_values", []), strict=True)
    ]


def exported(name):
    estimator, labels = ESTIMATORS[name]
    x = GAPS if name == "imputed" else X
    with warnings.catch_warnings(action="ignore"):
        return skl2onnx.to_onnx(estimator.fit(x, labels), x[:1], target_opset={"": 18, "ai.onnx.ml": 3}), x


@pytest.mark.parametrize("name", ESTIMATORS)
def test_what_scikit_learn_exports(name, tmp_path):
    model, x = exported(name)
    is_only_trees = model.graph.node[0].op_type.startswith("Tree") and name != "with a network"
    check_model(
        model, {"X": probes(x, thresholds_in(model)) if is_only_trees else x}, tmp_path, 1e-5 if is_only_trees else 1e-4
    )


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("classes", [2, 3])
def test_what_onnxmltools_exports(library, classes, tmp_path):
    types = [("X", FloatTensorType([None, X.shape[1]]))]
    if library == "xgboost":
        booster = test_xgboost.trained(objective="binary:logistic" if classes == 2 else "multi:softprob")
        model = onnxmltools.convert_xgboost(booster, initial_types=types)
    else:
        booster = test_lightgbm.trained(
            objective="binary" if classes == 2 else "multiclass", **test_lightgbm.STRUCTURES["categories"]
        )
        model = onnxmltools.convert_lightgbm(booster, initial_types=types)
    check_model(model, {"X": probes(GAPS, thresholds_in(model))}, tmp_path)


def ml_model(op, x, outputs="y", version=3, **attributes):
    own = node(op, "x", outputs, domain="ai.onnx.ml", **attributes)
    model = model_of(graph([own], [port("x", ["batch", *x.shape[1:]], x.dtype)], outputs))
    model.opset_import[1].version = version
    return model


def listed_trees(prefix, voters, least_weight=-1.0, modes=MODES):
    """The attributes of random trees. `voters(tree, random)` gives the targets for which one of its leaves votes."""
    random = np.random.default_rng(4)
    trees = [plain_forest.random_tree(random, 4, 4, 0.2, THRESHOLDS) for _ in range(10)]
    nodes = [(number, own, place) for number, own in enumerate(trees) for place in range(len(own.left))]
    votes = [
        (number, place, target)
        for number, own in enumerate(trees)
        for place in own.leaves()
        for target in voters(number, random)
    ]
    return {
        "nodes_treeids": [number for number, _, _ in nodes],
        "nodes_nodeids": [place for _, _, place in nodes],
        "nodes_featureids": [own.feature[place] for _, own, place in nodes],
        "nodes_values": [own.value[place] for _, own, place in nodes],
        "nodes_modes": ["LEAF" if own.left[place] < 0 else str(random.choice(modes)) for _, own, place in nodes],
        "nodes_missing_value_tracks_true": random.integers(2, size=len(nodes)).tolist(),
        "nodes_truenodeids": [max(own.left[place], 0) for _, own, place in nodes],
        "nodes_falsenodeids": [max(own.right[place], 0) for _, own, place in nodes],
        **{prefix + key: [int(vote[i]) for vote in votes] for i, key in enumerate(("treeids", "nodeids", "ids"))},
        prefix + "weights": (random.uniform(least_weight, 1, len(votes)) / 10).tolist(),
    }


def edge_rows(dtype=np.float32):
    x = probes(floats(100, 4), itertools.product(range(4), THRESHOLDS))
    if dtype == np.float64:
        return np.concatenate([np.nextafter(np.float64(x), end) for end in (-np.inf, np.float64(x), np.inf)])
    return x if dtype == np.float32 else np.nan_to_num(x).clip(-9, 9).astype(dtype)


VOTERS = {
    "all": lambda _tree, _random: range(3),
    "one": lambda number, _random: [number % 3],
    "few": lambda number, random: [number % 2] if number == 0 else np.flatnonzero(random.random(3) < 0.1),
}


@pytest.mark.parametrize("voters", VOTERS)
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_regressor(aggregate, voters, tmp_path):
    x, trees = edge_rows(), listed_trees("target_", VOTERS[voters])
    # Unlike ONNX, ONNX Runtime adds no base value to a target without a vote.
    trees |= {} if voters == "few" else {"base_values": [1.0, 2.0, -3.0]}
    model = ml_model("TreeEnsembleRegressor", x, n_targets=3, aggregate_function=aggregate, **trees)
    check_model(model, {"x": x}, tmp_path)
    outputs_of(Library.at(tmp_path, "libnet.so"), x)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32])
def test_other_types_of_features(dtype, tmp_path):
    x, trees = edge_rows(dtype), listed_trees("class_", VOTERS["all"])
    if dtype == np.float64:
        trees["nodes_values_as_tensor"] = numpy_helper.from_array(np.nextafter(trees.pop("nodes_values"), 9))
    check_model(
        ml_model("TreeEnsembleClassifier", x, "label,y", classlabels_int64s=[5, 3, 9], **trees), {"x": x}, tmp_path
    )


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"])
@pytest.mark.parametrize(("voters", "bases"), [("all", []), ("few", []), ("one", [0.1, 0.2, 0.05])])
def test_classifier(transform, voters, bases, tmp_path):
    x, trees = edge_rows(), listed_trees("class_", VOTERS[voters], 0.1 if transform == "PROBIT" else -1)
    trees |= {"base_values": bases} if bases else {}
    model = ml_model(
        "TreeEnsembleClassifier", x, "label,y", classlabels_int64s=[5, 3, 9], post_transform=transform, **trees
    )
    # Near a half, ONNX Runtime's probit is the difference of two like numbers.
    check_model(model, {"x": x}, tmp_path, 2e-3 if transform == "PROBIT" else 1e-5)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize("least_weight", [0, -1])
@pytest.mark.parametrize(("voted", "bases"), [(0, []), (0, [0.1]), (0, [0.1, -0.2]), (1, [])], ids=str)
def test_votes_for_one_of_two_classes(voted, bases, least_weight, transform, tmp_path):
    x, trees = edge_rows(), listed_trees("class_", lambda *_: [voted], least_weight)
    trees |= {"base_values": bases} if bases else {}
    model = ml_model(
        "TreeEnsembleClassifier", x, "label,y", classlabels_int64s=[5, 3], post_transform=transform, **trees
    )
    check_model(model, {"x": x}, tmp_path)


@pytest.mark.parametrize("bases", [[0.0, 0.0], [0.1, -0.2]], ids=str)
def test_votes_for_both_of_two_classes_count_as_among_more(bases, tmp_path):
    """ONNX Runtime answers with 0 and 1 here, whatever the labels. With a class that never wins it follows ONNX."""
    x, trees = edge_rows(), listed_trees("class_", lambda *_: [0, 1])
    for name, labels, own in (("two", [5, 3], bases), ("three", [5, 3, 9], [*bases, -99.0])):
        model = ml_model("TreeEnsembleClassifier", x, "label,y", classlabels_int64s=labels, base_values=own, **trees)
        onnx.save(model, tmp_path / f"{name}.onnx")
    wanted = runtime_outputs(tmp_path / "three.onnx", {"x": x})
    found = run(tmp_path / "two.onnx", {"x": x}, tmp_path)
    assert_matches(found["label"], wanted["label"])
    assert_matches(found["y"], wanted["y"][:, :2])


def tree_ensemble(dtype, kinds_of_node=7, **attributes):
    random = np.random.default_rng(5)
    trees = [plain_forest.random_tree(random, 4, 4, 0.2, THRESHOLDS[:5]) for _ in range(6)]
    splits = [(own, place) for own in trees for place in own.splits()]
    leaves = [(own, place) for own in trees for place in own.leaves()]
    numbers = {(id(own), place): i for each in (splits, leaves) for i, (own, place) in enumerate(each)}
    modes = random.integers(kinds_of_node, size=len(splits)).astype(np.uint8)
    for key, side in (("true", "left"), ("false", "right")):
        children = [(own, getattr(own, side)[place]) for own, place in splits]
        attributes[f"nodes_{key}nodeids"] = [numbers[id(own), child] for own, child in children]
        attributes[f"nodes_{key}leafs"] = [int(own.left[child] < 0) for own, child in children]
    members = [[*random.choice(3, 2, replace=False), np.nan] for _ in range((modes == 6).sum())]
    if members:
        attributes["membership_values"] = numpy_helper.from_array(np.array(members, dtype).ravel())
    return ml_model(
        "TreeEnsemble",
        edge_rows(dtype),
        version=5,
        n_targets=2,
        tree_roots=[numbers[id(own), 0] for own in trees],
        nodes_featureids=[own.feature[place] for own, place in splits],
        nodes_splits=numpy_helper.from_array(np.array([own.value[place] for own, place in splits], dtype)),
        nodes_modes=numpy_helper.from_array(modes),
        nodes_missing_value_tracks_true=random.integers(2, size=len(splits)).tolist(),
        leaf_targetids=random.integers(2, size=len(leaves)).tolist(),
        leaf_weights=numpy_helper.from_array(np.array([own.value[place] for own, place in leaves], dtype)),
        **attributes,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("aggregate", range(4))
def test_tree_ensemble(aggregate, dtype, tmp_path):
    check_model(tree_ensemble(dtype, 6, aggregate_function=aggregate), {"x": edge_rows(dtype)}, tmp_path)


def test_tree_ensemble_with_sets(tmp_path):
    """Whole numbers alone, since ONNX Runtime drops a feature's fraction and ONNX does not."""
    x = np.float32(list(itertools.product([0, 1, 2, 3], repeat=4)))
    check_model(tree_ensemble(np.float32), {"x": x}, tmp_path)


@pytest.mark.parametrize(("number", "transform"), [(1, lambda y: special.softmax(y, 1)), (2, special.expit)])
def test_tree_ensemble_numbers_its_transforms_as_onnx_does(number, transform, tmp_path):
    """ONNX Runtime exchanges these two."""
    inputs = {"x": edge_rows()}
    onnx.save(tree_ensemble(np.float32, 6), tmp_path / "plain.onnx")
    onnx.save(tree_ensemble(np.float32, 6, post_transform=number), tmp_path / "m.onnx")
    wanted = transform(runtime_outputs(tmp_path / "plain.onnx", inputs)["y"])
    assert_matches(run(tmp_path / "m.onnx", inputs, tmp_path)["y"], wanted)


CODES = np.float32([[3, 1, np.nan], [-0.0, 7, 2.5], [1, 1, 3]])
WHOLE = np.int64([[3, 1, -1], [0, 7, 2], [1, 1, 3]])
OTHER_OPS = [
    ("Scaler", WHOLE, {"offset": [0.5], "scale": [3.0]}),
    ("Imputer", WHOLE, {"imputed_value_int64s": [4, 5, 6], "replaced_value_int64": 1}),
    ("Imputer", CODES, {"imputed_value_floats": [4.0], "replaced_value_float": 1.0}),
    ("Normalizer", np.int64([[0, 0], [-3, -1], [2, -5]]), {"norm": "MAX"}),
    ("Normalizer", WHOLE, {"norm": "L2"}),
    ("OneHotEncoder", WHOLE, {"cats_int64s": [7, 1, 3]}),
    ("LabelEncoder", CODES, {"keys_floats": [3.0, np.nan, 0.0], "values_int64s": [10, 20, 30], "default_int64": 5}),
    ("LabelEncoder", WHOLE, {"keys_int64s": list(range(50, 0, -1)), "values_floats": floats(50).tolist()}),
    ("FeatureVectorizer", WHOLE, {"inputdimensions": [5]}),
    (
        "LinearRegressor",
        np.float32(WHOLE),
        {"targets": 2, "coefficients": floats(6).tolist(), "post_transform": "SOFTMAX"},
    ),
    ("LinearClassifier", WHOLE, {"coefficients": [1.0, -1.0, 0.5], "intercepts": [0.2], "classlabels_ints": [8, 2]}),
    ("SVMRegressor", np.float32(WHOLE), {"coefficients": [1.0, -1.0, 0.5], "rho": [0.2], "kernel_params": [0.0] * 3}),
]


def other_model(op, x, attributes):
    return ml_model(op, x, "label,y" if op.endswith("Classifier") else "y", version=4, **attributes)


@pytest.mark.parametrize(("op", "x", "attributes"), OTHER_OPS, ids=[case[0] for case in OTHER_OPS])
def test_other_ops(op, x, attributes, tmp_path):
    check_model(other_model(op, x, attributes), {"x": x}, tmp_path)


@pytest.mark.parametrize("transform", ["LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize("op", ["LinearClassifier", "SVMClassifier"])
def test_the_transform_of_one_score_for_two_classes(op, transform, tmp_path):
    linear = {"coefficients": [1.0, -1.0, 0.5], "intercepts": [0.2]}
    machine = {"coefficients": [1.0, -0.5], "rho": [0.2], "kernel_params": [0.0] * 3, "vectors_per_class": [1, 1]}
    own = linear if op == "LinearClassifier" else machine | {"support_vectors": floats(6).tolist()}
    x = floats(5, 3)
    check_model(other_model(op, x, own | {"classlabels_ints": [8, 2], "post_transform": transform}), {"x": x}, tmp_path)


def small_models():
    """Seeds for the fuzzer."""
    yield from itertools.starmap(other_model, OTHER_OPS)
    yield tree_ensemble(np.float64)
    yield ml_model(
        "TreeEnsembleClassifier", X, "label,y", classlabels_int64s=[5, 3, 9], **listed_trees("class_", VOTERS["few"])
    )
    yield skl2onnx.to_onnx(svm.SVC(probability=True, random_state=0).fit(X[:20], THREE[:20]), X[:1])


def covered_ops():
    models = [*small_models(), *(exported(name)[0] for name in ESTIMATORS)]
    return {own.op_type for model in models for own in model.graph.node}


def test_labels_that_are_strings_leave_the_probabilities(tmp_path):
    estimator = forest_of().fit(X, np.array(["b", "c", "light"])[THREE // 5])
    onnx.save(skl2onnx.to_onnx(estimator, X[:1]), tmp_path / "m.onnx")
    assert "give --fetch" in refusal(tmp_path / "m.onnx")
    found = run(tmp_path / "m.onnx", {"X": X}, tmp_path, "--fetch=output_probability")["output_probability"]
    assert_matches(found, np.float32(estimator.predict_proba(X)))


def test_an_unknown_kind_of_node_is_refused_by_name(tmp_path):
    trees = listed_trees("target_", VOTERS["one"], modes=["BRANCH_NEAR"])
    onnx.save(ml_model("TreeEnsembleRegressor", X, n_targets=3, **trees), tmp_path / "m.onnx")
    assert "'BRANCH_NEAR'" in refusal(tmp_path / "m.onnx")
