"""`ingot.load` and `ingot.compile` on the objects of each framework, against those objects."""

import gc
import json
import os
import pickle
import re
import shlex
import sys
import tempfile
from pathlib import Path

import keras
import lightgbm
import numpy as np
import pandas
import pytest
import tensorflow as tf
import tf_keras
import xgboost
from harness import MODELS, assert_matches, conda_python, load_arrays, shell
from harness import ingot as run_command
from sklearn import cluster, compose, ensemble, linear_model, multiclass, pipeline, preprocessing, svm

import ingot

FORMATS = MODELS.parent / "cases/formats"
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4)).astype(np.float32)
CLASSES = (X[:, 0] > 0).astype(int) + (X[:, 1] * X[:, 2] > 0.3)


@pytest.fixture
def in_torch(tmp_path):
    """Runs the Python that has PyTorch, with the installed package."""
    packages = tmp_path / "packages"
    packages.mkdir()
    for installed in Path(ingot.__file__).parents[1].glob("ingot*"):
        (packages / installed.name).symlink_to(installed)
    return lambda *words: shell(
        conda_python("torch"), *words, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(packages)}
    )


@pytest.mark.parametrize(
    "checks",
    [
        "a_module a_module_with_one_input a_script names_are_the_users examples_and_buffers",
        "a_program_keeps_its_sizes frozen_sizes_are_found a_recurrent_layer_takes_any_length",
        "keras_on_torch",
    ],
    ids=["modules", "sizes", "keras"],
)
def test_pytorch(in_torch, checks):
    in_torch(Path(__file__).with_name("torch_objects.py"), *checks.split())


@pytest.mark.parametrize("name", sorted(path.name for path in FORMATS.glob("*")) or ["missing"])
def test_the_line_that_the_command_prints(shared_models, in_torch, tmp_path, name):
    case = FORMATS / name
    path = case / json.loads((case / "case.json").read_text())["model"]
    (line,) = re.findall(r'python (-c ".*")', run_command("compile", path, "-o", tmp_path, status=1).stderr)
    # The same call, for a library that this Python can open.
    words = shlex.split(line.replace("'out')", "'out', shared=True)"))
    in_torch(*words) if path.suffix == ".pt2" else shell(sys.executable, *words, cwd=tmp_path)
    if path.suffix == ".pt2":
        dump = (
            "import ingot, pickle, sys, torch; pickle.dump(ingot.load(torch.export.load(sys.argv[1])), open('m', 'wb'))"
        )
        in_torch("-c", dump, path)
        live = pickle.loads((tmp_path / "m").read_bytes())
    else:
        live = ingot.load((tf_keras if path.suffix == ".h5" else keras).models.load_model(path))
    for model in (ingot.load(tmp_path / "out/libnet.so"), live):
        for inputs in case.glob("inputs*.npz"):
            (wanted,) = load_arrays(inputs.with_name(inputs.name.replace("inputs", "expected"))).values()
            (found,) = model(load_arrays(inputs)).values()
            assert_matches(found, wanted)


@pytest.mark.parametrize("version", [keras, tf_keras], ids=["keras_3", "keras_2"])
def test_keras(version):
    layers = version.layers
    tracks, jet = version.Input((None, 4), name="tracks"), version.Input((2,), name="jet")
    hidden = layers.Dropout(0.5)(layers.Concatenate()([layers.GRU(3)(tracks), jet]))
    network = version.Model([tracks, jet], [layers.Dense(1, name="mass")(hidden), layers.Dense(2, name="flavour")(jet)])
    inputs = {"tracks": X.reshape(20, 15, 4), "jet": X[:20, :2]}
    found = ingot.load(network)(inputs)
    for name, wanted in zip(["mass", "flavour"], network(list(inputs.values())), strict=True):
        assert_matches(found[name], np.asarray(wanted))
    for sizes in [{"feed": {"tracks": [20, 15, 4], "jet": [20, 2]}}, {"dim": {"batch": 20}}]:
        assert_matches(ingot.load(network, **sizes)(inputs)["mass"], found["mass"])

    class Subclass(version.Model):
        def __init__(self):
            super().__init__()
            self.layer = layers.Dense(3)

        def call(self, inputs):
            return {"score": self.layer(inputs["a"] - inputs["b"])}

    subclass = Subclass()
    with pytest.raises(ingot.Error, match="example_inputs"):
        ingot.load(subclass)
    model = ingot.load(subclass, {"b": np.zeros((1, 4)), "a": np.ones((1, 4))})
    assert_matches(model(a=X, b=-X)["score"], np.asarray(subclass({"a": X, "b": -X})["score"]))


@pytest.mark.parametrize("version", [keras, tf_keras], ids=["keras_3", "keras_2"])
def test_each_result_of_one_keras_layer_is_an_output(version, capfd):
    steps, x = version.Input((None, 4), name="steps"), X.reshape(20, 15, 4)
    network = version.Model(steps, version.layers.GRU(3, return_sequences=True, return_state=True, name="gru")(steps))
    found = ingot.load(network)(x)
    for name, wanted in zip(["gru", "gru_1"], network(x), strict=True):
        assert_matches(found[name], np.asarray(wanted))
    assert not capfd.readouterr().out


@pytest.mark.parametrize("version", [keras, tf_keras], ids=["keras_3", "keras_2"])
def test_a_sequential_is_not_held_to_its_first_batch(version):
    network = version.Sequential([version.layers.Dense(2, name="y")])
    network(X[:2])
    assert_matches(ingot.load(network)(X)["y"], np.asarray(network(X)))


def test_keras_2_with_a_vocabulary():
    words = tf_keras.layers.TextVectorization(output_sequence_length=2, vocabulary=["e", "mu"], name="codes")
    network = tf_keras.Sequential([tf_keras.Input((1,), dtype="string"), words])
    assert ingot.load(network)([["mu tau"]])["codes"].tolist() == network(tf.constant([["mu tau"]])).numpy().tolist()


def test_tf_functions():
    weights = tf.Variable(X[:4])
    function = tf.function(lambda x, power, extra: (x @ weights) ** power + extra["shift"])
    model = ingot.load(function, (X[:2], 2, {"shift": X[0]}))
    assert_matches(model(x=X, extra_shift=X[1])["output"], function(X, 2, {"shift": X[1]}).numpy())

    declared = tf.function(lambda x: [x @ weights, -x], input_signature=[tf.TensorSpec([None, 4], name="hits")])
    for each in (declared, declared.get_concrete_function()):
        assert_matches(ingot.load(each)(hits=X)["output_0"], X @ X[:4])
    with pytest.raises(ingot.Error, match="example_inputs"):
        ingot.load(function)


def test_one_example_or_spec_for_two_inputs():
    example, spec = tf.constant(X[:2]), tf.TensorSpec([None, 4], name="same")
    for function in (tf.function(lambda a, b: a - b), tf.function(lambda a, b: a - b, input_signature=[spec] * 2)):
        assert_matches(ingot.load(function, (example, example))(a=3 * X, b=X)["output"], 3 * X - X)


def test_a_method_with_a_table():
    class Scorer(tf.Module):
        def __init__(self):
            self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["e", "mu"], [0.5, 105.7]), -1.0)

        @tf.function
        def mass(self, particle):
            return self.table.lookup(particle)

    scorer = Scorer()
    model = ingot.load(scorer.mass, np.array(["e", "tau"]))
    assert model(particle=["mu", "pi", "e"])["output"].tolist() == pytest.approx([105.7, -1, 0.5])


def test_the_check_leaves_the_state_of_both_as_it_was():
    total = tf.Variable(1.0)
    add = tf.function(lambda x: total.assign_add(tf.reduce_sum(x)), input_signature=[tf.TensorSpec([None])])
    model = ingot.load(add)
    assert (total.numpy(), model([2.0])["output"]) == (1, 3)


def test_a_difference_is_an_error_and_nothing_is_written(tmp_path):
    by_size = tf.function(lambda x: x / (x.shape[0] or 1))
    with pytest.raises(ingot.Error, match="differs from the original at batch = 3: 'output' is "):
        ingot.compile(by_size, tmp_path / "out", X[:3])
    assert not (tmp_path / "out").exists()
    noisy = tf.function(lambda x: x + tf.random.uniform([]))
    with pytest.raises(ingot.Error, match="verify=False"):
        ingot.load(noisy, X)
    assert ingot.load(noisy, X, verify=False)(X)["output"].shape == X.shape


def test_scikit_learn():
    scaled = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()).fit(X, CLASSES)
    found = ingot.load(scaled)(X)
    assert_matches(found["probabilities"], scaled.predict_proba(X).astype(np.float32))
    assert found["label"].tolist() == scaled.predict(X).tolist()

    named = ensemble.RandomForestClassifier(5, random_state=0).fit(X, np.array(["e", "mu", "tau"])[CLASSES])
    assert_matches(ingot.load(named)(X)["probabilities"], named.predict_proba(X).astype(np.float32))

    table = pandas.DataFrame(X, columns=["jet pt", "eta", "phi", "y0"])
    columns = compose.make_column_transformer(
        (preprocessing.MinMaxScaler(), ["phi", "jet pt"]), remainder="passthrough"
    )
    regression = pipeline.make_pipeline(columns, linear_model.Ridge()).fit(table, CLASSES)
    model = ingot.load(regression)
    for inputs in ({name: table[[name]] for name in table}, table):
        assert_matches(model(inputs)["y"][:, 0], regression.predict(table).astype(np.float32))


@pytest.mark.parametrize("trained_with_nan", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(5, random_state=0),
        ensemble.ExtraTreesRegressor(5, random_state=0),
        ensemble.BaggingRegressor(n_estimators=3, random_state=0),
        pipeline.make_pipeline(preprocessing.StandardScaler(), xgboost.XGBClassifier(n_estimators=5)),
        pipeline.make_pipeline(preprocessing.StandardScaler(), lightgbm.LGBMRegressor(n_estimators=5, verbose=-1)),
    ],
    ids=["forest", "extra_trees", "bagging", "xgboost", "lightgbm"],
)
def test_trees_of_scikit_learn_send_nan_to_their_own_side(model, trained_with_nan):
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    model.fit(holed if trained_with_nan else X, CLASSES)
    found = ingot.load(model, X[:5])(holed)
    if hasattr(model, "predict_proba"):
        assert_matches(found["probabilities"], model.predict_proba(holed).astype(np.float32))
    else:
        assert_matches(found["y"][:, 0], model.predict(holed).astype(np.float32))


@pytest.mark.parametrize(
    ("model", "output"),
    [
        (svm.LinearSVC(), "label"),
        (svm.SVC(), "label"),
        (multiclass.OneVsRestClassifier(linear_model.LogisticRegression()), "label"),
        (cluster.KMeans(3, random_state=0), "y"),
        (ensemble.IsolationForest(n_estimators=2, max_samples=16, random_state=0), "y"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_other_kinds_of_estimators(model, output):
    for classes in (CLASSES, (CLASSES > 0).astype(float)):
        model.fit(X, classes)
        assert ingot.load(model)(X)[output].ravel().tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_scaler_rounds_as_it_did_when_xgboost_chose_its_thresholds(dtype):
    counts = np.round(3 * X).astype(dtype)
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), xgboost.XGBRegressor(n_estimators=9))
    model.fit(counts, counts.prod(1))
    assert_matches(ingot.load(model, counts[:2])(counts)["y"][:, 0], model.predict(counts))
    with pytest.raises(ingot.Error, match="example_inputs"):
        ingot.load(model)


def test_estimators_that_are_refused():
    table = pandas.DataFrame({"pt": X[:, 0], "kind": np.array(["e", "mu", "tau"])[CLASSES]})
    encoded = compose.make_column_transformer((preprocessing.OneHotEncoder(), ["kind"])).fit(table)
    for example in (None, table):
        with pytest.raises(ingot.Error, match="float"):
            ingot.load(encoded, example)
    with pytest.raises(ingot.Error, match="several targets"):
        ingot.load(ensemble.RandomForestClassifier(2).fit(X, np.stack([CLASSES, CLASSES], 1)))


@pytest.mark.parametrize(
    "model",
    [xgboost.XGBRegressor(n_estimators=5), lightgbm.LGBMRegressor(n_estimators=5, verbose=-1), linear_model.Ridge()],
    ids=lambda each: type(each).__name__,
)
def test_the_columns_of_a_data_frame_are_found_by_name(model):
    table = pandas.DataFrame(X, columns=["jet pt", "eta", "phi", "is_b"]).assign(is_b=X[:, 3] > 0)
    loaded, wanted = ingot.load(model.fit(table, CLASSES)), model.predict(table).astype(np.float32)
    shuffled = table.assign(weight="heavy").iloc[:, ::-1]
    for inputs in (table, shuffled, pandas.DataFrame(table.to_numpy(np.float32))):
        assert_matches(loaded(inputs)["y"][:, 0], wanted)
    with pytest.raises(TypeError, match="lacks the column 'eta'"):
        loaded(shuffled.drop(columns="eta"))
    with pytest.raises(TypeError, match="codes"):
        loaded(table.assign(eta=pandas.Categorical(CLASSES + 11)))


def test_boosters():
    stopped = xgboost.XGBClassifier(n_estimators=60, learning_rate=1, early_stopping_rounds=3)
    stopped.fit(X[:100], CLASSES[:100], eval_set=[(X[100:], CLASSES[100:])], verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    light = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, CLASSES)
    for model, wanted in [
        (stopped, stopped.predict_proba(X)),
        (stopped.get_booster(), stopped.get_booster().predict(xgboost.DMatrix(X))),
        (light, light.predict(X)[:, None]),
        (light.booster_, light.predict(X)[:, None]),
    ]:
        assert_matches(ingot.load(model)(X)["y"], wanted.astype(np.float32))
    with pytest.raises(ingot.Error, match="-999 as missing"):
        ingot.load(xgboost.XGBRegressor(n_estimators=2, missing=-999).fit(X, CLASSES))


def test_the_exported_file_lasts_as_long_as_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = ingot.load(xgboost.XGBRegressor(n_estimators=2).fit(X, CLASSES))
    assert len(list(tmp_path.glob("ingot-*/model.ubj"))) == 1
    del model
    gc.collect()
    assert not list(tmp_path.glob("ingot-*"))


def test_no_framework_is_imported_unasked():
    script = "import ingot, sys; print(sys.modules.keys() & {'torch', 'keras', 'tensorflow', 'sklearn', 'onnx'})"
    assert shell(sys.executable, "-c", script).stdout == "set()\n"
    with pytest.raises(TypeError, match="a list is no model"):
        ingot.load([1])
