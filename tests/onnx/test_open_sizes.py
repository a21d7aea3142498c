"""Models as exporters write them, compiled once with open axes and compared with ONNX Runtime at many sizes."""

import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from harness import MODELS, Library, assert_matches, ingot, load_arrays, save_arrays
from onnx import helper, numpy_helper
from onnx_models import assert_same_outputs, check_run, floats, graph, port, refusal, runtime_session, save
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

END = 2**63 - 1
FLOAT, DOUBLE, INT64, BOOL = (getattr(onnx.TensorProto, name) for name in ("FLOAT", "DOUBLE", "INT64", "BOOL"))
REJECTIONS = (runtime.Fail, runtime.InvalidArgument, runtime.RuntimeException)
NAMES = (f"t{number}" for number in itertools.count())
Shapes = dict[str, list[int | str]]


class Nodes:
    """Each op is a method. An operand is a name or a constant, and Python's floats are float32."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def __getattr__(self, op: str) -> Callable[..., Any]:
        def add(*operands: object, outputs: int = 1, **attributes: Any) -> str | list[str]:
            names = [next(NAMES) for _ in range(outputs)]
            self.nodes.append(helper.make_node(op, [self.named(each) for each in operands], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def named(self, operand: object) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        is_plain_float = array.dtype == float and not isinstance(operand, np.generic)
        return self.Constant(value=numpy_helper.from_array(array.astype(np.float32) if is_plain_float else array))

    def size(self, x: str, axis: int) -> str:
        return self.Gather(self.Shape(x), axis)

    def real_size(self, x: str, axis: int, to: int = FLOAT) -> str:
        return self.Cast(self.size(x, axis), to=to)

    def vector(self, *scalars: object) -> str:
        return self.Concat(*(self.Unsqueeze(scalar, [0]) for scalar in scalars), axis=0)

    def cut(self, x: object, axis: int, start: object, end: object) -> str:
        return self.Slice(x, self.vector(start), self.vector(end), [axis])

    def filled(self, value: float, *sizes: object) -> str:
        return self.ConstantOfShape(self.vector(*sizes), value=numpy_helper.from_array(np.float32([value])))

    def choose(self, condition: str, *sides: Callable[["Nodes"], str]) -> str:
        first, second = (graph_of(side, []) for side in sides)
        return self.If(condition, then_branch=first, else_branch=second)


def graph_of(build: Callable[..., Any], inputs: list[onnx.ValueInfoProto]) -> onnx.GraphProto:
    g = Nodes()
    results = build(g, *(each.name for each in inputs))
    names = [g.Identity(result) for result in (results if isinstance(results, list) else [results])]
    return graph(g.nodes, inputs, ",".join(names), next(NAMES))


def model_of(folder: Path, build: Callable[..., Any], shapes: Shapes) -> Path:
    return save(folder, graph_of(build, [port(name, shape) for name, shape in shapes.items()]))


def arrays_of(shapes: Shapes, sizes: int | Sequence[int]) -> dict[str, np.ndarray]:
    """`sizes` are those of the axes in order of appearance."""
    axes = dict.fromkeys(axis for shape in shapes.values() for axis in shape if isinstance(axis, str))
    by_name = dict(zip(axes, np.atleast_1d(sizes).tolist(), strict=True))
    return {
        name: floats(*(by_name.get(axis, axis) for axis in shape)) + np.float32(place)
        for place, (name, shape) in enumerate(shapes.items())
    }


def check_sizes(model: Path, shapes: Shapes, taken: Iterable, refused: Iterable = (), *flags: str) -> Library:
    """ONNX Runtime rejects the sizes in `refused` too."""
    library = Library(model, model.parent / "net", "--cpu=native", *flags)
    session = runtime_session(model)
    for sizes in taken:
        assert_same_outputs(library(arrays_of(shapes, sizes)), session(arrays_of(shapes, sizes)))
    for sizes in refused:
        with pytest.raises(REJECTIONS):
            session(arrays_of(shapes, sizes))
        library(arrays_of(shapes, sizes), status=2)
    return library


def check(folder: Path, build: Callable[..., Any], shapes: Shapes, taken: Iterable, refused: Iterable = ()) -> Library:
    return check_sizes(model_of(folder, build, shapes), shapes, taken, refused)


def bounds_in(library: Library) -> dict[str, tuple[int, int]]:
    manifest = library.manifest
    return dict(zip(manifest["dims"], zip(manifest["min_dims"], manifest["max_dims"], strict=True), strict=True))


SEQUENCE: Shapes = {"x": ["N", "T", 8]}
IMAGE: Shapes = {"x": ["N", 3, "H", "W"]}
VECTOR: Shapes = {"x": ["n"]}
SHARED = {
    "float_size_arithmetic": (IMAGE, [(1, 1, 1), (2, 4, 8), (1, 9, 7), (3, 30, 33)], []),
    "loop_list_append": (SEQUENCE, [(1, 1), (3, 2), (70, 9)], [(2, 0)]),
    "neighbour_difference": (SEQUENCE, [(1, 0), (1, 1), (3, 2), (70, 19)], []),
    "position_table": (SEQUENCE, [(1, 0), (1, 1), (70, 17), (2, 50)], [(1, 51)]),
    "unet_skip_concat": (IMAGE, [(1, 2, 2), (3, 6, 34)], [(1, 5, 4), (1, 4, 5)]),
}


@pytest.mark.usefixtures("shared_models")
@pytest.mark.parametrize("name", SHARED)
def test_shared_case(name: str, tmp_path: Path) -> None:
    folder = MODELS.parent / "cases" / "open_sizes" / name
    (tmp_path / "model.onnx").symlink_to(folder / "model.onnx")
    library = check_sizes(tmp_path / "model.onnx", *SHARED[name])
    assert "not independent" not in library.messages
    (wanted,) = load_arrays(folder / "expected.npz").values()
    assert_matches(library(load_arrays(folder / "inputs.npz"))["y"], wanted)


def test_the_lower_triangle_of_particle_pairs(shared_models: Path, tmp_path: Path) -> None:
    folder = shared_models / "cms_robust_part"
    library = Library(folder / "model.onnx", tmp_path, "--cpu=native")
    session = runtime_session(folder / "model.onnx")
    stored = load_arrays(folder / "inputs.npz")
    for batch, *counts in [(2, 25, 25, 5), (1, 1, 1, 1), (3, 7, 12, 2)]:
        inputs = {name: x[:batch, : counts[(int(name[-1]) - 1) % 3]] for name, x in stored.items()}
        assert_matches(library(inputs)["softmax"], session(inputs)["softmax"], what=counts)


def with_positions(g: Nodes, x: str) -> str:
    return g.Add(x, g.cut(floats(50, 8), 0, 0, g.size(x, 1)))


def test_a_table_bounds_its_axis(tmp_path: Path) -> None:
    library = check(tmp_path, with_positions, SEQUENCE, [(2, 50)], [(2, 51)])
    assert bounds_in(library) == {"N": (0, 2**31 - 1), "T": (0, 50)}
    assert "at most 50" in (library.folder / "net.h").read_text()
    flags = ["--inputs", save_arrays(tmp_path / "in.npz", arrays_of(SEQUENCE, (1, 51))), "-o", tmp_path / "out.npz"]
    said = ingot("run", tmp_path / "model.onnx", *flags, status=1).stderr
    assert "'T' at most 50" in said
    assert "(Add)" in said


@pytest.mark.parametrize(
    ("given", "bounds"), [("3..9", (3, 9)), ("..9", (0, 9)), ("30..", (30, 50)), ("..", (0, 50)), ("40..99", (40, 50))]
)
def test_given_bounds(given: str, bounds: tuple[int, int], tmp_path: Path) -> None:
    model = model_of(tmp_path, with_positions, SEQUENCE)
    flags = [f"--dim=T={given}", "--dim=N=2..70"]
    library = check_sizes(model, SEQUENCE, [(2, bounds[0]), (65, 1 + bounds[0]), (70, bounds[1])], [], *flags)
    assert bounds_in(library) == {"N": (2, 70), "T": bounds}
    for outside in [(1, bounds[1]), (71, bounds[1]), (2, bounds[1] + 1), *[(2, bounds[0] - 1)] * (bounds[0] > 0)]:
        library(arrays_of(SEQUENCE, outside), status=2)
    timed = json.loads(ingot("bench", model, "--json", *flags).stdout)["dims"]
    assert timed == {"N": 2, "T": np.clip(24, *bounds)}


def test_bounds_that_cannot_hold(tmp_path: Path) -> None:
    model = model_of(tmp_path, with_positions, SEQUENCE)
    assert "cannot broadcast" in refusal(model, "--dim=T=51..")
    for bad in ["9..3", "-1..3", "1...3", "a..", f"..{2**31}"]:
        assert f"--dim T={bad}: " in ingot("check", model, f"--dim=T={bad}", status=2).stderr
    flags = ["--inputs", save_arrays(tmp_path / "in.npz", arrays_of(SEQUENCE, (1, 10))), "-o", tmp_path / "out.npz"]
    assert "bounds it to 0..9" in ingot("run", model, "--dim=T=..9", *flags, status=1).stderr


def test_an_axis_that_can_have_one_size_is_fixed(tmp_path: Path) -> None:
    dense = lambda g, x: g.MatMul(g.Reshape(x, g.vector(g.size(x, 0), 40)), floats(40, 3))  # noqa: E731
    library = check(tmp_path, dense, SEQUENCE, [(0, 5), (3, 5)])
    assert (library.manifest["inputs"][0]["shape"], library.messages) == (["N", 5, 8], "")


def test_a_causal_mask_over_past_keys(tmp_path: Path) -> None:
    def attend(g: Nodes, x: str, past: str) -> str:
        keys = g.Concat(past, x, axis=1)
        new, every = g.size(x, 1), g.size(keys, 1)
        x = g.Add(x, g.Gather(floats(32, 8), g.Range(g.size(past, 1), every, 1)))
        mask = g.cut(g.cut(np.tri(32, dtype=bool), 0, g.Sub(every, new), every), 1, 0, every)
        scores = g.Where(mask, g.MatMul(x, g.Transpose(keys, perm=[0, 2, 1])), -1e4)
        return g.MatMul(g.Softmax(scores), keys)

    shapes: Shapes = SEQUENCE | {"past": ["N", "P", 8]}
    check(tmp_path, attend, shapes, [(1, 1, 0), (2, 5, 0), (3, 1, 31), (1, 12, 20)], [(1, 13, 20), (1, 1, 32)])
    ingot("verify", tmp_path / "model.onnx")


def doubled(g: Nodes, x: str) -> str:
    return g.Resize(x, "", [1.0, 1.0, 2.0, 2.0])


def joined_if_equal(g: Nodes, skip: str, x: str) -> str:
    return g.Conv(g.Concat(skip, doubled(g, x), axis=1), floats(3, 6, 1, 1) / 3)


def added_after_padding(g: Nodes, skip: str, x: str) -> str:
    x = doubled(g, x)
    rows, columns = (g.Sub(g.size(skip, axis), g.size(x, axis)) for axis in (2, 3))
    top, left = g.Div(rows, 2), g.Div(columns, 2)
    return g.Add(skip, g.Pad(x, g.vector(0, 0, top, left, 0, 0, g.Sub(rows, top), g.Sub(columns, left))))


def added_after_cropping(g: Nodes, skip: str, x: str) -> str:
    x = doubled(g, x)
    for axis in (2, 3):
        start = g.Cast(g.Round(g.Div(g.Cast(g.Sub(g.size(skip, axis), g.size(x, axis)), to=FLOAT), 2.0)), to=INT64)
        skip = g.cut(skip, axis, start, g.Add(start, g.size(x, axis)))
    return g.Add(skip, x)


def added_after_scaling(g: Nodes, skip: str, x: str) -> str:
    scales = g.Div(g.Cast(g.Shape(skip), to=FLOAT), g.Cast(g.Shape(x), to=FLOAT))
    return g.Add(skip, g.Resize(x, "", scales, mode="linear"))


@pytest.mark.parametrize(
    ("join", "refused"),
    [
        (joined_if_equal, [(1, 12, 8), (1, 8, 9)]),
        (lambda g, skip, x: g.Add(skip, doubled(g, x)), [(1, 20, 8), (1, 16, 17)]),
        (added_after_padding, []),
        (added_after_cropping, []),
        (added_after_scaling, []),
    ],
)
def test_skip_connections(join: Callable[..., str], refused: list, tmp_path: Path) -> None:
    def network(g: Nodes, x: str, levels: int = 3) -> str:
        if levels == 0:
            return x
        return join(g, x, network(g, g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), levels - 1))

    taken = [(1, 8, 8), (2, 16, 40), *([] if refused else [(1, 13, 23), (2, 31, 9)])]
    assert "not independent" not in check(tmp_path, network, IMAGE, taken, refused).messages


def test_verify_finds_sizes_that_the_model_takes(tmp_path: Path) -> None:
    def patches(g: Nodes, x: str) -> str:
        x = g.Conv(x, floats(2, 3, 8, 8), strides=[8, 8])
        return g.Add(g.Pad(g.Reshape(x, [0, 2, -1]), [0, 0, 1, 0, 0, 0]), floats(2, 26))

    check(tmp_path, patches, IMAGE, [(1, 40, 40), (2, 47, 41), (1, 8, 200)], [(1, 40, 48)])
    ingot("verify", tmp_path / "model.onnx")


def test_windows_of_an_image(tmp_path: Path) -> None:
    def windows(g: Nodes, x: str) -> str:
        grid = g.Reshape(x, g.vector(g.size(x, 0), 3, g.Div(g.size(x, 2), 3), 3, g.Div(g.size(x, 3), 3), 3))
        return g.Softmax(g.Reshape(g.Transpose(grid, perm=[0, 2, 4, 1, 3, 5]), [-1, 27]))

    assert not check(tmp_path, windows, IMAGE, [(1, 3, 3), (70, 6, 9)], [(1, 7, 9)]).messages


@pytest.mark.parametrize(
    ("build", "taken", "refused"),
    [
        (lambda g, x: g.Sub(x, g.cut(x, 0, 0, 1)), [0, 1, 2, 9], []),
        (lambda g, x: g.Sub(g.cut(x, 0, -1, END), x), [0, 1, 2, 9], []),
        (lambda g, x: g.Mul(x, floats(5)), [1, 5], [0, 2, 6]),
        (lambda g, x: g.Mul(g.Slice(x, [0], [END], [0], [2]), g.Slice(x, [1], [END], [0], [2])), [0, 2, 8], [5]),
        (lambda g, x: g.Add(g.cut(x, 0, 2, END), g.Sub(g.cut(x, 0, 1, -1), g.cut(x, 0, 0, -2))), range(6), []),
    ],
)
def test_parts_of_one_axis(build: Callable[..., str], taken: list, refused: list, tmp_path: Path) -> None:
    check(tmp_path, build, VECTOR, taken, refused)


def test_run_takes_a_size_of_one_that_only_rounding_gives(tmp_path: Path) -> None:
    def lateral(g: Nodes, x: str) -> str:
        return g.Add(x, doubled(g, g.Conv(x, floats(3, 3, 1, 1), strides=[2, 2])))

    check(tmp_path, lateral, IMAGE, [(1, 2, 4)], [(1, 3, 4)])(arrays_of(IMAGE, (1, 1, 4)), status=2)
    check_run(tmp_path / "model.onnx", arrays_of(IMAGE, (1, 1, 4)))


@pytest.mark.parametrize("axes", [("m", "n", "k"), (None, None, None)])
def test_a_sum_of_axes_meets_a_third(axes: tuple, tmp_path: Path) -> None:
    ports = [port(name, [axis, 2]) for name, axis in zip("abc", axes, strict=True)]
    model = save(tmp_path, graph_of(lambda g, a, b, c: g.Add(g.Concat(a, b, axis=0), c), ports))
    shapes: Shapes = {"a": ["m", 2], "b": ["n", 2], "c": ["k", 2]}
    check_sizes(model, shapes, [(2, 3, 5), (2, 3, 1), (0, 1, 4), (0, 0, 0)], [(2, 3, 4)])
    ingot("verify", model)


def test_a_condition_stays_on_its_path(tmp_path: Path) -> None:
    def build(g: Nodes, x: str) -> str:
        is_positive = g.Greater(g.ReduceMin(x, keepdims=0), 0.0)
        return g.choose(is_positive, lambda h: with_positions(h, x), lambda h: h.Neg(x))

    library = check(tmp_path, build, SEQUENCE, [(2, 7), (2, 60)])
    assert_matches(next(iter(library({"x": np.ones((1, 3, 8), np.float32)}).values()))[0], floats(50, 8)[:3] + 1)
    library({"x": np.ones((1, 51, 8), np.float32)}, status=1)
    assert "cannot broadcast" in library.failure[0]


FORMULAS: dict[str, Callable[[Nodes, str], str]] = {
    "ceil": lambda g, n: g.Mul(g.Ceil(g.Div(n, 7.0)), 7.0),
    "tenths": lambda g, n: g.Mul(n, 0.7),
    "hundredths": lambda g, n: g.Ceil(g.Mul(n, 0.07)),
    "reciprocal": lambda g, n: g.Mul(g.Mul(n, g.Reciprocal(41.0)), 41.0),
    "rate": lambda g, n: g.Ceil(g.Div(g.Mul(n, 160001.0), 44100.0)),
    "root": lambda g, n: g.Sqrt(n),
    "power": lambda g, n: g.Ceil(g.Pow(n, 0.5)),
    "round": lambda g, n: g.Round(g.Mul(n, 0.5)),
    "pooled": lambda g, n: g.Floor(g.Add(g.Div(g.Sub(n, 2.0), 3.0), 1.0)),
    "fitted": lambda g, n: g.Mul(n, g.Min(g.Div(100.0, n), 1.3)),
    "double": lambda g, n: g.Mul(g.Cast(n, to=DOUBLE), np.float64(0.29)),
    "negative": lambda g, n: g.Add(g.Cast(g.Div(g.Sub(10.0, n), 4.0), to=INT64), 500),
    "choice": lambda g, n: g.Where(g.Greater(n, 20.5), g.Mul(n, 0.5), n),
    "remainder": lambda g, n: g.Mod(g.Sub(5, g.Cast(n, to=INT64)), 8),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_size_through_floats(name: str, tmp_path: Path) -> None:
    build = lambda g, x: g.Range(0, g.Cast(FORMULAS[name](g, g.real_size(x, 0)), to=INT64), 1)  # noqa: E731
    check(tmp_path, build, VECTOR, range(1, 420))


def test_floats_that_would_round_bound_the_axis(tmp_path: Path) -> None:
    library = check(tmp_path, lambda g, x: g.filled(1, g.Cast(g.real_size(x, 0), to=INT64)), VECTOR, [0, 5])
    assert bounds_in(library) == {"n": (0, 2**24 - 1)}


def test_tokens_become_a_square(tmp_path: Path) -> None:
    def build(g: Nodes, x: str) -> str:
        side = g.Cast(g.Sqrt(g.real_size(x, 1)), to=INT64)
        square = g.Transpose(g.Reshape(x, g.vector(g.size(x, 0), side, side, 8)), perm=[0, 3, 1, 2])
        return g.Conv(square, floats(4, 8, 3, 3), pads=[1] * 4)

    assert not check(tmp_path, build, SEQUENCE, [(1, 1), (70, 9), (2, 196)], [(1, 8)]).messages


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.Resize(x, "", [0.7]),
        lambda g, x: g.Resize(x, "", g.vector(g.Div(37.0, g.real_size(x, 0)))),
        lambda g, x: g.Range(0.5, g.Div(g.real_size(x, 0), 2.0), 0.75),
        lambda g, x: g.Range(0, g.size(x, 0), g.Div(g.size(x, 0), 2)),
    ],
)
def test_scales_and_steps_from_sizes(build: Callable[..., str], tmp_path: Path) -> None:
    check(tmp_path, build, VECTOR, range(2, 60))


def squeezed_if_one(g: Nodes, x: str, axis: int) -> str:
    return g.choose(g.Equal(g.size(x, axis), 1), lambda h: h.Squeeze(x, [axis]), lambda h: h.Identity(x))


def test_a_squeeze_whose_two_ranks_meet_again(tmp_path: Path) -> None:
    def build(g: Nodes, x: str) -> str:
        return g.Reshape(g.Softmax(squeezed_if_one(g, x, 1), axis=1), g.Shape(x))

    library = check(tmp_path, build, SEQUENCE, [(1, 1), (3, 1), (1, 2), (3, 5)])
    assert library.manifest["outputs"][0]["shape"] == ["N", "T", 8]


@pytest.mark.parametrize("squeeze", [lambda g, x: squeezed_if_one(g, x, 0), lambda g, x: g.Squeeze(x)])
def test_a_squeeze_that_decides_the_rank_of_an_output(squeeze: Callable[..., str], tmp_path: Path) -> None:
    shapes: Shapes = {"x": ["N", 8]}
    library = check(tmp_path, lambda g, x: g.Softmax(squeeze(g, x), axis=0), shapes, [2, 5])
    (wanted,) = check_run(tmp_path / "model.onnx", arrays_of(shapes, 1)).values()
    assert_matches(next(iter(library(arrays_of(shapes, 1)).values())), wanted[None])


@pytest.mark.parametrize("op", ["Gemm", "MatMul"])
def test_a_squeeze_that_the_next_layer_needs(op: str, tmp_path: Path) -> None:
    def build(g: Nodes, x: str) -> str:
        x = g.AveragePool(x, kernel_shape=[4, 4], strides=[4, 4])
        return getattr(g, op)(squeezed_if_one(g, squeezed_if_one(g, x, -1), -1), floats(3, 5))

    library = check(tmp_path, build, IMAGE, [(1, 4, 4), (3, 7, 5)], [(1, 8, 8)])
    assert (bounds_in(library)["W"], library.messages) == ((4, 7), "")


def test_sizes_choose_between_branches_of_different_sizes(tmp_path: Path) -> None:
    def build(g: Nodes, x: str) -> str:
        x = g.choose(g.Greater(g.size(x, 0), 9), lambda h: h.cut(x, 0, 0, 9), lambda h: h.Identity(x))
        is_odd = g.Cast(g.Mod(g.size(x, 0), 2), to=BOOL)
        return g.Reshape(g.choose(is_odd, lambda h: h.Pad(x, [0, 1]), lambda h: h.Identity(x)), [-1, 2])

    check(tmp_path, build, VECTOR, range(1, 13))


def loop(g: Nodes, count: object, first: object, step: Callable[..., list], *initial: object) -> Any:
    """The last carried value is a sequence."""
    tensors = [port(next(NAMES)) for _ in initial[:-1]]
    inputs = [port(next(NAMES), [], np.int64), port(next(NAMES), [], bool), *tensors]
    body = graph_of(step, [*inputs, helper.make_tensor_sequence_value_info(next(NAMES), FLOAT, None)])
    return g.Loop(count, first, *initial, body=body, outputs=len(initial))


def appends_twice(g: Nodes, x: str) -> str:
    def step(h: Nodes, i: str, going: str, items: str) -> list:
        row = h.Gather(x, i, axis=1)
        return [going, h.SequenceInsert(h.SequenceInsert(items, row), h.Neg(row))]

    items = loop(g, g.size(x, 1), True, step, g.SequenceConstruct(g.cut(g.Gather(x, 0, axis=1), 1, 0, 3)))
    return g.ConcatFromSequence(g.SequenceInsert(items, g.SequenceAt(items, -2)), axis=1)


def reads_the_last_item(g: Nodes, x: str) -> str:
    rows = g.SplitToSequence(x, axis=1, keepdims=0)

    def step(h: Nodes, i: str, going: str, items: str) -> list:
        return [going, h.SequenceInsert(items, h.Tanh(h.Add(h.SequenceAt(items, -1), h.SequenceAt(rows, i))))]

    items = loop(g, g.SequenceLength(rows), True, step, g.SequenceConstruct(g.SequenceAt(rows, 0)))
    return g.ConcatFromSequence(g.SequenceErase(items, 0), axis=-1, new_axis=1)


def counts_in_its_condition(g: Nodes, x: str) -> str:
    def step(h: Nodes, i: str, _: str, items: str) -> list:
        return [h.Less(h.Add(i, 1), h.size(x, 1)), h.SequenceInsert(items, h.Gather(x, i, axis=1))]

    return g.ConcatFromSequence(loop(g, END, g.Less(0, g.size(x, 1)), step, g.SequenceEmpty()), axis=0)


def appends_in_an_inner_loop(g: Nodes, x: str) -> str:
    def outer(h: Nodes, i: str, going: str, items: str) -> list:
        def inner(k: Nodes, j: str, still: str, more: str) -> list:
            return [still, k.SequenceInsert(more, k.Sub(k.Gather(x, i, axis=1), k.Gather(x, j, axis=1)))]

        return [going, loop(h, h.size(x, 1), True, inner, items)]

    return g.ConcatFromSequence(loop(g, g.size(x, 1), True, outer, g.SequenceEmpty()), axis=1, new_axis=1)


def splits_into_threes(g: Nodes, x: str) -> str:
    return g.ConcatFromSequence(g.SplitToSequence(x, 3, axis=1), axis=1)


@pytest.mark.parametrize(
    "build", [appends_twice, reads_the_last_item, counts_in_its_condition, appends_in_an_inner_loop, splits_into_threes]
)
def test_sequences_of_open_length(build: Callable[..., str], tmp_path: Path) -> None:
    check(tmp_path, build, SEQUENCE, [(1, 1), (2, 2), (3, 6), (2, 11)])


MASKS: dict[str, Callable[[Nodes, str, str, str, str], str]] = {
    "lower": lambda g, m, n, i, j: g.Trilu(g.filled(1, m, n), -1, upper=0),
    "upper": lambda g, m, n, i, j: g.Trilu(g.filled(-np.inf, m, n), 2),
    "shifted": lambda g, m, n, i, j: g.LessOrEqual(j, g.Add(i, g.Sub(n, m))),
    "band": lambda g, m, n, i, j: g.Less(g.Abs(g.Sub(i, j)), 3),
    "off_diagonal": lambda g, m, n, i, j: g.Sub(g.filled(1, m, m), g.EyeLike(g.filled(1, m, m))),
    "corner": lambda g, m, n, i, j: g.Or(g.Greater(g.Add(i, j), 5), g.Equal(i, 0)),
    "chequers": lambda g, m, n, i, j: g.And(g.Equal(g.Mod(g.Add(i, j), 2), 1), g.Less(i, g.Div(m, 2))),
    "floats": lambda g, m, n, i, j: g.Less(g.Cast(i, to=FLOAT), g.Sub(g.Cast(j, to=FLOAT), 0.5)),
    "prefix": lambda g, m, n, i, j: g.Less(np.arange(6), n),
    "padded": lambda g, m, n, i, j: g.Pad(g.Trilu(g.filled(1, m, 4)), [1, 0, 0, 2]),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_from_sizes(name: str, tmp_path: Path) -> None:
    def build(g: Nodes, x: str) -> str:
        m, n = g.size(x, 0), g.size(x, 1)
        return g.NonZero(MASKS[name](g, m, n, g.Unsqueeze(g.Range(0, m, 1), [1]), g.Range(0, n, 1)))

    check(tmp_path, build, {"x": ["m", "n"]}, itertools.product([1, 2, 3, 4, 7, 18], repeat=2))


def test_pairs_that_a_mask_from_sizes_keeps(tmp_path: Path) -> None:
    def build(g: Nodes, x: str) -> str:
        kept = g.Cast(g.Reshape(g.Trilu(g.filled(1, g.size(x, 1), g.size(x, 1)), 1), [-1]), to=BOOL)
        return g.Compress(g.Flatten(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), kept, axis=1)

    assert not check(tmp_path, build, SEQUENCE, [(1, 1), (1, 2), (70, 9)]).messages
