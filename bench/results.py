"""What a run measured. results.json has the same form."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

INGOT, REPRODUCIBLE = "Ingot", "Reproducible"


@dataclass
class Figures:
    route: str
    turns: int
    microseconds: float
    cold_microseconds: float
    load_microseconds: float | None = None
    resident_bytes: float | None = None
    file_bytes: float | None = None


@dataclass
class CaseResult:
    name: str
    batch: int
    multiply_adds: int | None
    figures: dict[str, Figures]
    # For each contestant, why each of its failed routes failed.
    refusals: dict[str, dict[str, str]]

    def best_peer(self, figure: str = "microseconds") -> tuple[str, float] | None:
        values = {name: getattr(f, figure) for name, f in self.figures.items() if name not in (INGOT, REPRODUCIBLE)}
        return min(((name, v) for name, v in values.items() if v is not None), key=lambda pair: pair[1], default=None)

    def ratio(self, figure: str = "microseconds") -> float | None:
        """The best peer's figure over Ingot's."""
        peer = self.best_peer(figure)
        return peer[1] / getattr(self.figures[INGOT], figure) if peer and INGOT in self.figures else None


@dataclass
class Results:
    cpu: str
    avx2: bool
    peer_versions: dict[str, str]
    peak_gflops: float
    cases: list[CaseResult]
    threads: int = 1

    def machine(self) -> str:
        threads = "one thread" if self.threads == 1 else f"{self.threads} threads"
        return f"{threads} of the {self.cpu}{', held to AVX2' if self.avx2 else ''}"

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        fields = json.loads(path.read_text())
        for case in fields["cases"]:
            case["figures"] = {name: Figures(**figures) for name, figures in case["figures"].items()}
        return Results(**fields | {"cases": [CaseResult(**case) for case in fields["cases"]]})
