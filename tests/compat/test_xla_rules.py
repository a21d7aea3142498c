"""The drop-ins compute what XLA does where TensorFlow's own kernels wrap or raise."""

import numpy as np
import tensorflow as tf
from tools import build_and_run, tool

REALS = np.float32([300, -300, 255.9, -0.9, 3e9, -3e9, 1e20, np.inf, -np.inf, np.nan])
A = np.int32([7, -7, 0, 7, -7, -(2**31), 1, -1, -1, 2])
B = np.int32([0, 0, 0, 2, 2, -1, -2, -2, -3, -1])
PROGRAM = """
#include <cstdio>
#include "c.h"
int main() {
  C model;
  for (int i = 0; i < 3; ++i)
    if (std::fread(model.arg_data(i), 1, model.arg_size(i), stdin) == 0) return 2;
  if (!model.Run()) return 1;
  for (int i = 0; i < model.result0_count(); ++i) std::printf("%ld ", static_cast<long>(model.result0_data()[i]));
}
"""


def results(a, b, x):
    tf.debugging.assert_positive(b)
    x = tf.debugging.check_numerics(x, "x")
    rows = [tf.cast(x, dtype) for dtype in (tf.uint8, tf.int8, tf.int16, tf.int32, tf.uint32, tf.int64)]
    rows += [a // b, a % b, tf.truncatediv(a, b), tf.truncatemod(a, b), tf.raw_ops.Div(x=a, y=b), a**b]
    rows += [tf.cast(a, tf.uint32) // tf.cast(b, tf.uint32), tf.gather(a, a)]
    return {"y": tf.stack([tf.cast(row, tf.int64) for row in rows])}


def test_casts_saturate_and_nothing_is_an_error(tmp_path):
    arrays = {"a": A, "b": B, "x": REALS}
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in arrays.items()]
    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), tf.function(results).get_concrete_function(*specs))
    flags = ["--dir=model", "--tag_set=serve", "--output_prefix=c", "--cpp_class=C"]
    tool("saved_model_cli", "aot_compile_cpu", *flags, cwd=tmp_path)
    (tmp_path / "arguments").write_bytes(b"".join(x.tobytes() for x in arrays.values()))
    with (tmp_path / "arguments").open() as arguments:
        printed = build_and_run(tmp_path, PROGRAM, "c.o", stdin=arguments)
    wanted = tf.function(results, jit_compile=True)(*map(tf.constant, arrays.values()))["y"].numpy()
    assert np.array(printed.split(), np.int64).reshape(wanted.shape).tolist() == wanted.tolist()
