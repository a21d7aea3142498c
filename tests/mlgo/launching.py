"""Runs the launcher, and reads LLVM's streams and logs."""

import io
import json
from pathlib import Path

import numpy as np
from harness import BINARY, shell

LAUNCHER = BINARY.with_name("ingot-mlgo-launch")
PROGRAM = Path(__file__).with_name("program.c")
INLINER = "-enable-ml-inliner=development"
EVICTION = "-regalloc-enable-advisor=development"


def mllvm(*flags):
    return [word for flag in flags for word in ("-mllvm", flag)]


def launch(*arguments, **options):
    return shell(LAUNCHER, *arguments, **options)


def read_log(path):
    """The header, and for each context a list of steps. A step maps each feature, and `reward`, to an array."""
    stream = io.BytesIO(Path(path).read_bytes())
    header, contexts = json.loads(stream.readline()), {}

    def tensors(specs):
        values = {}
        for spec in specs:
            dtype = np.dtype({"float": "float32"}.get(spec["type"], spec["type"].removesuffix("_t")))
            data = stream.read(int(np.prod(spec["shape"])) * dtype.itemsize)
            values[spec["name"]] = np.frombuffer(data, dtype).reshape(spec["shape"])
        assert stream.read(1) == b"\n"
        return values

    for record in map(json.loads, iter(stream.readline, b"")):
        if "context" in record:
            steps = contexts.setdefault(record["context"], [])
        elif "observation" in record:
            steps.append(tensors(header["features"]))
        else:
            assert record["outcome"] == len(steps) - 1
            steps[-1] |= tensors([header["score"]])
    return header, contexts


def tensorflow_policy(folder):
    """A function from a step to TensorFlow's decision."""
    import tensorflow as tf

    # The newer loader would need TensorFlow Probability's types.
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        action = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def["action"]
    (decision,) = action.outputs.values()

    def decide(step):
        given = {**step, "step_type": [0], "reward": [0], "discount": [0]}
        return session.run(decision.name, {port.name: given[name] for name, port in action.inputs.items()}).item()

    return decide


def save_policy(folder, decide, decision="inlining_decision", **features):
    """Each feature is a TensorSpec."""
    import tensorflow as tf

    function = tf.function(lambda **given: {decision: decide(**given)}).get_concrete_function(**features)
    tf.saved_model.save(tf.Module(), str(folder), {"action": function})
    spec = {"name": "PartitionedCall", "port": 0, "type": "int64_t", "shape": [1]}
    (folder / "output_spec.json").write_text(json.dumps([{"logging_name": decision, "tensor_spec": spec}]))
    return folder
