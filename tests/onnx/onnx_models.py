"""Builds small ONNX models, and compares Ingot with ONNX Runtime on them."""

import current_onnx
import numpy as np
import onnx
import onnxruntime
from harness import Library, assert_matches, ingot, run
from onnx import helper, numpy_helper


def floats(*shape):
    return np.random.default_rng([*shape, 1]).normal(size=shape).astype(np.float32)


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng([*shape, 2]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def node(op, inputs, outputs="y", **attributes):
    """Names are separated by commas, and an empty one is an omitted optional."""
    return helper.make_node(op, inputs.split(",") if inputs else [], outputs.split(","), **attributes)


def port(name, shape=None, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def graph(nodes, inputs, outputs="y", name="main", **constants):
    initializers = [numpy_helper.from_array(np.asarray(value), key) for key, value in constants.items()]
    results = [helper.make_empty_tensor_value_info(output) for output in outputs.split(",")]
    return helper.make_graph(nodes, name, inputs, results, initializers)


def model_of(main, opset=21, functions=()):
    domains = {item.domain for item in [*functions, *main.node]} - {""}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    return helper.make_model(main, opset_imports=opsets, ir_version=10, functions=functions)


def save(folder, main, opset=21, functions=(), **options):
    onnx.save(model_of(main, opset, functions), folder / "model.onnx", **options)
    return folder / "model.onnx"


def refusal(model, *flags):
    done = ingot("check", model, *flags, status=1)
    return done.stdout + done.stderr


def runtime_session(model):
    """Maps inputs to outputs, both by name."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def runtime_outputs(model, inputs):
    return runtime_session(model)(inputs)


def assert_same_outputs(found, wanted):
    assert found.keys() == wanted.keys()
    for name in wanted:
        assert_matches(found[name], wanted[name], 1e-5, name)


def check_run(model, inputs):
    wanted = runtime_outputs(model, inputs)
    assert_same_outputs(run(model, inputs, model.parent), wanted)
    return wanted


def check_op(folder, op, inputs, outputs="y", opset=21, **attributes):
    """Feeds every operand of one node. An input of None is omitted."""
    fed = {f"x{i}": np.asarray(array) for i, array in enumerate(inputs) if array is not None}
    names = ",".join("" if array is None else f"x{i}" for i, array in enumerate(inputs))
    ports = [port(name, array.shape, array.dtype) for name, array in fed.items()]
    main = graph([node(op, names, outputs, **attributes)], ports, outputs.strip(","))
    return check_run(save(folder, main, opset), fed)


def check_compiled_once(model, feeds):
    """One object must serve all the feeds, whatever their sizes."""
    library = Library(model, model.parent / "net", "--cpu", "native")
    session = runtime_session(model)
    for inputs in feeds:
        assert_same_outputs(library(inputs), session(inputs))
    return library


def check_compiled_with_reference(model, feeds):
    """Likewise, where ONNX Runtime lacks the op or departs from the specification."""
    library = Library(model, model.parent / "net", "--cpu", "native")
    references = current_onnx.call(current_onnx.reference_outputs, model.parent, model, feeds)
    for inputs, wanted in zip(feeds, references, strict=True):
        assert_same_outputs(library(inputs), wanted)
