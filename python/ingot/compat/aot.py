"""`OpsData` and `get_graph_ops` of cmsml.tensorflow, without TensorFlow."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import ingot
from ingot._program import run


def get_graph_ops(graph_def: Any, node_def_number: int = 0, *, serving_key: str | None = None) -> tuple[str, ...]:
    """The names of the ops that a model uses, each once.

    A path gives those on the way to the outputs, sorted. A GraphDef gives those of its nodes and of all its functions,
    in order of first use; cmsml looks at function `node_def_number` alone, which here only has to exist.
    """
    if isinstance(graph_def, (str, os.PathLike)):
        options = ingot.Options(signature=serving_key) if serving_key else ingot.Options()
        return tuple(ingot.check(graph_def, **options)["ops"])
    functions = graph_def.library.function
    if functions and node_def_number >= len(functions):
        raise AttributeError(f"node_def_number is {node_def_number}, but the graph has {len(functions)} functions")
    nodes = [*graph_def.node, *(node for function in functions for node in function.node_def)]
    return tuple(dict.fromkeys(node.op for node in nodes))


class OpsData(Mapping[str, dict[str, str]]):
    """Maps each supported op to its type constraints by device."""

    device_ids: ClassVar[dict[str, str]] = {"cpu": "XLA_CPU_JIT", "gpu": "XLA_GPU_JIT"}

    def __init__(self, devices: str | Sequence[str] | None = None) -> None:
        self.ops: dict[str, dict[str, str]] = {}
        for device in [devices] if isinstance(devices, str) else devices or self.device_ids:
            for name, row in self.parse_ops_table(device=device).items():
                self.ops.setdefault(name, {})[device] = row["allowed_types"]

    @classmethod
    def read_ops_table(cls, device: str = "cpu") -> str:
        if device not in cls.device_ids:
            raise ValueError(f"'{device}' is no device; they are {', '.join(cls.device_ids)}")
        return run("compat", "tf2xla_supported_ops", f"--device={cls.device_ids[device]}")

    @classmethod
    def parse_ops_table(
        cls, table: str | os.PathLike[str] | None = None, *, device: str = "cpu"
    ) -> dict[str, dict[str, str]]:
        """Reads the file `table`, whose first line names its device, or else Ingot's own table."""
        text = Path(table).read_text(encoding="utf-8") if table else cls.read_ops_table(device)
        heading = text.partition("\n")[0]
        devices = [name for name, identifier in cls.device_ids.items() if identifier in heading]
        if not devices:
            raise ValueError(f"the table's first line names no device: {heading}")
        return {
            name: {"name": name, "device": devices[0], "allowed_types": re.sub("`|<br>", "", types).strip()}
            for name, types in re.findall(r"^ *`([^`]+)` *\|(.*)$", text, re.MULTILINE)
        }

    @property
    def cpu_ops(self) -> set[str]:
        return {name for name, devices in self.ops.items() if "cpu" in devices}

    @property
    def gpu_ops(self) -> set[str]:
        return {name for name, devices in self.ops.items() if "gpu" in devices}

    def __getitem__(self, name: str) -> dict[str, str]:
        return self.ops[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.ops)

    def __len__(self) -> int:
        return len(self.ops)
