"""A case's model in each format that a peer reads, with static shapes."""

from dataclasses import replace
from pathlib import Path

from cache import Cache
from cases import Model, Port, Unfit

TENSORFLOW_FORMATS = ("saved_model", "graph_def")


def saved_model(model: Model, cache: Cache) -> Path:
    if model.format not in TENSORFLOW_FORMATS:
        raise Unfit("reads only TensorFlow models")
    return cache.convert("static_saved_model", ["tensorflow"], model) / "model"


def tflite(model: Model, cache: Cache) -> Path:
    if model.format == "onnx":
        raise Unfit("its converter does not read ONNX")
    if model.format in TENSORFLOW_FORMATS:
        converted = cache.convert("tensorflow_to_tflite", ["tensorflow"], saved_model(model, cache)) / "model.tflite"
        inputs, outputs = numbered("i", model.inputs), numbered("o", model.outputs)
        model = Model(converted, "tflite", "serving_default", inputs, outputs)
    return cache.convert("static_tflite", ["tensorflow"], model) / "model.tflite"


def onnx(model: Model, cache: Cache) -> Path:
    if model.format == "onnx":
        return cache.convert("static_onnx", ["onnx"], model) / "model.onnx"
    return to_onnx(as_published(model, cache), cache)


def onnx_through_tflite(model: Model, cache: Cache) -> Path:
    return to_onnx(tflite(model, cache), cache)


def as_published(model: Model, cache: Cache) -> Path:
    return {"onnx": onnx, "tflite": tflite}.get(model.format, saved_model)(model, cache)


def to_onnx(path: Path, cache: Cache) -> Path:
    return cache.convert("to_onnx", ["tensorflow", "tf2onnx", "onnx"], path) / "model.onnx"


def numbered(prefix: str, ports: tuple[Port, ...]) -> tuple[Port, ...]:
    return tuple(replace(port, name=f"{prefix}{i}") for i, port in enumerate(ports))
