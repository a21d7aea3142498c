"""Modules, exported programs and TorchScript, by way of torch.onnx."""

from __future__ import annotations

import contextlib
import importlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch.utils import _pytree as pytree

from ingot._arrays import as_array
from ingot._live.export import Arrays, Export, Request, Shape, named_results
from ingot._live.onnx_ports import apart_from, name_ports
from ingot._native import Error

Call = tuple[tuple[Any, ...], dict[str, Any]]


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def with_tensors(tree: Any, tensors: list[Any]) -> Any:
    remaining = iter(tensors)
    return pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), tree)


def example_call(request: Request, what: str, module: Any) -> Call:
    """NumPy's floats are float64 unless told otherwise, so they take the type of the weights."""
    weights = module.parameters() if isinstance(module, torch.nn.Module) else []
    floats = next((weight.dtype for weight in weights if weight.is_floating_point()), None)
    call: Call = pytree.tree_map_only(
        np.ndarray,
        lambda array: torch.tensor(array, dtype=floats if array.dtype == np.float64 else None),
        request.arguments(what),
    )
    return call


def named_tensors(arguments: dict[str, Any]) -> dict[str, Any]:
    leaves = named_results({name: value for name, value in arguments.items() if tensors_in(value)})
    return {name: leaf for name, leaf in leaves.items() if isinstance(leaf, torch.Tensor)}


@contextlib.contextmanager
def in_inference(module: Any) -> Iterator[None]:
    parts = module.modules() if isinstance(module, torch.nn.Module) else []
    modes = {each: each.training for each in parts if hasattr(each, "training")}
    try:
        for each in modes:
            each.training = False
        yield
    finally:
        for each, mode in modes.items():
            each.training = mode


@contextlib.contextmanager
def keeping_buffers(module: Any) -> Iterator[None]:
    values = [(each, each.clone()) for each in (module.buffers() if isinstance(module, torch.nn.Module) else [])]
    try:
        yield
    finally:
        for buffer, value in values:
            buffer.data.copy_(value)


@contextlib.contextmanager
def open_lengths() -> Iterator[None]:
    """As torch.onnx does when it traces. Otherwise a recurrent layer is unrolled, which freezes its length."""
    with contextlib.ExitStack() as stack:
        # Older releases have no such loops.
        with contextlib.suppress(ImportError):
            patches = importlib.import_module("torch.export._patches")
            stack.enter_context(patches.register_lstm_while_loop_decomposition())
            stack.enter_context(patches.register_gru_while_loop_decomposition())
        yield


def original_of(module: Any, call: Call, names: list[str]) -> Callable[[Arrays], Arrays]:
    def as_tensor(array: Any, like: Any) -> Any:
        return torch.tensor(array.astype(np.float32) if like.dtype == torch.bfloat16 else array).to(like)

    def run(arrays: Arrays) -> Arrays:
        args, kwargs = with_tensors(
            call, [as_tensor(arrays[name], like) for name, like in zip(names, tensors_in(call))]
        )
        with in_inference(module), torch.no_grad():
            results = named_results(module(*args, **kwargs))
        return dict(
            zip(apart_from(names, results), (as_array(torch.as_tensor(each).cpu()) for each in results.values()))
        )

    return run


def with_names(path: Path, module: Any, call: Call, inputs: dict[str, str], shapes: dict[str, Shape]) -> Export:
    """Gives the ports of an exported file the user's names. `inputs` has those by the file's."""
    names = list(inputs.values())
    original, examples = original_of(module, call, names), examples_of(call, names)
    with keeping_buffers(module):
        outputs = list(original(examples))
    file = onnx.load(path, load_external_data=False)
    name_ports(file.graph, inputs, outputs)
    path.write_bytes(file.SerializeToString())
    return Export(path, original, shapes, examples, keeping_state=lambda: keeping_buffers(module))


def examples_of(call: Call, names: list[str]) -> Arrays:
    return {name: as_array(tensor.cpu()) for name, tensor in zip(names, tensors_in(call))}


def placeholders_of(program: Any) -> dict[str, Any]:
    given = program.graph_signature.user_inputs
    values = {node.name: node.meta.get("val") for node in program.graph.nodes if node.name in given}
    return {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}


def input_names(program: Any, call: Call) -> list[str]:
    """Its placeholders are in lower case, but it knows the parameters of `forward` too."""
    parameters = program.module_call_graph[0].signature.forward_arg_names or []
    names = list(named_tensors(dict(zip(parameters, [*call[0], *call[1].values()]))))
    return names if len(names) == len(placeholders_of(program)) else list(placeholders_of(program))


def export_program(program: Any, module: Any, call: Call, request: Request, meant: dict[str, Shape]) -> Export:
    """A program has forgotten the names of its axes, so they are those that were `meant`, or come from their places."""
    placeholders = placeholders_of(program)
    names = list(meant) or input_names(program, call)
    axes: dict[str, str] = {}
    shapes: dict[str, Shape] = {}
    for name, tensor in zip(names, placeholders.values()):
        for position, size in enumerate(tensor.shape):
            if not str(size).isdigit():
                by_place = f"{name}_{position}" if axes or position else "batch"
                axes.setdefault(str(size), str(meant[name][position]) if meant else by_place)
        shapes[name] = [axes.get(str(size)) or int(size) for size in tensor.shape]

    # The file does not hold the ranges, outside which the program may be wrong. A least size of 2 is only the tracer's.
    bounds: dict[str, int | tuple[int | None, int | None]] = {}
    for symbol, sizes in program.range_constraints.items():
        least, most = (int(end) if end.is_Integer else None for end in (sizes.lower, sizes.upper))
        if str(symbol) in axes and (most or (least or 0) > 2):
            bounds[axes[str(symbol)]] = (least if (least or 0) > 2 else None, most)

    path = request.folder / "model.onnx"
    with open_lengths():
        written = torch.onnx.export(program, (), path, dynamo=True, verbose=False)
    ports = [port.name for port in written.model.graph.inputs]
    exported = with_names(path, module, call, dict(zip(ports, names)), meant or shapes)
    exported.options = {"feed": shapes, "dim": bounds}
    return exported


def export_traced(module: Any, call: Call, shapes: dict[str, Shape], request: Request) -> Export:
    traced, open_axes = [], torch.export.ShapesCollection()
    for tensor, shape in zip(tensors_in(call), shapes.values()):
        positions = [position for position, size in enumerate(shape) if isinstance(size, str)]
        # The tracer would take a size of 1 as fixed.
        repeats = [2 if position in positions and size == 1 else 1 for position, size in enumerate(tensor.shape)]
        traced.append(tensor.detach().repeat(repeats))
        open_axes[traced[-1]] = dict.fromkeys(positions, torch.export.Dim.AUTO)
    call = with_tensors(call, traced)
    with in_inference(module), open_lengths():
        program = torch.export.export(module, *call, dynamic_shapes=open_axes)
    return export_program(program, module, call, request, shapes)


def export_module(module: Any, request: Request) -> Export:
    args, kwargs = example_call(request, "a torch.nn.Module", module)
    # The program's inputs come in the order of the parameters.
    bound = inspect.signature(module.forward).bind(*args, **kwargs)
    shapes = request.open_shapes({name: tensor.shape for name, tensor in named_tensors(bound.arguments).items()})
    return export_traced(module, (bound.args, bound.kwargs), shapes, request)


def export_script(script: Any, request: Request) -> Export:
    args, kwargs = example_call(request, "TorchScript", script)
    is_module = isinstance(script, torch.nn.Module)
    arguments = script.forward.schema.arguments[1:] if is_module else script.schema.arguments
    parameters = [argument.name.partition(".")[0] for argument in arguments]
    given = dict(zip(parameters, args)) | kwargs
    given = {name: given[name] for name in parameters if name in given}
    call: Call = tuple(given.values()), {}
    shapes = request.open_shapes({name: tensor.shape for name, tensor in named_results(given).items()})
    axes = {name: {i: size for i, size in enumerate(shape) if isinstance(size, str)} for name, shape in shapes.items()}
    path = request.folder / "model.onnx"
    with in_inference(script), keeping_buffers(script):
        torch.onnx.export(script, call[0], path, dynamo=False, input_names=list(shapes), dynamic_axes=axes)
    return with_names(path, script, call, dict(zip(shapes, shapes)), shapes)


def export(model: Any, request: Request) -> Export:
    if isinstance(model, torch.export.ExportedProgram):
        module = model.module()
        has_example = request.example_inputs is None and model.example_inputs is not None
        call = model.example_inputs if has_example else example_call(request, "this program", module)
        return export_program(model, module, call, request, {})
    if isinstance(model, (torch.jit.ScriptModule, torch.jit.ScriptFunction)):
        return export_script(model, request)
    # These wrappers, and that of torch.compile, hide the names of the parameters.
    if isinstance(model, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)):
        return export(model.module, request)
    if isinstance(model, torch.nn.Module):
        return export_module(getattr(model, "_orig_mod", model), request)
    raise Error(f"a {type(model).__name__} is not a torch.nn.Module, TorchScript or an ExportedProgram")
