"""Resizing where the last bit of a coordinate or a sum decides the result. ONNX Runtime is the oracle."""

import itertools

import numpy as np
import pytest
from harness import ingot
from onnx_models import check_compiled_once, check_op, check_run, floats, graph, integers, node, port, save

F = np.float32
PLACINGS = [
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn"),
    *("align_corners", "asymmetric", "tf_crop_and_resize"),
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def resize(inputs, output, placing, **attributes):
    return node("Resize", inputs, output, coordinate_transformation_mode=placing, **attributes)


@pytest.mark.parametrize("placing", PLACINGS)
def test_the_nearest_element_for_all_small_sizes(placing, tmp_path):
    nodes = [resize("x,roi,,size", name, placing, nearest_mode=name) for name in ROUNDINGS]
    ports = [port("x", ["n"]), port("like", ["m"])]
    main = graph([node("Shape", "like", "size"), *nodes], ports, ",".join(ROUNDINGS), roi=F([0.1, 0.8]))
    # ONNX Runtime does not crop an axis that keeps its size.
    sizes = [(n, m) for n, m in itertools.product(range(1, 41), repeat=2) if n != m or "crop" not in placing]
    feeds = [{"x": np.arange(n, dtype=F), "like": np.zeros(m, F)} for n, m in sizes]
    check_compiled_once(save(tmp_path, main), feeds)


@pytest.mark.parametrize("placing", PLACINGS)
def test_the_nearest_element_for_fixed_sizes_and_scales(placing, tmp_path):
    targets = {f"size{m}": np.int64([m]) for m in (1, 6, 12, 14, 24, 34, 56)}
    targets |= {
        f"scale{i}": F([scale]) for i, scale in enumerate([0.3, 0.7, 1.2] + [0.33, 2.22] * (placing != "align_corners"))
    }
    nodes = [
        resize(f"x,roi,{',' * ('size' in target)}{target}", f"{target}_{rounding}", placing, nearest_mode=rounding)
        for target, rounding in itertools.product(targets, ROUNDINGS)
    ]
    outputs = ",".join(each.output[0] for each in nodes)
    main = graph(nodes, [port("x", [20])], outputs, roi=F([-0.1, 0.8]), **targets)
    check_run(save(tmp_path, main), {"x": np.arange(1, 21, dtype=F)})


LAYOUTS = {
    "matrix": ([7, 9], [12, 5]),
    "channels_first": ([2, 3, 7, 9], [2, 3, 12, 20]),
    "width_alone": ([2, 3, 7, 9], [2, 3, 7, 20]),
    "channels_last": ([2, 7, 9, 3], [2, 12, 5, 3]),
    "height_alone": ([2, 7, 9, 3], [2, 17, 9, 3]),
    "signal": ([2, 3, 9], [2, 3, 20]),
    "volume": ([1, 2, 4, 7, 9], [1, 2, 6, 5, 13]),
}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_linear_resizing_of_integers(layout, dtype, tmp_path):
    """In a flat image, the weights' rounding decides between the value and the one below it."""
    shape, sizes = LAYOUTS[layout]
    placings = ["half_pixel", "align_corners", "asymmetric"]
    nodes = [resize("x,,,sizes", placing, placing, mode="linear") for placing in placings]
    model = save(tmp_path, graph(nodes, [port("x", shape, dtype)], ",".join(placings), sizes=sizes))
    noise = integers(np.int16 if dtype == np.int32 else dtype, *shape).astype(dtype)
    check_compiled_once(model, [{"x": noise}, *({"x": np.full(shape, flat, dtype)} for flat in (1, 77, 127))])


def test_linear_resizing_of_bytes_of_any_size(tmp_path):
    ports = [port("x", ["batch", 3, "height", "width"], np.uint8)]
    main = graph([node("Resize", "x,,,sizes", mode="linear", axes=[2, 3])], ports, sizes=[11, 14])
    sizes = [(1, 1), (11, 9), (5, 14), (30, 47)]
    check_compiled_once(save(tmp_path, main), [{"x": integers(np.uint8, 2, 3, *size) // 64 + 99} for size in sizes])


@pytest.mark.parametrize("x", [floats(7, 9), integers(np.uint8, 7, 9)], ids=["floats", "bytes"])
def test_a_crop_given_by_scales(x, tmp_path):
    attributes = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    check_op(tmp_path, "Resize", [x, F([-0.2, 0.1, 0.7, 1.1]), F([1.5, 0.7])], **attributes)


def test_corners_are_aligned_only_where_a_scale_gives_a_whole_size(tmp_path):
    halving = resize("x,,scales", "y", "align_corners", mode="linear")
    model = save(tmp_path, graph([halving], [port("x", [2, "n"])], scales=F([1, 0.5])))
    check_compiled_once(model, [{"x": floats(2, 8)}])({"x": floats(2, 7)}, status=2)
    assert "sizes in place of scales" in ingot("check", model, "--dim", "n=7", status=1).stdout
    check_op(tmp_path, "Resize", [floats(2, 7), None, None, [2, 3]], coordinate_transformation_mode="align_corners")
