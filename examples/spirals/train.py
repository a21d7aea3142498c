"""Trains the demo's classifier, which tells on which of three spiral arms a point lies.

Run it from this folder with TensorFlow installed. It writes the SavedModel `model/`.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

ARMS = 3
TWIST = 4.0  # Radians from the centre to the rim; main.cpp draws its points with the same.


def main() -> None:
    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    arm = random.integers(ARMS, size=6000)
    radius = random.uniform(0.05, 1, arm.shape)
    angle = arm * 2 * np.pi / ARMS + TWIST * radius + random.normal(0, 0.2, arm.shape)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1).astype(np.float32)

    network = keras.Sequential(
        [
            keras.Input((2,)),
            keras.layers.Dense(32),
            keras.layers.BatchNormalization(),
            keras.layers.Activation("tanh"),
            keras.layers.Dense(32, activation="relu"),
            keras.layers.Dense(ARMS, activation="softmax"),
        ]
    )
    network.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(points, arm, batch_size=128, epochs=30, validation_split=0.2, verbose=2)

    def classify(point: Any) -> dict[str, Any]:
        return {"probability": network(point, training=False)}

    archive = keras.export.ExportArchive()
    archive.track(network)
    archive.add_endpoint("serving_default", classify, [tf.TensorSpec([None, 2], tf.float32, name="point")])
    archive.write_out("model", verbose=False)


if __name__ == "__main__":
    main()
