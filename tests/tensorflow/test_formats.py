"""The ways in which a TensorFlow model can be stored, or damaged."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from harness import assert_matches, ingot, run
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3, 70)).astype(np.float32)
WEIGHTS = RANDOM.normal(size=(70, 130)).astype(np.float32)


class Network(tf.Module):
    def __init__(self, scale=1.0):
        super().__init__()
        self.weights = tf.Variable(WEIGHTS * scale, name="same")
        self.bias = tf.Variable(WEIGHTS[0], name="same")
        self.unused = tf.Variable(["some", "text" * 100])

    @tf.function(input_signature=[tf.TensorSpec([None, 70], name="x")])
    def __call__(self, x):
        return {"y": tf.nn.leaky_relu(x @ self.weights + self.bias)}


def save(folder, scale=1.0, **options):
    network = Network(scale)
    tf.saved_model.save(network, str(folder), network.__call__, tf.saved_model.SaveOptions(**options))
    return folder


def assert_computes(model, folder, *flags, scale=1.0):
    assert_matches(run(model, {"x": X}, folder, *flags)["y"], Network(scale)(X)["y"])


def refusal(model, *flags):
    done = ingot("check", model, *flags, status=1)
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1
    return done.stderr


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save(tmp_path_factory.mktemp("saved"))


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


def frozen_graph():
    with tf.Graph().as_default() as graph:
        tf.nn.leaky_relu(v1.placeholder(tf.float32, [None, 70], "x") @ WEIGHTS + WEIGHTS[0], name="y")
    return graph.as_graph_def()


def test_a_folder_or_the_file_in_it_with_stripped_defaults(saved, tmp_path):
    (graph,) = saved_model_pb2.SavedModel.FromString((saved / "saved_model.pb").read_bytes()).meta_graphs
    assert graph.meta_info_def.stripped_default_attrs
    assert_computes(saved, tmp_path)
    assert_computes(saved / "saved_model.pb", tmp_path)


def test_a_model_without_a_saver(tmp_path):
    assert_computes(save(tmp_path / "model", experimental_skip_saver=True), tmp_path)


def test_the_highest_numbered_version(copy, tmp_path):
    copy.rename(tmp_path / "9")
    save(tmp_path / "10", scale=2.0)
    assert_computes(tmp_path, tmp_path, scale=2.0)


def test_a_saved_model_as_text(copy, tmp_path):
    binary = copy / "saved_model.pb"
    text = text_format.MessageToString(saved_model_pb2.SavedModel.FromString(binary.read_bytes()))
    (copy / "saved_model.pbtxt").write_text(text)
    binary.unlink()
    assert_computes(copy, tmp_path)
    assert_computes(copy / "saved_model.pbtxt", tmp_path)


def test_variables_sliced_over_shards(tmp_path):
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=9000)
    model = save(tmp_path / "model", experimental_sharding_callback=policy)
    assert len(list(model.glob("variables/*.data-*"))) > 3
    assert_computes(model, tmp_path)


@pytest.mark.parametrize(("use_resource", "axis"), [(False, 0), (True, 1)])
def test_tf1_with_partitioned_variables_and_several_tags(use_resource, axis, tmp_path):
    builder = v1.saved_model.Builder(str(tmp_path / "model"))
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 70])
        weights = v1.get_variable(
            "weights", WEIGHTS.shape, partitioner=v1.fixed_size_partitioner(3, axis), use_resource=use_resource
        )
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([3, 70], [0.5, 2.0]), 0.0)
        y = x @ tf.convert_to_tensor(weights) * table.lookup(tf.shape(x)[1])
        session.run([v1.global_variables_initializer(), v1.tables_initializer()])
        wanted = session.run(y, {x: X})

        def signatures(output):
            return {"predict": v1.saved_model.predict_signature_def({"x": x}, {"y": output})}

        builder.add_meta_graph_and_variables(session, ["serve", "gpu"], signatures(-y), main_op=v1.tables_initializer())
        builder.add_meta_graph(["serve"], signatures(y))
        builder.save()
    assert_matches(run(tmp_path / "model", {"x": X}, tmp_path)["y"], wanted)
    assert_matches(run(tmp_path / "model", {"x": X}, tmp_path, "--tags", "gpu,serve")["y"], -wanted)
    assert "--tags serve,gpu or --tags serve" in refusal(tmp_path / "model", "--tags", "train")


def test_a_graph_as_text_with_unknown_fields_and_windows_habits(tmp_path):
    text = text_format.MessageToString(frozen_graph()) + "future { nested { list: [1, 2] } }  # A comment.\n"
    (tmp_path / "graph.txt").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert_computes(tmp_path / "graph.txt", tmp_path)


def test_an_old_graphs_empty_shape_is_unknown(tmp_path):
    graph = frozen_graph()
    graph.versions.producer = 21
    del graph.node[0].attr["shape"].shape.dim[:]
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    assert "--feed x=" in ingot("check", tmp_path / "graph.pb", status=1).stdout
    assert_computes(tmp_path / "graph.pb", tmp_path)


def flip_byte(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 0x10
    path.write_bytes(content)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


DATA, INDEX = "variables/variables.data-00000-of-00001", "variables/variables.index"


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("saved_model.pb", truncate, "truncated"),
        ("saved_model.pb", lambda path: path.write_bytes(b""), "is empty"),
        (INDEX, lambda path: path.unlink(), "is missing"),
        (INDEX, truncate, "damaged"),
        (INDEX, lambda path: flip_byte(path, 30), "damaged"),
        (DATA, lambda path: path.unlink(), "is missing"),
        (DATA, truncate, "is truncated"),
        (DATA, lambda path: flip_byte(path, 1000), "checksum"),
        (DATA, lambda path: flip_byte(path, path.read_bytes().index(b"texttext")), "checksum of the variable 'unused"),
    ],
)
def test_a_damaged_saved_model(copy, file, damage, message):
    damage(copy / file)
    said = refusal(copy)
    assert file in said
    assert message in said


def test_what_is_not_a_model(tmp_path):
    assert "does not exist" in refusal(tmp_path / "absent")
    assert "holds no saved_model.pb" in refusal(tmp_path)
    (tmp_path / "graph.pb").write_bytes(frozen_graph().SerializeToString()[:5000])
    assert "truncated" in refusal(tmp_path / "graph.pb")
    (tmp_path / "graph.pbtxt").write_text('node {\n name: "x"\n op: 3 }')
    assert "line 3" in refusal(tmp_path / "graph.pbtxt")


def test_random_damage_is_never_a_crash(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.nn.conv2d(v1.placeholder(tf.float32, [None, 4, 4, 1], "x"), tf.ones([2, 2, 1, 3]), 1, "SAME")
        x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID")[:, ::-1], [-1, 3, 4])
        tf.scan(lambda total, row: total + tf.gather(row, [1, 0, 2]), tf.concat(tf.split(x, 2, -1), 0))
    content = np.frombuffer(graph.as_graph_def().SerializeToString(), np.uint8)
    numbers = np.flatnonzero(content < 8)
    random = np.random.default_rng(1)
    statuses = set()
    for _ in range(100):
        damaged = content.copy()
        damaged[random.choice(numbers)] = random.choice([0, 1, 2, 5, 127])
        damaged.tofile(tmp_path / "graph.pb")
        done = ingot("check", tmp_path / "graph.pb", status=None)
        assert "internal" not in done.stderr
        statuses.add(done.returncode)
    assert statuses == {0, 1}
