"""A static SavedModel as TFLite, with built-in ops only."""

from pathlib import Path

import tensorflow as tf


def convert(saved_model: Path, folder: Path) -> None:
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(saved_model)).convert())
