"""LLVM's own CMake module and ReleaseModeModelRunner, over our saved_model_cli."""

import hashlib

import numpy as np
import pytest
import tensorflow as tf
from harness import shell
from launching import INLINER, PROGRAM, launch, mllvm, read_log, save_policy, tensorflow_policy
from release_mode import COMPILER, build_client


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trace")
    launch("clang-19", "-Oz", "-c", PROGRAM, *mllvm(INLINER, "-training-log=log"), cwd=folder)
    return read_log(folder / "log")[1][""]


def test_a_prebuilt_header_and_object(shared_models, tmp_path, steps):
    policy = shared_models / "mlgo_inliner_ppo/model"
    flags = ["--tag_set", "serve", "--signature_def_key", "action", "--cpp_class", "llvm::InlinerSizeModel"]
    shell(COMPILER, "aot_compile_cpu", "--dir", policy, "--output_prefix", tmp_path / "made/x", *flags)
    header = f"-DLLVM_OVERRIDE_MODEL_HEADER_INLINERSIZEMODEL={tmp_path}/made/x.h"
    code = f"-DLLVM_OVERRIDE_MODEL_OBJECT_INLINERSIZEMODEL={tmp_path}/made/x.o"
    decide = build_client(tmp_path, header, code, "-DLLVM_INLINER_MODEL_PATH=none")
    oracle = tensorflow_policy(policy)
    wanted = [oracle(step) for step in steps]
    assert decide(steps) == wanted
    assert set(wanted) == {0, 1}


def test_as_the_compiler_with_a_model_selector(tmp_path, steps):
    low, high = np.frombuffer(hashlib.md5(b"eager").digest(), "<u8")

    def choose(model_selector, callee_users, inlining_default):
        is_eager = tf.reduce_all(model_selector == tf.constant([high, low], tf.uint64))
        return tf.cond(is_eager, lambda: tf.cast(callee_users < 4, tf.int64), lambda: inlining_default + 7)

    one = tf.TensorSpec([1], tf.int64)
    features = {"model_selector": tf.TensorSpec([2], tf.uint64), "callee_users": one, "inlining_default": one}
    policy = save_policy(tmp_path / "policy", choose, **features)
    flags = [f"-DTENSORFLOW_AOT_COMPILER={COMPILER}", f"-DLLVM_INLINER_MODEL_PATH={policy}"]
    decide = build_client(tmp_path, *flags)
    assert decide(steps, "eager") == [step["callee_users"][0] < 4 for step in steps]
    assert set(decide(steps, "other")) == {7}  # What LLVM does not write is 0.
