"""Random ops. Seeded ones give ONNX Runtime's numbers, call after call; the others have the right distribution."""

import numpy as np
import pytest
from harness import Library, assert_matches
from onnx import TensorProto, helper
from onnx_models import check_compiled_once, floats, graph, node, port, save

F = np.float32
X = port("x", ["n", 3])
FEEDS = [{"x": floats(rows, 3)} for rows in (1, 5, 5, 30_000, 2)]
STEP = [port("i", [], np.int64), port("go", [], bool)]


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT, TensorProto.DOUBLE])
def test_seeded_numbers(dtype, tmp_path):
    nodes = [
        node("RandomUniform", "", "a", shape=[3, 100], seed=5.7, low=2.0, high=3.0, dtype=dtype),
        node("RandomNormal", "", "b", shape=[7], seed=0.0, mean=20.0, scale=3.0, dtype=dtype),
        node("RandomUniformLike", "x", "c", seed=-3.0, dtype=dtype),
        node("RandomNormalLike", "x", "d", seed=3e9, dtype=dtype),
        node("RandomNormalLike", "x", "twin", seed=3e9, dtype=dtype),
    ]
    library = check_compiled_once(save(tmp_path, graph(nodes, [X], "a,b,c,d,twin")), FEEDS)
    found = library(FEEDS[1])
    assert_matches(found["twin"], found["d"], 0)


def test_seeded_classes(tmp_path):
    nodes = [node("Add", "x,bias", "logits"), node("Multinomial", "logits", seed=4.0, sample_size=2)]
    check_compiled_once(save(tmp_path, graph(nodes, [X], bias=F([50, -np.inf, 50.5]))), FEEDS)


def test_seeded_dropout_with_its_mode_as_an_input(tmp_path):
    ports = [X, port("ratio", []), port("training", [], bool)]
    main = graph([node("Dropout", "x,ratio,training", "y,mask", seed=12345)], ports, "y,mask")
    modes = [(0.5, True), (0.5, False), (0, True), (0.2, True), (0.9, True)]
    feeds = [x | {"ratio": np.array(r, F), "training": np.array(t)} for x, (r, t) in zip(FEEDS, modes, strict=True)]
    check_compiled_once(save(tmp_path, main), feeds)


def test_dropout_for_inference_has_no_state(tmp_path):
    body = graph([node("Dropout", "v,ratio,no", "w")], [*STEP, port("v")], "go,w", ratio=F(0.5), no=False)
    model = save(tmp_path, graph([node("Loop", "n,,x", body=body)], [X], n=2))
    assert Library(model, tmp_path / "net", "--cpu", "native").state.size == 0


def test_a_generator_advances_only_where_control_flow_leads(tmp_path):
    def noisy(source, result, seed):
        return [node("RandomUniformLike", source, f"{result}_", seed=seed), node("Add", f"{source},{result}_", result)]

    branches = {
        "then_branch": graph(noisy("v", "a", 1.0), [], "a"),
        "else_branch": graph(noisy("v", "b", 2.0), [], "b"),
    }
    choice = [node("Less", "i,n", "c"), node("If", "c", "w", **branches), node("Identity", "go", "on")]
    loop = node("Loop", "three,,x", "looped", body=graph(choice, [*STEP, port("v")], "on,w"))
    collecting = graph([*noisy("u", "next", 3.0), node("Neg", "next", "item")], [*STEP, port("u")], "go,next,item")
    stepping = graph([*noisy("e", "f", 4.0), node("Add", "s,f", "t")], [port("s"), port("e")], "t,f")
    nodes = [
        loop,
        node("Loop", "three,,x", "last,items", body=collecting),
        node("Scan", "start,x", "total,scanned", body=stepping, num_scan_inputs=1),
        *noisy("looped", "y", 1.0),
    ]
    main = graph(nodes, [X, port("n", [], np.int64)], "y,last,items,total,scanned", three=3, start=floats(3))
    check_compiled_once(save(tmp_path, main), [{"x": floats(4, 3), "n": np.array(n)} for n in (0, 1, 3, 2)])


def test_each_call_of_a_function_has_a_generator(tmp_path):
    draw = [node("RandomUniformLike", "a", "b", seed=7.0)]
    function = helper.make_function("local", "Noise", ["a"], ["b"], draw, [helper.make_opsetid("", 21)])
    nodes = [node("Noise", "x", domain="local"), node("Noise", "y", "z", domain="local")]
    check_compiled_once(save(tmp_path, graph(nodes, [X], "y,z"), functions=[function]), FEEDS[:3])


@pytest.mark.parametrize("seeding", [{}, {"seed": 1.0}], ids=["unseeded", "seeded"])
def test_distributions_and_streams(seeding, tmp_path):
    count = 40_000
    nodes = [
        node("RandomUniform", "", "uniform", shape=[count], low=-1.0, high=3.0, **seeding),
        node("RandomUniform", "", "second", shape=[count], low=-1.0, high=3.0, **seeding),
        node("RandomNormalLike", "p", "normal", mean=2.0, scale=0.5, dtype=TensorProto.FLOAT16, **seeding),
        node("Bernoulli", "p", "heads", dtype=TensorProto.BOOL, **seeding),
        node("Multinomial", "logits", "classes", sample_size=count, dtype=TensorProto.INT64, **seeding),
        node("Dropout", "p,ratio,yes", "dropped", **{key: int(seed) for key, seed in seeding.items()}),
    ]
    constants = {"logits": np.log(F([[0.1, 0.6, 0.3]])), "ratio": F(0.25), "yes": True}
    main = graph(nodes, [port("p", [count // 4, 4])], ",".join(each.output[0] for each in nodes), **constants)
    library = Library(save(tmp_path, main, 22), tmp_path / "net", "--cpu", "native")
    inputs = {"p": np.tile(F([0, 0.2, 0.9, 1]), (count // 4, 1))}

    def first_call(seed):
        library.reset(seed)
        return library(inputs)

    draws = [first_call(0), library(inputs), first_call(1), first_call(1 << 63)]
    for found in draws:
        np.testing.assert_allclose(np.histogram(found["uniform"], 4, (-1, 3))[0] / count, 0.25, atol=0.01)
        normal = found["normal"].astype(F)
        np.testing.assert_allclose([normal.mean(), normal.std(), np.mean(normal > 2.5)], [2, 0.5, 0.1587], atol=0.01)
        np.testing.assert_allclose(found["heads"].mean(0), [0, 0.2, 0.9, 1], atol=0.016)
        np.testing.assert_allclose(np.bincount(found["classes"][0]) / count, [0.1, 0.6, 0.3], atol=0.01)
        np.testing.assert_allclose(found["dropped"].mean(0), [0, 0.2, 0.9, 1], atol=0.025)
        assert np.array_equal(found["uniform"], found["second"]) == bool(seeding)
    correlations = np.corrcoef([found["uniform"] for found in draws])
    np.testing.assert_allclose(correlations, np.eye(len(draws)), atol=0.025)
    assert_matches(first_call(1)["uniform"], draws[2]["uniform"], 0)
