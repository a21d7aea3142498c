"""Whole recommenders and their odd inputs, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from cases_strings import FEATURES, RAGGED_FEATURES, records
from differential import Cases, v1
from harness import Library, assert_matches, ingot, run, save_arrays
from recommenders import RECOMMENDERS, export, serving, strings, table, tensors
from saving import results_of, save, traced


def signature_of(model):
    loaded = tf.saved_model.load(str(model))
    return lambda inputs: {name: y.numpy() for name, y in loaded.signatures["serving_default"](**inputs).items()}


@pytest.mark.parametrize("name", RECOMMENDERS)
def test_one_object_serves_every_batch(name, tmp_path):
    model, inputs_for = export(name, tmp_path)
    library, oracle = Library(model, tmp_path / "out", "--cpu", "native"), signature_of(model)
    for rows in (1, 2, 70):
        inputs = inputs_for(rows)
        assert_matches(library(inputs)["scores"], oracle(tensors(inputs))["scores"])
        library.survive_wild_bits(inputs)


def damaged(record, random):
    data = bytearray(record)
    place = random.integers(len(data))
    kind = random.integers(4)
    if kind == 0:
        del data[place:]
    elif kind == 1:
        del data[place]
    elif kind == 2:
        data.insert(place, random.integers(256))
    else:
        data[place] = random.choice([0, 1, 8, 10, 13, 18, 26, 127, 128, 255, random.integers(256)])
    return bytes(data)


def test_a_damaged_record_is_refused_or_read_as_tensorflow_reads_it(tmp_path):
    def parse(examples):
        parts = tf.nest.flatten(tf.io.parse_example(examples, FEATURES | RAGGED_FEATURES), expand_composites=True)
        return {f"y{i}": part for i, part in enumerate(parts)}

    signature = traced(parse, examples=tf.TensorSpec([None], tf.string, "examples"))
    library = Library(save(tmp_path, serving_default=signature), tmp_path / "out", "--cpu", "native")
    cases = Cases("damaged")
    sound, statuses = records(cases, 20).tolist(), []
    for attempt in range(1500):
        inputs = {"examples": strings([sound[0], damaged(sound[attempt % 20], cases.random)], 2)}
        found = library(inputs, None, guard_after=attempt % 2 == 0)
        statuses.append(library.status)
        try:
            wanted = results_of(signature, inputs)
        except (tf.errors.InvalidArgumentError, UnicodeDecodeError):  # Its message may quote the record.
            assert library.status == 1, inputs
            continue
        if library.status == 0:
            for name, array in wanted.items():
                np.testing.assert_array_equal(found[name], array, str(inputs))
        else:
            # TensorFlow's parser skips over some faults, but protobuf's own does not.
            assert "no tf.Example" in library.failure[0], inputs
    assert min(statuses.count(0), statuses.count(1)) > 100


@pytest.fixture
def unbounded(tmp_path):
    signature = serving(lambda lengths: tf.range(tf.reduce_max(lengths)), lengths=(tf.int32, [None]))
    return save(tmp_path, serving_default=signature)


def test_a_size_past_its_bound_gives_status_4_and_advice_that_works(unbounded, tmp_path):
    library = Library(unbounded, tmp_path / "default")
    assert_matches(library({"lengths": np.int32([3, 4096])})["scores"], np.arange(4096, dtype=np.int32))
    library({"lengths": np.int32([3, 4097])}, status=4)
    [bound] = library.manifest["bounds"]
    assert f"--dim {bound}=..N" in library.failure[0]
    larger = Library(unbounded, tmp_path / "larger", f"--dim={bound}=..5000")
    assert len(larger({"lengths": np.int32([5000])})["scores"]) == 5000
    larger({"lengths": np.int32([5001])}, status=4)


def test_the_greatest_of_int64_lengths_gives_status_4_too(tmp_path):
    signature = serving(lambda lengths: tf.range(tf.reduce_max(lengths)), lengths=(tf.int64, [None]))
    Library(save(tmp_path, serving_default=signature), tmp_path / "out")({"lengths": np.int64([4097])}, status=4)


def test_run_grows_a_default_bound_but_not_a_given_one(unbounded, tmp_path):
    inputs = {"lengths": np.int32([100_000])}
    assert_matches(run(unbounded, inputs, tmp_path)["scores"], np.arange(100_000, dtype=np.int32))
    [bound] = Library(unbounded, tmp_path / "out").manifest["bounds"]
    flags = ["--inputs", save_arrays(tmp_path / "in.npz", inputs), "-o", tmp_path / "no.npz", f"--dim={bound}=..9"]
    assert "passes its bound" in ingot("run", unbounded, *flags, status=1).stderr
    assert not (tmp_path / "no.npz").exists()


def test_bench_times_no_call_that_is_cut_short_without_saying_so(unbounded, tmp_path):
    long, negative = (save_arrays(tmp_path / f"{n}.npz", {"lengths": np.int32([n])}) for n in (5000, -1))
    assert "passes its bound" in ingot("bench", unbounded, "--inputs", long, status=1).stderr
    assert "cut short" in ingot("bench", unbounded, "--inputs", negative).stderr


def test_run_reads_both_kinds_of_numpys_strings(tmp_path):
    model = save(tmp_path, serving_default=serving(lambda x: x + "!", x=(tf.string, [None, 2])))
    given = np.array([["é", ""], ["日本", "a😀"]])
    for array in (given, given.astype(">U3"), np.asfortranarray(given), np.char.encode(given)):
        assert_matches(run(model, {"x": array}, tmp_path)["scores"], np.char.encode(np.char.add(given, "!")))


def test_a_gpu_refuses_strings_with_a_feed_that_works(tmp_path):
    weights = tf.Variable(tf.random.normal([9, 2]))
    lookup = serving(lambda x: tf.gather(weights, tf.strings.to_hash_bucket_fast(x, 9)), x=(tf.string, [None]))
    model = save(tmp_path, [weights], serving_default=lookup)
    done = ingot("check", model, "--device", "cuda", status=1)
    words = (done.stdout + done.stderr).replace("'", "").split()
    ingot("compile", model, "-o", tmp_path / "out", "--device", "cuda", "--feed", words[words.index("--feed") + 1])


def test_a_string_that_no_output_reads_is_no_input(tmp_path):
    def score(request, word, x):
        tf.debugging.assert_none_equal(request, "")
        return tf.strings.to_number(word) + x

    specs = {"request": (tf.string, []), "word": (tf.string, [None]), "x": (tf.float32, [None])}
    library = Library(save(tmp_path, serving_default=serving(score, **specs)), tmp_path / "out")
    assert_matches(library({"word": strings(["1.5"], 1), "x": np.float32([2])})["scores"], np.float32([3.5]))


def test_a_signature_of_tf1_with_sparse_tensors(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32, [None, None])
        y = tf.sparse.retain(x, x.values > 0)
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": y})
        given = v1.SparseTensorValue(np.int64([[0, 1], [2, 0], [2, 3]]), np.float32([1, -2, 3]), np.int64([3, 4]))
        wanted = session.run(y, {x: given})
    found = Library(tmp_path / "model", tmp_path / "out")(
        {f"x/{part}": array for part, array in given._asdict().items()}
    )
    for part, array in wanted._asdict().items():
        assert_matches(found[f"y/{part}"], array)


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (lambda x: tf.math.segment_sum(tf.ones_like(x), x), [0, 1, 1], [1, 0, 1]),
        (lambda x: tf.math.segment_sum(tf.ones_like(x), x), [0, 1, 1], [-1, 0, 1]),
        (lambda x: tf.dynamic_partition(x, x, 2)[0], [0, 1], [0, 2]),
        (lambda x: tf.math.top_k(x, x[0]).values, [2, 1], [3, 1]),
        (lambda x: tf.boolean_mask(x, x > 0) + tf.boolean_mask(x, x < 0), [1, 2, -1, -2], [1, 2, -1, -2, -3]),
        (lambda x: tf.reshape(tf.boolean_mask(x, x > 0), [-1, 2]), [1, 0, 2], [1, 2, 3]),
        (lambda x: tf.boolean_mask(x, x > 0)[0], [0, 2], [0, 0]),
        (lambda x: tf.RaggedTensor.from_row_splits([1, 2], x).to_tensor(), [0, 1, 2], [0, 2, 1]),
        (lambda x: tf.strings.to_number(tf.gather(["1", "1x"], x)), [0], [1]),
    ],
)
def test_what_tensorflow_refuses_gives_status_1(function, good, bad, tmp_path):
    signature = serving(function, x=(tf.int32, [None]))
    library = Library(save(tmp_path, serving_default=signature), tmp_path / "out", "--cpu", "native")
    with pytest.raises(tf.errors.InvalidArgumentError):
        results_of(signature, {"x": np.int32(bad)})
    library({"x": np.int32(bad)}, status=1)
    assert_matches(library({"x": np.int32(good)})["scores"], results_of(signature, {"x": np.int32(good)})["scores"])


@pytest.mark.parametrize(("strategy", "max_norm"), [("mod", None), ("div", None), ("mod", 1.0)])
def test_shards_of_unequal_length(strategy, max_norm, tmp_path):
    shards = [table(rows, 9) for rows in (4, 4, 3)]

    def lookup(ids):
        distinct, numbers = tf.unique(tf.reshape(ids, [-1]))
        rows = v1.nn.embedding_lookup(shards, distinct, strategy, max_norm=max_norm)
        return tf.gather(rows, tf.reshape(numbers, tf.shape(ids)))

    signature = serving(lookup, ids=(tf.int64, [None, 2]))
    library = Library(save(tmp_path, shards, serving_default=signature), tmp_path / "out", "--cpu", "native")
    for rows in (0, 1, 70):
        inputs = {"ids": np.arange(2 * rows).reshape(rows, 2) * 5 % 11}
        assert_matches(library(inputs)["scores"], results_of(signature, inputs)["scores"])
    for bad in (-1, 11):
        inputs["ids"][66, 1] = bad
        with pytest.raises(tf.errors.InvalidArgumentError):
            results_of(signature, inputs)
        library(inputs, status=1)
        # Only independent rows can be told apart.
        assert max_norm or library.failure[1] == 66


@pytest.mark.parametrize(
    "function",
    [
        lambda x, distinct, numbers: tf.gather(distinct + tf.range(tf.size(distinct)), numbers),
        lambda x, distinct, numbers: tf.gather(distinct[::-1], numbers),
        lambda x, distinct, numbers: tf.gather(tf.cumsum(distinct), numbers),
        lambda x, distinct, numbers: tf.gather(tf.gather(distinct, distinct % 2), numbers),
        lambda x, distinct, numbers: tf.gather(distinct * tf.size(distinct) - tf.reduce_sum(distinct), numbers),
        lambda x, distinct, numbers: tf.gather(distinct, numbers[::-1]),
    ],
)
def test_what_needs_the_distinct_elements_gets_them(function, tmp_path):
    signature = serving(lambda x: function(x, *tf.unique(x)), x=(tf.int32, [None]))
    inputs = {"x": np.int32([7, 7, 2, 9, 2, 4, 7])}
    library = Library(save(tmp_path, serving_default=signature), tmp_path / "out", "--cpu", "native")
    assert_matches(library(inputs)["scores"], results_of(signature, inputs)["scores"])


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_the_offset_of_a_tables_file_moves_int32_columns_alone(dtype, tmp_path):
    (tmp_path / "table.txt").write_text("5\t10\n6\t20\n")
    rows = tf.lookup.TextFileInitializer(str(tmp_path / "table.txt"), dtype, 0, dtype, 1, value_index_offset=1)
    numbers = tf.lookup.StaticHashTable(rows, -1)
    function = traced(lambda x: {"y": numbers.lookup(x)}, x=tf.TensorSpec([None], dtype, "x"))
    model = save(tmp_path, [numbers], serving_default=function)
    inputs = {"x": np.array([5, 6, 7], dtype.as_numpy_dtype)}
    assert_matches(run(model, inputs, tmp_path)["y"], results_of(function, inputs)["y"])
