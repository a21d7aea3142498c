"""Runs the C++ tests, a suite at a time."""

import subprocess

import pytest
from harness import BINARY

PROGRAM = BINARY.with_name("unit_tests")
LISTING = subprocess.check_output([PROGRAM, "--gtest_list_tests"], text=True) if PROGRAM.exists() else ""
SUITES = [word for word in LISTING.split() if word.endswith(".")] or ["not built"]


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    done = subprocess.run([PROGRAM, f"--gtest_filter={suite}*"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[       OK ]" in done.stdout
