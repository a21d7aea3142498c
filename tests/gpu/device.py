"""Drives a model on a GPU through its C interface and the driver's, which may be the stand-in."""

import ctypes
import json
import os
import re
import shutil
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache
from pathlib import Path

import numpy as np
from harness import BINARY, ingot, lacking, shell

STAND_IN = BINARY.parent / "cuda-stand-in"


def is_real():
    """Whether the tests are to use the machine's own driver."""
    return os.environ.get("INGOT_REAL_GPU") == "1"


@cache
def driver():
    return ctypes.CDLL("libcuda.so.1" if is_real() else str(STAND_IN / "libcuda.so.1"))


class DriverError(Exception):
    pass


def ask(function, *arguments):
    if result := getattr(driver(), function)(*arguments):
        text = c_char_p()
        driver().cuGetErrorString(result, byref(text))
        raise DriverError(f"{function} gave {result}: {text.value.decode()}")


class Device:
    """A stream on a device's primary context. Its memory lasts until the `with` ends."""

    def __init__(self, number=0):
        self.number, self.allocations, self.launches = number, [], 0
        self.context, self.stream, self.graph = c_void_p(), c_void_p(), c_void_p()

    def __enter__(self):
        ask("cuInit", 0)
        ask("cuDevicePrimaryCtxRetain", byref(self.context), self.number)
        ask("cuCtxPushCurrent_v2", self.context)
        ask("cuStreamCreate", byref(self.stream), 0)
        return self

    def __exit__(self, *_):
        for address in self.allocations:
            driver().cuMemFree_v2(c_uint64(address))
        self.drop_graph()
        driver().cuStreamDestroy_v2(self.stream)
        ask("cuCtxPopCurrent_v2", byref(c_void_p()))
        ask("cuDevicePrimaryCtxRelease_v2", self.number)

    def allocate(self, size):
        address = c_uint64()
        if size:
            ask("cuMemAlloc_v2", byref(address), c_size_t(size))
            self.allocations.append(address.value)
        return address.value

    def upload(self, array):
        array = np.ascontiguousarray(array)
        if address := self.allocate(array.nbytes):
            ask("cuMemcpyHtoD_v2", c_uint64(address), c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return address

    def download(self, address, shape, dtype):
        array = np.empty(shape, dtype)
        if array.nbytes:
            ask("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), c_uint64(address), c_size_t(array.nbytes))
        return array

    def wait(self):
        ask("cuStreamSynchronize", self.stream)

    def drop_graph(self):
        if self.graph:
            driver().cuGraphExecDestroy(self.graph)
        self.graph = c_void_p()

    @contextmanager
    def captured(self):
        """Runs what is enqueued inside as `graph`, and sets `launches`. A capture takes no allocation, copy or wait."""
        self.drop_graph()
        graph, count = c_void_p(), c_size_t()
        ask("cuStreamBeginCapture_v2", self.stream, 0)
        try:
            yield
        finally:
            ask("cuStreamEndCapture", self.stream, byref(graph))
        ask("cuGraphGetNodes", graph, None, byref(count))
        self.launches = count.value
        ask("cuGraphInstantiateWithFlags", byref(self.graph), graph, c_uint64(0))
        ask("cuGraphDestroy", graph)
        ask("cuGraphLaunch", self.graph, self.stream)
        self.wait()


class Tensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("row_stride", c_int64), ("column_stride", c_int64))


class Call(ctypes.Structure):
    _fields_ = (
        ("dims", POINTER(c_int64)),
        ("inputs", POINTER(Tensor)),
        ("outputs", POINTER(Tensor)),
        *((name, c_void_p) for name in ("state", "scratch", "rows", "failure", "stream")),
    )


def build_client(model, folder, *flags):
    """Compiles a model, and links it with the functions of its header into libclient.so."""
    launches = ingot("compile", model, "-o", folder, "--device", "cuda", "--dump-ir=launches", *flags).stdout
    (folder / "launches.txt").write_text(launches)
    source = Path(__file__).with_name("exports.c")
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    linking = ["-shared", "-fPIC", source, folder / "net.o", "-ldl", "-o", folder / "libclient.so"]
    shell("cc", "-std=c99", "-O1", *warnings, "-I", folder, *linking)
    return folder


def toolkit(program):
    """A program of NVIDIA's or AMD's toolkit."""
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    return found or lacking(f"{program} is missing")


def on_stand_in(**more):
    """The environment in which a program finds the tests' driver."""
    return {**os.environ, **({} if is_real() else {"LD_LIBRARY_PATH": str(STAND_IN)}), **more}


def poison(shape, dtype):
    return np.full(int(np.prod(shape)) * np.dtype(dtype).itemsize, 0xFF, np.uint8).view(dtype).reshape(shape)


def as_columns(array):
    """As a structure of arrays: a column for each element of a row, padded with NaN."""
    rows = array.reshape(len(array), int(np.prod(array.shape[1:])))
    columns = poison((rows.shape[1], len(rows) // 32 * 32 + 32), array.dtype)
    columns[:, : len(rows)] = rows.T
    return columns


class DeviceModel:
    """What `build_client` made, open on a device until the `with` ends."""

    def __init__(self, folder, device=0, seed=0):
        self.folder, self.device, self.seed = folder, Device(device), seed
        self.manifest = json.loads((folder / "net.json").read_text())
        self.c = ctypes.CDLL(str(folder / "libclient.so"))
        self.c.net_cuda_scratch_bytes.restype = self.c.net_state_bytes.restype = c_size_t
        self.c.client_error.restype = self.c.net_cuda_failed_check.restype = c_char_p
        self.handle = ctypes.create_string_buffer(self.c.client_handle_bytes())
        starts = re.findall(r"^from (\d+) rows on", (folder / "launches.txt").read_text(), re.M)
        self.least_batches = sorted({max(int(rows), 1) for rows in starts})

    def __enter__(self):
        self.device.__enter__()
        assert self.c.client_open(self.handle, self.device.number) == 0, self.c.client_error(self.handle)
        self.state = self.device.allocate(self.c.net_state_bytes())
        self.reset()
        return self

    def __exit__(self, *_):
        self.c.client_close(self.handle)
        self.device.__exit__()

    def reset(self):
        assert self.c.client_init_state(self.handle, c_void_p(self.state), c_uint64(self.seed)) == 0

    def prepare(self, inputs, columns=False, capacity=None):
        """A call with the inputs on the device, and a function that fetches its outputs.

        With a capacity, `dims` has that for the batch, and the true number of rows is on the device.
        """
        arrays = [np.asarray(inputs[port["name"]]) for port in self.manifest["inputs"]]
        sizes = {}
        for port, array in zip(self.manifest["inputs"], arrays, strict=True):
            assert array.dtype.name == port["dtype"], port
            sizes.update(zip(port["shape"], array.shape, strict=True))
        dims = (c_int64 * len(self.manifest["dims"]))(*(sizes[axis] for axis in self.manifest["dims"]))
        blanks = []
        for index, port in enumerate(self.manifest["outputs"]):
            shape = (c_int64 * len(port["shape"]))()
            self.c.net_output_shape(dims, c_size_t(index), shape)
            blanks.append(poison(list(shape), port["dtype"]))

        def placed(array):
            if not (columns and array.ndim):
                return Tensor(self.device.upload(array))
            return Tensor(self.device.upload(as_columns(array)), 1, as_columns(array).shape[1])

        def fetched(tensor, blank):
            if not tensor.column_stride:
                return self.device.download(tensor.data, blank.shape, blank.dtype)
            found = self.device.download(tensor.data, as_columns(blank).shape, blank.dtype)
            assert (found[:, len(blank) :].copy().view(np.uint8) == 0xFF).all(), "the padding was written"
            return found[:, : len(blank)].T.reshape(blank.shape)

        sources, targets = ((Tensor * len(each))(*map(placed, each)) for each in (arrays, blanks))
        count = None
        if capacity is not None:
            batch = next(port["shape"][0] for port in self.manifest["inputs"] if port["shape"])
            count = self.device.upload(np.int32(sizes[batch]))
            dims[self.manifest["dims"].index(batch)] = capacity
        scratch = self.device.allocate(self.c.net_cuda_scratch_bytes(dims))
        failure = self.device.upload(np.uint64(0))
        call = Call(dims, sources, targets, self.state, scratch, count, failure, self.device.stream)
        names = [port["name"] for port in self.manifest["outputs"]]
        return call, lambda: dict(zip(names, map(fetched, targets, blanks), strict=True))

    def enqueue(self, call):
        return self.c.client_run(self.handle, byref(call))

    def __call__(self, inputs, fails=False, **layout):
        """Runs as a captured graph, and returns the outputs by name. Afterwards `failure` is the text and the row."""
        call, outputs = self.prepare(inputs, **layout)
        with self.device.captured():
            assert self.enqueue(call) == 0
        word, row = int(self.device.download(call.failure, (), np.uint64)), c_int64()
        self.failure = self.c.net_cuda_failed_check(c_uint64(word), byref(row)).decode(), row.value
        assert bool(word) == bool(self.failure[0]) == fails, self.failure
        return outputs()
