"""What the tests of every format of forests share."""

import ctypes
import json
import os
import platform
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from harness import Library, assert_matches, conda_python, shell

TINY, LEAST = np.float32(1e-35), np.float32(1e-45)
SPECIALS = [np.nan, np.inf, -np.inf, 0.0, -0.0, LEAST, -LEAST, 1e-40, -1e-40, TINY, -TINY, 3e38, -3e38, -0.5, 2**31]


def table(rows=600, features=6, seed=0):
    """Features with ties, zeros and gaps, of which the first two hold categories, and a score that needs them all."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features)).astype(np.float32)
    x[:, 0], x[:, 1], x[:, 2] = random.integers(40, size=rows), random.integers(5, size=rows), np.round(x[:, 2])
    score = np.sin(7 * x[:, 0]) + np.cos(2 * x[:, 1]) + x[:, 2:].sum(axis=1) + x[:, 2] * x[:, 3]
    x[random.random(x.shape) < 0.08] = np.nan
    return x, score


def probes(x, thresholds, specials=SPECIALS):
    """Rows like those of x, with each threshold, both its neighbours and the special values in each feature.

    `thresholds` are pairs of a feature and a value.
    """
    random = np.random.default_rng(1)
    edges = [list(specials) for _ in range(x.shape[1])]
    for feature, value in set(thresholds):
        edges[feature].append(value)
    rows = [x]
    with np.errstate(over="ignore"):
        edges = [np.float32(own) for own in edges]
        edges = [
            np.concatenate([own, *(np.nextafter(own, np.float32(end)) for end in (-np.inf, np.inf))]) for own in edges
        ]
    for feature, own in enumerate(edges):
        # A row that is close to a threshold is likely to reach a node that has it.
        nearest = np.argsort(np.abs(np.nan_to_num(x[:, feature], nan=1e9) - np.clip(own, -1e9, 1e9)[:, None]), axis=1)[
            :, :6
        ]
        rows.append(x[nearest.ravel()])
        rows[-1][:, feature] = np.repeat(own, 6)
    rows.append(np.stack([random.choice(own, 1000) for own in edges], axis=1))
    return np.concatenate(rows)


@contextmanager
def subnormals_flushed():
    """As in a program that was linked with -ffast-math."""
    if platform.machine() != "x86_64":
        yield
        return
    libm, saved = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    libm.fesetenv((ctypes.c_uint32 * 8)(*saved[:7], saved[7] | 0x8040))
    try:
        assert LEAST * np.float32(2) == 0
        yield
    finally:
        libm.fesetenv(saved)


def outputs_of(library, x):
    """The outputs for all rows at once, which must be those of a few rows at a time, with subnormals or without."""
    found = library({"x": x})
    with subnormals_flushed():
        flushed = library({"x": x})
    if "leaves" in found:
        np.testing.assert_array_equal(flushed["leaves"], found["leaves"])
    # These walk the trees, where many go through masks.
    for start, count in [*((start, 1) for start in range(0, len(x), len(x) // 40)), (len(x) - 3, 3), (len(x) - 70, 70)]:
        for name, few in library({"x": x[start : start + count]}).items():
            np.testing.assert_allclose(
                few, found[name][start : start + count], 1e-6 if name == "y" else 0, err_msg=name
            )
    return found


def check_forest(model, x, y, margin=None, leaves=None, margin_tolerance=0):
    """The leaves must be the library's, and by default so must every bit of the margin."""
    library = Library(model, Path(f"{model}.out"), "--cpu=native", "--fetch=y", "--fetch=margin", "--fetch=leaves")
    found = outputs_of(library, x)
    if leaves is not None:
        np.testing.assert_array_equal(found["leaves"], leaves.reshape(len(x), -1))
    if margin is not None:
        assert_matches(found["margin"], np.float32(margin).reshape(len(x), -1), margin_tolerance, "margin")
    assert len(np.unique(y)) > 1
    assert_matches(found["y"], np.float32(y).reshape(len(x), -1), 1e-5, "y")
    return found


def in_root(folder, function, **arguments):
    """Calls a function of in_root.py in ROOT's own Python."""
    run_in_root(Path(__file__).with_name("in_root.py"), function, json.dumps(arguments, default=str), cwd=folder)
    return json.loads((folder / "answer.json").read_text())


def run_in_root(*words, **options):
    python = conda_python("root")
    return shell(python, *words, env={"PATH": f"{python.parent}:{os.environ['PATH']}"}, **options)
