"""The checks of test_live_objects.py that need PyTorch, which has a Python of its own. Arguments name the checks."""

import collections
import dataclasses
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import ingot

torch.manual_seed(0)


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted.detach().numpy(), rtol=1e-4, atol=1e-5)


def refusal(*arguments, **options):
    try:
        ingot.load(*arguments, **options)
    except ingot.Error as error:
        return str(error)
    raise AssertionError("it was not refused")


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Dropout(0.5))

    def forward(self, tracks, mask, scale: float = 1.0):
        pooled = (self.layers(tracks) * mask.unsqueeze(-1)).mean(1) * scale
        return {"pooled": pooled, "best": pooled.argmax(1)}


def a_module():
    module = Tagger()
    feed = {"tracks": ["batch", "n", 4], "mask": ["batch", "n"]}
    model = ingot.load(module, {"mask": torch.ones(1, 5), "scale": 2.0, "tracks": torch.zeros(1, 5, 4)}, feed=feed)
    assert module.training and module.layers[2].training
    inputs = "tracks: float32[batch, n, 4], mask: float32[batch, n]"
    assert repr(model) == f"<ingot.Model ({inputs}) -> {{pooled: float32[batch, 8], best: int64[batch]}}>", model
    tracks, mask = torch.randn(9, 2, 4, requires_grad=True), torch.rand(9, 2).round()
    assert_close(model(tracks=tracks, mask=mask)["pooled"], module.eval()(tracks, mask, 2.0)["pooled"])


def a_module_with_one_input():
    module = torch.nn.Sequential(torch.nn.Conv1d(2, 3, 3), torch.nn.BatchNorm1d(3), torch.nn.Flatten())
    with tempfile.TemporaryDirectory() as folder:
        manifest = ingot.compile(module, folder, np.zeros((1, 2, 6), np.float32), shared=True)
        assert manifest["inputs"] == [{"name": "input", "dtype": "float32", "shape": ["batch", 2, 6]}]
        x = torch.randn(5, 2, 6)
        assert_close(ingot.load(Path(folder, "libnet.so"))(x)["output"], module.eval()(x))
    assert "example_inputs" in refusal(module)


def a_script():
    module = Tagger()
    results = collections.namedtuple("Results", ["first", "second"])

    class Pair(torch.nn.Module):
        def forward(self, x, shift):
            return results(module.layers[0](x) + 1, x + shift)

    x, shift = torch.randn(7, 4), torch.randn(4)
    for script in (torch.jit.trace(module.layers[0], x[:2]), torch.jit.script(module.layers.eval())):
        assert_close(ingot.load(script, x[:2])(x)["output"], script(x))
    found = ingot.load(Pair(), (x[:2], shift))(x=x, shift=shift)
    assert_close(found["second"], x + shift)


def names_are_the_users():
    @dataclasses.dataclass
    class Results:
        PV: torch.Tensor
        same: torch.Tensor
        linear: torch.Tensor
        rows: int

    class Names(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 4)

        def forward(self, PV, parts, unused):
            return Results(2 * PV, parts[1], self.layer(parts[0]).relu(), PV.shape[0])

    torch.export.register_dataclass(Results)
    module, (a, b, c) = Names(), torch.randn(3, 3, 4)
    rows = {0: torch.export.Dim.AUTO}
    program = torch.export.export(module, (a, [b, c], a + 1), dynamic_shapes=(rows, [rows, rows], rows))
    for model in (ingot.load(torch.compile(module), (a, [b, c], np.ones((3, 1)))), ingot.load(program)):
        width = model.manifest["inputs"][-1]["shape"][1]
        found = model(PV=a, parts_0=b, parts_1=c, unused=np.ones((3, width)))
        for name, wanted in {"PV_out": 2 * a, "same": c, "linear": module.layer(b).relu()}.items():
            assert_close(found[name], wanted)
        assert found["rows"] == 3
    assert_close(ingot.load(torch.jit.trace(lambda x: 2 * x, a), a)(b)["output"], 2 * b)


def examples_and_buffers():
    class Counts(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, x):
            self.calls += 1
            return x + self.calls

    counts, x = Counts(), torch.randn(5, 4)
    assert "differs" in refusal(counts, x)
    assert counts.calls == 0
    layer = torch.nn.Linear(4, 2)
    assert_close(ingot.load(layer, np.ones((2, 4)))(x)["output"], layer(x))
    halves = x.bfloat16()
    assert_close(ingot.load(torch.nn.ReLU(), halves)(halves)["output"].astype(np.float32), halves.relu().float())


def a_recurrent_layer_takes_any_length():
    layer, x = torch.nn.LSTM(4, 3, batch_first=True), torch.randn(3, 9, 4)
    model = ingot.load(layer, x[:2, :5], feed={"input": ["batch", "steps", 4]})
    assert_close(model(x)["output_0"], layer(x)[0])


def keras_on_torch():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    tracks = keras.Input((None, 4), name="tracks")
    pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Dense(3, "tanh")(tracks))
    network, x = keras.Model(tracks, keras.layers.Dense(2, name="flavour")(pooled)), torch.randn(7, 5, 4)
    assert_close(ingot.load(network)(tracks=x)["flavour"], network(x))


def a_program_keeps_its_sizes():
    module, x = torch.nn.Linear(4, 2), torch.randn(6, 4)
    assert ingot.load(torch.export.export(module, (x,))).manifest["dims"] == []
    rows = torch.export.Dim("rows", min=3, max=8)
    model = ingot.load(torch.export.export(module, (x,), dynamic_shapes=[{0: rows}]))
    assert (model.manifest["min_dims"], model.manifest["max_dims"]) == ([3], [8])
    assert_close(model(x[:3])["output"], module(x[:3]))


def frozen_sizes_are_found():
    class Divides(torch.nn.Module):
        def forward(self, x):
            return x / len(x)

    class Branches(torch.nn.Module):
        def forward(self, x):
            return x + 1 if x.shape[0] == 1 else x * 2

    x = torch.randn(3, 4)
    for module, where in [(Divides(), "batch = 7"), (Branches(), "batch = 1")]:
        assert f"differs from the original at {where}" in refusal(module, x)
    assert_close(ingot.load(Divides(), x, feed={"x": [3, 4]})(x)["output"], x / 3)
    ingot.load(Branches(), x, verify=False)


for name in sys.argv[1:]:
    globals()[name]()
