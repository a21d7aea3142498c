"""What linking and running an object does to the program around it."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from harness import SPIRALS, ingot, shell
from onnx import TensorProto, helper, numpy_helper, save

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="links x86 code")

# Strict seccomp kills the process at any system call but read, write and exit.
CLIENT = """
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "net.h"
static _Alignas(64) char scratch[1 << 20];
static uint8_t x[16 * 64];
static int32_t y[16 * 64];
int main(int argc, char** argv) {
  const void* inputs[] = {x};
  void* outputs[] = {y};
  int status = 0;
  for (int i = 0; i < 16 * 64; ++i) x[i] = (uint8_t)(i * 7);
  for (const char* step = argv[argc - 1]; *step; ++step) {
    if (*step == 's' && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) return 77;
    if (*step == 'e') status = 10 + net_enable_amx();
    if (*step == 'r' && (net_run(NULL, inputs, outputs, NULL, scratch) || write(1, y, sizeof y) < 0)) abort();
  }
  syscall(SYS_exit, status);
}
"""
WEIGHTS = np.random.default_rng(0).integers(-128, 128, (64, 64), np.int8)


@pytest.fixture(scope="module")
def quantised(tmp_path_factory):
    """A folder with a model that has code for AMX, and the client."""
    folder = tmp_path_factory.mktemp("quantised")
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [16, 64])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [16, 64])],
        [numpy_helper.from_array(WEIGHTS, "w")],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx")
    ingot("compile", folder / "model.onnx", "-o", folder, "--shared")
    assert "x86-64-v4-amx" in json.loads((folder / "net.json").read_text())["cpus"]
    shell("cc", "-xc", "-", "-xnone", "net.o", "-o", "client", input=CLIENT, cwd=folder)
    return folder


def status_after(steps, folder):
    done = shell("sh", "-c", f"./client {steps} > results", status=None, cwd=folder)
    wanted = (np.arange(16 * 64) * 7 % 256).reshape(16, 64) @ WEIGHTS
    if done.returncode == 77:
        pytest.skip("strict seccomp is not to be had, as inside a container's filter")
    found = np.fromfile(folder / "results", np.int32).reshape(-1, 16, 64)
    np.testing.assert_array_equal(found, [wanted] * steps.count("r"))
    return done.returncode


def test_a_run_makes_no_system_call(quantised):
    assert status_after("srr", quantised) == 0


def test_only_the_opt_in_holds_a_system_call(quantised):
    functions = shell("objdump", "-d", quantised / "net.o").stdout.split("\n\n")
    callers = [re.search("<(.*)>:", text)[1] for text in functions if "\tsyscall" in text]
    assert len(callers) == 1
    assert callers[0].startswith("net_enable_amx")


@pytest.mark.parametrize("steps", ["er", "rer", "erer"])
def test_amx_is_enabled_at_any_time(quantised, steps):
    assert status_after(steps, quantised) == 10 + ("amx_int8" in Path("/proc/cpuinfo").read_text().split())


@pytest.mark.parametrize(
    ("triple", "features", "landing_pad"),
    [("x86_64-linux-gnu", "IBT, SHSTK", "endbr64"), ("aarch64-linux-gnu", "BTI, PAC", "bti\\s+c|paciasp")],
)
def test_control_flow_protection_stays_on(triple, features, landing_pad, tmp_path):
    ingot("compile", SPIRALS, "-o", tmp_path, "--shared", "--target", triple)
    for file in ("net.o", "libnet.so"):
        assert features in shell("readelf", "-n", tmp_path / file).stdout
    exported = shell("nm", "-gj", tmp_path / "net.o").stdout.split()
    code = shell("llvm-objdump-19", "-d", "--no-show-raw-insn", "--show-all-symbols", tmp_path / "net.o").stdout
    for name in exported:
        assert re.search(f"<{name}>:\n(.*>:\n)*.*({landing_pad})", code), name
