"""Sets up IREE's runtime for iree.cpp, in whose process it runs."""

from typing import Any

import numpy as np
from iree import runtime


def bind(path: str, threads: int, inputs: list[tuple[memoryview, str, list[int]]]) -> tuple[Any, ...]:
    """Returns a native function, the arguments with which it runs the model, and a function to fetch an output."""
    runtime.flags.parse_flags(f"--task_topology_group_count={threads}", f"--task_worker_stack_size={8 << 20}")
    driver = runtime.get_driver("local-task" if threads > 1 else "local-sync")
    # Without the cache, every call would get its temporary memory from the system again.
    device = driver.create_default_device(allocators=["caching"])
    instance = runtime.VmInstance()
    module = runtime.VmModule.mmap(instance, path)
    context = runtime.VmContext(instance, [runtime.create_hal_module(instance, device), module])
    name = next(name for name in module.function_names if not name.startswith("__") and "$async" not in name)
    arguments, results = runtime.VmVariantList(len(inputs)), runtime.VmVariantList(1)
    for memory, dtype, shape in inputs:
        array = runtime.asdevicearray(device, np.frombuffer(memory, dtype).reshape(shape))
        arguments.push_ref(array._buffer_view)

    def fetch(index: int, memory: memoryview) -> None:
        view = results.get_as_object(index, runtime.HalBufferView)
        memory[:] = runtime.DeviceArray(device, view).to_host().tobytes()

    return context.invoke, (module.lookup_function(name), arguments, results), fetch
