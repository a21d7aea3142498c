"""Drives the `ingot` command and compiled libraries as a user would."""

import ctypes
import json
import mmap
import os
import subprocess
import time
import zipfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
LIBC = ctypes.CDLL(None)
BINARY = Path(os.environ.get("INGOT", ROOT / "build" / "ingot"))
ENVIRONMENTS = ROOT / ".venv"
SPIRALS = ROOT / "examples/spirals/model"
MODELS = Path(os.environ.get("INGOT_MODELS", ROOT.parent / "shared" / "models"))


def ingot(*arguments, status=0):
    """Runs a command and returns the finished process. `status=None` accepts any."""
    return shell(BINARY, *arguments, status=status)


def shell(*command, status=0, **options):
    """Runs any program and returns the finished process."""
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=600, check=False, **options)
    assert status in (None, done.returncode), f"{' '.join(words)}\n{done.stdout}{done.stderr}"
    return done


def lacking(what):
    """Ends a test that cannot run here. CI must have all that the tests need; elsewhere they are skipped."""
    import pytest  # The benchmarks use this module without it.

    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def conda_python(name):
    """That of conda-forge's `root` or `torch`."""
    python = ENVIRONMENTS / name / "bin/python"
    return python if python.exists() else lacking(f"{name} is missing; `make .venv/{name}/bin/python` installs it")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def save_arrays(path, arrays):
    """As numpy.savez, which cannot take every name as a keyword."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(name + ".npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(array))
    return path


def load_arrays(path):
    with np.load(path) as arrays:
        return dict(arrays)


def run(model, inputs, folder, *flags):
    """The outputs of `ingot run`."""
    ingot("run", model, "--inputs", save_arrays(folder / "in.npz", inputs), "-o", folder / "out.npz", *flags)
    return load_arrays(folder / "out.npz")


def host_levels():
    """The values of --cpu that this machine can run."""
    if os.uname().machine != "x86_64":
        return ["native"]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    levels = {"x86-64": set(), "x86-64-v3": {"avx2", "fma", "bmi2"}, "x86-64-v4": {"avx512bw", "avx512vl"}}
    return [level for level, needs in levels.items() if needs <= flags]


def typical_magnitude(array):
    """The median of the magnitudes that are finite and not 0. Not even a majority of sentinels takes it past 16."""
    sizes = np.abs(np.asarray(array, float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return min(float(np.quantile(sizes, 0.5, method="lower")), 16) if sizes.size else 0


def as_array(value):
    """Strings become objects, whatever their width."""
    array = np.asarray(value)
    return array.astype(object) if array.dtype.kind == "S" else array


def mismatch(found, wanted, tolerance, floor=None):
    """How two arrays differ, or "" if they do not.

    Integers, booleans, NaN and infinities are exact. Any other element may be off by `tolerance` times its own
    magnitude, or times `floor` if that is larger: a sum that cancels errs as its terms do. By default `floor` is the
    typical magnitude.
    """
    found, wanted = as_array(found), as_array(wanted)
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"{found.dtype}{list(found.shape)} is not {wanted.dtype}{list(wanted.shape)}"
    if wanted.dtype.kind == "f":
        sizes = np.abs(np.where(np.isfinite(wanted), wanted, 0).astype(float))
        allowed = tolerance * np.maximum(sizes, typical_magnitude(wanted) if floor is None else floor)
        bad = ~np.isclose(found.astype(float), wanted.astype(float), rtol=0, atol=allowed, equal_nan=True)
    else:
        bad = found != wanted
    if not bad.any():
        return ""
    places = np.argwhere(bad)[:4].tolist()
    return f"{bad.sum()} of {bad.size} elements differ; at {places}, {found[bad][:4]} is not {wanted[bad][:4]}"


def assert_matches(found, wanted, tolerance=1e-4, what="", floor=None):
    """Asserts that there is no `mismatch`, and that NaN is not all there was to compare."""
    problem = mismatch(found, wanted, tolerance, floor)
    assert not problem, f"{what}: {problem}"
    assert not (found.dtype.kind == "f" and found.size > 1 and np.isnan(found).all()), f"{what}: all are NaN"


def guarded(shape, dtype, guard_after=True):
    """An array full of 0xFF bytes, which are NaN, with a page that faults at one of its ends."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    usable = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, usable + 2 * mmap.PAGESIZE), np.uint8)
    memory[:] = 0xFF
    for page in (0, mmap.PAGESIZE + usable):
        assert LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + page), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (usable - size if guard_after else 0)
    return memory[start : start + size].view(dtype).reshape(shape)


def wild_bits(array, seed):
    """An array like the given one of random bytes, of which a third are the least or greatest of a type."""
    random = np.random.default_rng(seed)
    array = as_array(array)
    if array.dtype == object:
        return np.array([random.bytes(len(text)) for text in array.flat], object).reshape(array.shape)
    wild = random.integers(0, 256, array.nbytes, np.uint8).view(array.dtype)
    if array.dtype.kind in "iuf":
        limits = np.iinfo(array.dtype) if array.dtype.kind in "iu" else None
        edges = [limits.min, limits.max, 0] if limits else [np.nan, np.inf, -np.inf, 0]
        places = random.random(wild.shape) < 1 / 3
        wild[places] = random.choice(np.array(edges, array.dtype), places.sum())
    return wild.reshape(array.shape)


STRING = np.dtype([("data", np.uint64), ("size", np.uint64)])


def dtype_of(port):
    return STRING if port["dtype"] == "string" else np.dtype(port["dtype"])


def guarded_copy(given, guard_after, texts):
    """The characters of each string get guard pages too, and `texts` keeps them alive."""
    if given.dtype == object:
        own = [guarded_copy(np.frombuffer(text, np.uint8), guard_after, texts) for text in given.flat]
        texts += own
        given = np.array([(text.ctypes.data, text.size) for text in own], STRING).reshape(given.shape)
    copy = guarded(given.shape, given.dtype, guard_after)
    copy[...] = given
    return copy


class Library:
    """A model compiled once with --shared, and called through its C interface."""

    def __init__(self, model, folder, *flags, seed=0):
        self.messages = ingot("compile", model, "-o", folder, "--shared", *flags).stderr
        self.load(folder, "libnet.so", seed)

    @classmethod
    def at(cls, folder, library):
        """One that is compiled already."""
        loaded = cls.__new__(cls)
        loaded.load(folder, library, 0)
        return loaded

    def load(self, folder, library, seed):
        self.folder = Path(folder)
        self.manifest = json.loads((self.folder / "net.json").read_text())
        self.c = ctypes.CDLL(str(self.folder / library))
        self.c.net_state_bytes.restype = self.c.net_scratch_bytes.restype = ctypes.c_size_t
        self.c.net_failed_check.restype = ctypes.c_char_p
        self.c.net_enable_amx()
        self.state = guarded([self.c.net_state_bytes()], np.uint8)
        self.reset(seed)

    def reset(self, seed=0):
        self.c.net_init_state(ctypes.c_void_p(self.state.ctypes.data), ctypes.c_uint64(seed))

    def survive_wild_bits(self, inputs):
        """A stray access meets a guard page, and ends the process."""
        for seed in range(2):
            self({name: wild_bits(array, seed) for name, array in inputs.items()}, None, guard_after=seed == 0)
        self.reset()

    def __call__(self, inputs, status=0, guard_after=True):
        """Runs with guard pages beside every buffer and scratch full of NaN, and returns the outputs by name.

        `status=None` accepts 0, 1 and 4. Afterwards `failure` is the text and the row that net_failed_check gives.
        """
        texts = []
        arrays = [guarded_copy(as_array(inputs[port["name"]]), guard_after, texts) for port in self.manifest["inputs"]]
        sizes = {}
        for port, array in zip(self.manifest["inputs"], arrays, strict=True):
            assert array.dtype == dtype_of(port), port
            for axis, size in zip(port["shape"], array.shape, strict=True):
                assert size == (sizes.setdefault(axis, size) if isinstance(axis, str) else axis), port
        dims = (ctypes.c_int64 * len(sizes))(*(sizes[axis] for axis in self.manifest["dims"]))

        outputs = {}
        for index, port in enumerate(self.manifest["outputs"]):
            shape = (ctypes.c_int64 * len(port["shape"]))()
            assert self.c.net_output_shape(dims, ctypes.c_size_t(index), shape) == (2 if status == 2 else 0)
            outputs[port["name"]] = guarded(list(shape), dtype_of(port), guard_after)
        scratch = guarded([self.c.net_scratch_bytes(dims)], np.uint8, guard_after)

        def pointers(tensors):
            return (ctypes.c_void_p * len(tensors))(*(tensor.ctypes.data for tensor in tensors))

        memory = (ctypes.c_void_p(block.ctypes.data) for block in (self.state, scratch))
        found = self.c.net_run(dims, pointers(arrays), pointers(outputs.values()), *memory)
        assert found in ((0, 1, 4) if status is None else (status,))
        self.status = found
        if found in (0, 1, 4):
            row = ctypes.c_int64()
            text = self.c.net_failed_check(ctypes.c_void_p(scratch.ctypes.data), ctypes.byref(row)).decode()
            assert bool(text) == (found != 0)
            self.failure = text, row.value
        if found == 0:
            outputs = {
                name: self.true_result(dims, scratch, *item)
                for name, item in zip(outputs, enumerate(outputs.values()), strict=True)
            }
        return {name: output.copy() for name, output in outputs.items()}

    def true_result(self, dims, scratch, index, output):
        if self.manifest.get("record_bytes"):
            shape = (ctypes.c_int64 * output.ndim)()
            assert (
                self.c.net_result_shape(dims, ctypes.c_void_p(scratch.ctypes.data), ctypes.c_size_t(index), shape) == 0
            )
            assert all(size <= bound for size, bound in zip(shape, output.shape, strict=True))
            output = output.reshape(-1)[: int(np.prod(list(shape)))].reshape(list(shape))
        if output.dtype != STRING:
            return output
        return np.array([ctypes.string_at(*text) for text in output.reshape(-1).tolist()], object).reshape(output.shape)
