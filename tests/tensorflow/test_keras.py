"""The built-in inference layers of Keras 2 and Keras 3, exported with random weights and an open batch."""

import zlib
from dataclasses import dataclass, field

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import Library, assert_matches

VECTOR, STEPS, IMAGE, VOLUME = (6,), (5, 4), (6, 5, 4), (4, 5, 3, 2)
SPATIAL = {"1D": STEPS, "2D": IMAGE, "3D": VOLUME}


@dataclass
class Case:
    """`make` builds a layer from the module of layers. Each shape is of one input, less the batch."""

    label: str
    make: object
    shapes: list
    integers: bool = False
    only: object = None
    call: dict = field(default_factory=dict)


def layer(name, shapes, *arguments, integers=False, only=None, call=None, **options):
    shapes = shapes if isinstance(shapes, list) else [shapes]
    label = f"{name}{arguments}{options}"
    return Case(label, lambda layers: getattr(layers, name)(*arguments, **options), shapes, integers, only, call or {})


def chain(label, shape, *makers, integers=False, only=None):
    """Layers in a row, so that masks pass between them."""

    def make(layers):
        def apply(x):
            for maker in makers:
                x = maker(layers)(x)
            return x

        return apply

    return Case(label, make, [shape], integers, only)


ACTIVATIONS = "elu exponential gelu hard_sigmoid linear mish relu selu sigmoid softmax softplus softsign swish tanh"
NEW_ACTIVATIONS = """celu glu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 soft_shrink
    sparse_plus sparsemax squareplus tanh_shrink"""
MERGES = "Add Average Concatenate Maximum Minimum Multiply Subtract"
DROPOUTS = "AlphaDropout Dropout GaussianDropout GaussianNoise"

FAMILIES = {
    "core": [
        layer("Dense", VECTOR, 7, activation="relu"),
        layer("Dense", STEPS, 3, use_bias=False),
        layer("EinsumDense", STEPS, "abc,cde->abde", (5, 2, 3), bias_axes="de"),
        layer("Embedding", (5,), 9, 3, integers=True),
        layer("Identity", VECTOR),
        layer("Lambda", VECTOR, lambda x: x * x - 1),
        layer("Masking", STEPS),
        layer("ActivityRegularization", VECTOR, 0.1),
        *(layer("Activation", VECTOR, name) for name in ACTIVATIONS.split()),
        *(layer("Activation", VECTOR, name, only=keras) for name in NEW_ACTIVATIONS.split()),
        layer("ELU", VECTOR, 0.5),
        layer("LeakyReLU", VECTOR, 0.1),
        layer("PReLU", STEPS, shared_axes=[1]),
        layer("ReLU", VECTOR, 1.5, 0.1, 0.2),
        layer("Softmax", IMAGE, [1, 2]),
        layer("ThresholdedReLU", VECTOR, 0.5, only=tf_keras),
        *(layer(name, [STEPS, STEPS]) for name in MERGES.split()),
        layer("Dot", [STEPS, STEPS], 2, normalize=True),
        *(layer(name, VECTOR, 0.5) for name in DROPOUTS.split()),
        *(layer(f"SpatialDropout{rank}", shape, 0.5) for rank, shape in SPATIAL.items()),
    ],
    "shapes": [
        layer("Flatten", IMAGE),
        layer("Flatten", IMAGE, "channels_first"),
        layer("Reshape", IMAGE, (-1, 8)),
        layer("Permute", IMAGE, (3, 1, 2)),
        layer("RepeatVector", VECTOR, 3),
        *(layer(f"Cropping{rank}", shape, 1) for rank, shape in SPATIAL.items()),
        *(layer(f"ZeroPadding{rank}", shape, 2) for rank, shape in SPATIAL.items()),
        *(layer(f"UpSampling{rank}", shape, 2) for rank, shape in SPATIAL.items()),
        *(layer("UpSampling2D", IMAGE, (2, 3), interpolation=how) for how in ["bilinear", "bicubic", "lanczos3"]),
    ],
    "convolutions": [
        *(layer(f"Conv{rank}", shape, 5, 2, strides=2, padding="same") for rank, shape in SPATIAL.items()),
        *(layer(f"Conv{rank}Transpose", shape, 3, 3, strides=2) for rank, shape in SPATIAL.items()),
        layer("Conv1D", STEPS, 3, 2, dilation_rate=2, padding="causal"),
        layer("Conv2D", IMAGE, 3, 2, dilation_rate=2),
        layer("Conv2D", IMAGE, 6, 3, groups=2),
        layer("Conv2DTranspose", IMAGE, 3, 3, strides=2, padding="same"),
        layer("DepthwiseConv1D", STEPS, 3, depth_multiplier=2),
        layer("DepthwiseConv2D", IMAGE, 3, strides=2, padding="same"),
        layer("SeparableConv1D", STEPS, 3, 2),
        layer("SeparableConv2D", IMAGE, 3, 2, dilation_rate=2),
        layer("LocallyConnected1D", STEPS, 3, 2, only=tf_keras),
        layer("LocallyConnected2D", IMAGE, 3, 4, only=tf_keras),
        *(
            layer(f"{kind}Pooling{rank}", shape, 2, padding="same")
            for kind in ["Average", "Max"]
            for rank, shape in SPATIAL.items()
        ),
        *(layer(f"Global{kind}Pooling{rank}", shape) for kind in ["Average", "Max"] for rank, shape in SPATIAL.items()),
    ],
    "normalization_and_attention": [
        layer("BatchNormalization", IMAGE),
        layer("BatchNormalization", STEPS, axis=1, center=False),
        layer("GroupNormalization", IMAGE, 2),
        layer("LayerNormalization", STEPS),
        layer("LayerNormalization", IMAGE, axis=[1, 3], epsilon=1e-6),
        layer("RMSNormalization", VECTOR, only=keras),
        layer("UnitNormalization", STEPS),
        Case(
            "SpectralNormalization", lambda layers: layers.SpectralNormalization(layers.Dense(3)), [VECTOR], only=keras
        ),
        layer("Attention", [STEPS, STEPS], use_scale=True, call={"use_causal_mask": True}),
        layer("Attention", [STEPS, (3, 4)], score_mode="concat"),
        layer("AdditiveAttention", [STEPS, (3, 4)]),
        Case("MultiHeadAttention", lambda layers: lambda x: layers.MultiHeadAttention(2, 3)(*x), [STEPS, (3, 4)]),
        chain(
            "masked and causal MultiHeadAttention",
            (5,),
            lambda layers: layers.Embedding(9, 4, mask_zero=True),
            lambda layers: lambda x: layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True),
            integers=True,
        ),
        chain(
            "GroupQueryAttention", STEPS, lambda layers: lambda x: layers.GroupQueryAttention(3, 4, 2)(x, x), only=keras
        ),
    ],
    "preprocessing": [
        layer("Normalization", VECTOR, mean=0.5, variance=2.0),
        layer("Rescaling", IMAGE, 0.5, 1),
        layer("Discretization", VECTOR, [-1.0, 0.0, 0.7]),
        layer("CategoryEncoding", (1,), 9, "one_hot", integers=True),
        layer("CategoryEncoding", (5,), 9, "multi_hot", integers=True),
        layer("CategoryEncoding", (5,), 9, "count", integers=True),
        layer("IntegerLookup", (5,), vocabulary=[7, 2, 30, 4], integers=True),
        layer("IntegerLookup", (5,), vocabulary=[7, 2, 30, 4], num_oov_indices=3, mask_token=0, integers=True),
        layer("IntegerLookup", (5,), vocabulary=[7, 2, 30, 4], output_mode="multi_hot", integers=True),
        layer("CenterCrop", IMAGE, 4, 3),
        layer("Resizing", IMAGE, 4, 9),
        layer("Resizing", IMAGE, 8, 3, "nearest", crop_to_aspect_ratio=True),
        layer("RandomCrop", IMAGE, 4, 3),
        layer("RandomFlip", IMAGE),
        layer("RandomTranslation", IMAGE, 0.2, 0.2),
        *(layer(f"Random{name}", IMAGE, 0.2) for name in ["Brightness", "Contrast", "Rotation", "Zoom"]),
        layer("Solarization", IMAGE, only=keras),
        layer("AutoContrast", IMAGE, only=keras),
        layer("MelSpectrogram", (96,), 32, 16, num_mel_bins=6, only=keras),
        layer("STFTSpectrogram", (96, 1), "log", 32, 16, window=None, only=keras),
    ],
    "recurrent": [
        layer("SimpleRNN", STEPS, 3, return_sequences=True),
        layer("GRU", STEPS, 3, go_backwards=True),
        layer("GRU", STEPS, 3, reset_after=False, unroll=True),
        layer("LSTM", STEPS, 3, return_sequences=True, return_state=True),
        layer("ConvLSTM1D", (3, 5, 2), 2, 2),
        layer("ConvLSTM2D", (3, 4, 4, 2), 2, 3, padding="same", return_sequences=True),
        layer("ConvLSTM3D", (2, 3, 3, 3, 1), 2, 2),
        Case("stacked cells", lambda layers: layers.RNN([layers.LSTMCell(3), layers.GRUCell(2)]), [STEPS]),
        Case("TimeDistributed", lambda layers: layers.TimeDistributed(layers.Conv1D(2, 2)), [IMAGE]),
    ],
    "masked_recurrent": [
        chain("masked GRU", STEPS, lambda layers: layers.Masking(), lambda layers: layers.GRU(3)),
        chain("masked SimpleRNN", STEPS, lambda layers: layers.Masking(), lambda layers: layers.SimpleRNN(3)),
        chain(
            "masked Bidirectional LSTM",
            (5,),
            lambda layers: layers.Embedding(9, 4, mask_zero=True),
            lambda layers: layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
            lambda layers: layers.GlobalAveragePooling1D(),
            integers=True,
        ),
    ],
}


def randomize(model, random):
    for weight in model.weights:
        if hasattr(weight, "assign") and tf.as_dtype(weight.dtype).is_floating:
            low = 0.5 if "variance" in weight.name else -1
            weight.assign(random.uniform(low, 1, tuple(weight.shape)).astype(np.float32))


def export(library, model, folder):
    def serve(*inputs):
        return {f"out{i}": y for i, y in enumerate(tf.nest.flatten(model(list(inputs), training=False)))}

    inputs = [tf.TensorSpec(x.shape, x.dtype, f"in{i}") for i, x in enumerate(model.inputs)]
    if library is keras:
        archive = keras.export.ExportArchive()
        archive.track(model)
        archive.add_endpoint("serve", serve, inputs)
        archive.write_out(str(folder), verbose=False)
    else:
        model.save(folder, signatures=tf.function(serve, input_signature=inputs), save_traces=False)
    return serve


def make_batch(model, random, rows):
    """Sequences have steps of zeros, which masks hide."""
    batch = {}
    for i, x in enumerate(model.inputs):
        shape = (rows, *(7 if size is None else size for size in x.shape[1:]))
        values = random.integers(0, 9, shape) if tf.as_dtype(x.dtype).is_integer else random.normal(size=shape)
        if shape[1:] in (STEPS, (5,), (7, 4)):
            values[random.random(shape[:2]) < 0.3] = 0
        batch[f"in{i}"] = values.astype(tf.as_dtype(x.dtype).as_numpy_dtype)
    return batch


def check_model(library, inputs, outputs, labels, folder):
    random = np.random.default_rng(zlib.crc32(labels[0].encode()))
    model = library.Model(inputs, outputs)
    randomize(model, random)
    serve = export(library, model, folder / "model")
    compiled = Library(folder / "model", folder / "out", "--cpu", "native")
    batch = make_batch(model, random, 7)
    wanted = serve(*map(tf.constant, batch.values()))
    for rows in [1, 7]:
        found = compiled({name: values[:rows] for name, values in batch.items()})
        for i, label in enumerate(labels):
            assert_matches(found[f"out{i}"], wanted[f"out{i}"][:rows], what=label)


@pytest.mark.parametrize("library", [tf_keras, keras], ids=["keras2", "keras3"])
@pytest.mark.parametrize("family", FAMILIES)
def test_layers(family, library, tmp_path):
    inputs, outputs, labels = [], [], []
    for case in FAMILIES[family]:
        if case.only not in (None, library):
            continue
        own = [library.Input(shape, dtype="int64" if case.integers else "float32") for shape in case.shapes]
        results = tf.nest.flatten(case.make(library.layers)(own if len(own) > 1 else own[0], **case.call))
        inputs += own
        outputs += results
        labels += [case.label] * len(results)
    check_model(library, inputs, outputs, labels, tmp_path)


@pytest.mark.parametrize("library", [tf_keras, keras], ids=["keras2", "keras3"])
def test_open_number_of_steps(library, tmp_path):
    layers = library.layers
    steps, other = library.Input((None, 4)), library.Input(VECTOR)
    x = layers.Conv1D(3, 3, strides=2, padding="same")(layers.UpSampling1D(3)(steps))
    x = layers.Dense(4)(layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))
    outputs = [x, layers.LSTM(3)(layers.Masking()(steps)), layers.GlobalAveragePooling1D()(x), layers.Dense(2)(other)]
    check_model(library, [steps, other], outputs, ["attention", "LSTM", "pooling", "Dense"], tmp_path)


@pytest.mark.parametrize("policy", ["mixed_float16", "bfloat16"])
def test_half_precision_weights(policy, tmp_path):
    model = keras.Sequential(
        [
            keras.Input(VECTOR),
            keras.layers.Dense(9, activation="tanh", dtype=policy),
            keras.layers.Dense(4, dtype=policy),
            keras.layers.Activation("linear", dtype="float32"),
        ]
    )
    model.export(str(tmp_path / "model"), verbose=False)
    compiled = Library(tmp_path / "model", tmp_path / "out", "--cpu", "native")
    x = np.random.default_rng(0).normal(size=(5, 6)).astype(np.float32)
    (found,) = compiled({compiled.manifest["inputs"][0]["name"]: x}).values()
    assert_matches(found, model(x), tolerance=2e-3 if policy == "mixed_float16" else 2e-2)
