"""Modules, exported programs and TorchScript, by way of torch.onnx."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ingot._arrays import as_array
from ingot._live.export import Arrays, Export, Request, Shape, named_results
from ingot._native import Error

Call = tuple[tuple[Any, ...], dict[str, Any]]


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def with_tensors(tree: Any, tensors: list[Any]) -> Any:
    remaining = iter(tensors)
    return pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), tree)


def example_call(request: Request, what: str) -> Call:
    call: Call = pytree.tree_map_only(np.ndarray, torch.from_numpy, request.arguments(what))
    return call


@contextlib.contextmanager
def in_inference(module: Any) -> Iterator[None]:
    modes = {each: each.training for each in module.modules() if hasattr(each, "training")}
    try:
        for each in modes:
            each.training = False
        yield
    finally:
        for each, mode in modes.items():
            each.training = mode


def original_of(module: Any, call: Call, names: list[str]) -> Callable[[Arrays], Arrays]:
    def run(arrays: Arrays) -> Arrays:
        pairs = zip(names, tensors_in(call))
        args, kwargs = with_tensors(call, [torch.as_tensor(arrays[name]).to(like) for name, like in pairs])
        with in_inference(module), torch.no_grad():
            return {name: as_array(tensor.cpu()) for name, tensor in named_results(module(*args, **kwargs)).items()}

    return run


def examples_of(call: Call, names: list[str]) -> Arrays:
    return {name: as_array(tensor.cpu()) for name, tensor in zip(names, tensors_in(call))}


def placeholders_of(program: Any) -> dict[str, Any]:
    given = program.graph_signature.user_inputs
    values = {node.name: node.meta.get("val") for node in program.graph.nodes if node.name in given}
    return {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}


def export_program(program: Any, module: Any, call: Call, request: Request, meant: list[Shape] | None = None) -> Export:
    """A program has forgotten the names of its axes, so they are those that were `meant`, or come from their places."""
    axes: dict[str, str] = {}
    shapes: dict[str, Shape] = {}
    for index, (name, tensor) in enumerate(placeholders_of(program).items()):
        for position, size in enumerate(tensor.shape):
            if not str(size).isdigit():
                by_place = f"{name}_{position}" if axes or position else "batch"
                axes.setdefault(str(size), str(meant[index][position]) if meant else by_place)
        shapes[name] = [axes.get(str(size)) or int(size) for size in tensor.shape]

    # The file does not hold the ranges, outside which the program may be wrong. A least size of 2 is only the tracer's.
    bounds: dict[str, int | tuple[int | None, int | None]] = {}
    for symbol, sizes in program.range_constraints.items():
        least, most = (int(end) if end.is_Integer else None for end in (sizes.lower, sizes.upper))
        if str(symbol) in axes and (most or (least or 0) > 2):
            bounds[axes[str(symbol)]] = (least if (least or 0) > 2 else None, most)

    names = list(shapes)
    original, examples = original_of(module, call, names), examples_of(call, names)
    path = request.folder / "model.onnx"
    torch.onnx.export(program, (), path, dynamo=True, verbose=False, output_names=list(original(examples)))
    return Export(
        path, original, dict(zip(names, meant)) if meant else shapes, examples, {"feed": shapes, "dim": bounds}
    )


def export_module(module: Any, request: Request) -> Export:
    args, kwargs = example_call(request, "a torch.nn.Module")
    # The program's inputs come in the order of the parameters.
    bound = inspect.signature(module.forward).bind(*args, **kwargs)
    call = bound.args, bound.kwargs
    leaves = named_results({name: value for name, value in bound.arguments.items() if tensors_in(value)})
    sizes = {name: leaf.shape for name, leaf in leaves.items() if isinstance(leaf, torch.Tensor)}
    meant = list(request.open_shapes(sizes).values())

    traced, open_axes = [], torch.export.ShapesCollection()
    for tensor, shape in zip(tensors_in(call), meant):
        positions = [position for position, size in enumerate(shape) if isinstance(size, str)]
        # The tracer would take a size of 1 as fixed.
        repeats = [2 if position in positions and size == 1 else 1 for position, size in enumerate(tensor.shape)]
        traced.append(tensor.detach().repeat(repeats))
        open_axes[traced[-1]] = dict.fromkeys(positions, torch.export.Dim.AUTO)
    call = with_tensors(call, traced)
    with in_inference(module):
        program = torch.export.export(module, *call, dynamic_shapes=open_axes)
    return export_program(program, module, call, request, meant)


def export_script(module: Any, request: Request) -> Export:
    args, kwargs = example_call(request, "a TorchScript module")
    parameters = [argument.name.partition(".")[0] for argument in module.forward.schema.arguments[1:]]
    given = dict(zip(parameters, args)) | kwargs
    given = {name: given[name] for name in parameters if name in given}
    call: Call = tuple(given.values()), {}
    shapes = request.open_shapes({name: tensor.shape for name, tensor in named_results(given).items()})
    names = list(shapes)
    original, examples = original_of(module, call, names), examples_of(call, names)
    axes = {name: {i: size for i, size in enumerate(shape) if isinstance(size, str)} for name, shape in shapes.items()}
    path = request.folder / "model.onnx"
    with in_inference(module):
        outputs = list(original(examples))
        torch.onnx.export(
            module, call[0], path, dynamo=False, input_names=names, output_names=outputs, dynamic_axes=axes
        )
    return Export(path, original, shapes, examples)


def export(model: Any, request: Request) -> Export:
    if isinstance(model, torch.export.ExportedProgram):
        has_example = request.example_inputs is None and model.example_inputs is not None
        call = model.example_inputs if has_example else example_call(request, "this program")
        return export_program(model, model.module(), call, request)
    if isinstance(model, torch.jit.ScriptModule):
        return export_script(model, request)
    if isinstance(model, torch.nn.Module):
        return export_module(model, request)
    raise Error(f"a {type(model).__name__} is not a torch.nn.Module or an ExportedProgram")
