"""Results as the Markdown of docs/performance.md."""

import statistics
import textwrap
from collections.abc import Iterable

from results import INGOT, REPRODUCIBLE, CaseResult, Results

# Each figure beyond latency: its heading, and what to divide it by.
OTHER_FIGURES = {
    "cold_microseconds": ("Cold call, µs", 1),
    "load_microseconds": ("Load, ms", 1e3),
    "resident_bytes": ("Memory, MB", 1e6),
    "file_bytes": ("Files, MB", 1e6),
}
# Converters open their complaints with stack traces and source locations; lines with these words say what is wrong.
TELLING_WORDS = ("lacks", "TF Select ops:", "No conversion rule", "No translator", "nsupported", "not support", "ERROR")


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def table(headings: list[str], rows: Iterable[list[str]], text_columns: int = 1) -> str:
    rule = "|" + "---|" * text_columns + "--:|" * (len(headings) - text_columns)
    heading, *body = (f"| {' | '.join(cells)} |" for cells in [headings, *rows])
    return "\n".join([heading, rule, *body])


def label(case: CaseResult) -> str:
    return f"`{case.name}` at batch {case.batch}"


def share_of_peak(case: CaseResult, microseconds: float | None, results: Results) -> str:
    if not case.multiply_adds or microseconds is None:
        return ""
    return f"{2 * case.multiply_adds / microseconds / 1000 / results.peak_gflops:.0%}"


def latencies(results: Results) -> str:
    contestants = [*results.peer_versions, INGOT]
    if any(REPRODUCIBLE in case.figures | case.refusals for case in results.cases):
        contestants.append(REPRODUCIBLE)

    def row(case: CaseResult) -> list[str]:
        times = {name: figures.microseconds for name, figures in case.figures.items()}
        cells = {name: number(times.get(name)) or "-" for name in contestants}
        peer, peer_time = case.best_peer() or (None, None)
        if peer:
            cells[peer] = f"**{cells[peer]}**"
        shares = [share_of_peak(case, time, results) for time in (peer_time, times.get(INGOT))]
        return [f"`{case.name}`", str(case.batch), *cells.values(), number(case.ratio()), *shares]

    headings = ["Model", "Batch", *contestants, "Ratio", "Peer, of peak", "Ingot, of peak"]
    return table(headings, map(row, results.cases))


def summary(results: Results) -> str:
    sentences = []
    if ratios := {label(case): ratio for case in results.cases if (ratio := case.ratio())}:
        least = min(ratios, key=ratios.__getitem__)
        sentences.append(
            f"Against the fastest peer of each of {len(ratios)} cases, Ingot is "
            f"{statistics.geometric_mean(ratios.values()):.2f} times as fast in geometric mean. The least ratio is "
            f"{ratios[least]:.2f}, on {least}. Ingot is slower in {sum(r < 1 for r in ratios.values())} of them."
        )
    both = [case.figures for case in results.cases if {INGOT, REPRODUCIBLE} <= case.figures.keys()]
    if costs := [figures[REPRODUCIBLE].microseconds / figures[INGOT].microseconds for figures in both]:
        sentences.append(
            f"`--reproducible` takes {statistics.geometric_mean(costs):.2f} times as long in geometric mean, "
            f"and at most {max(costs):.2f} times."
        )
    if failed := [label(case) for case in results.cases if {INGOT, REPRODUCIBLE} & case.refusals.keys()]:
        sentences.append(f"**Ingot failed on {', '.join(failed)}.**")
    return textwrap.fill(" ".join(sentences), 120)


def footprints(results: Results) -> str:
    def row(case: CaseResult) -> list[str]:
        cells = [f"`{case.name}`", str(case.batch)]
        for figure, (_, unit) in OTHER_FIGURES.items():
            peer = case.best_peer(figure)
            ours = getattr(case.figures[INGOT], figure) / unit if INGOT in case.figures else None
            cells.append(f"{number(ours) or '-'} / {number(peer[1] / unit) if peer else '-'}")
        return cells

    means = ["Peer over Ingot, geometric mean", ""]
    for figure in OTHER_FIGURES:
        ratios = [ratio for case in results.cases if (ratio := case.ratio(figure))]
        means.append(number(statistics.geometric_mean(ratios)) if ratios else "")
    headings = ["Model", "Batch", *(heading for heading, _ in OTHER_FIGURES.values())]
    return table(headings, [*map(row, results.cases), means])


def brief(reason: str) -> str:
    kind, colon, details = reason.partition(": ")
    lines = [line.strip() for line in details.splitlines() if line.strip()] or [""]
    line = next((line for word in TELLING_WORDS for line in lines if word in line), lines[0])
    return textwrap.shorten(kind + colon + line, 140, placeholder=" ...").replace("|", "/")


def refusals(results: Results) -> str:
    """The first route's reason, for each contestant that has no time. results.json has them all in full."""
    reasons: dict[tuple[str, str], str] = {}
    for case in results.cases:
        for contestant in case.refusals.keys() - case.figures.keys():
            reasons.setdefault((contestant, case.name), brief(next(iter(case.refusals[contestant].values()))))
    models: dict[tuple[str, str], list[str]] = {}
    for (contestant, name), reason in reasons.items():
        models.setdefault((contestant, reason), []).append(f"`{name}`")
    rows = [[contestant, ", ".join(names), reason] for (contestant, reason), names in sorted(models.items())]
    return table(["Contestant", "Models", "Reason"], rows, text_columns=3) if rows else "None."


def markdown(results: Results) -> str:
    peers = ", ".join(f"{name} {version}" for name, version in results.peer_versions.items())
    setting = (
        f"Microseconds a call on {results.machine()}, whose measured peak is {results.peak_gflops:.0f} GFLOP/s"
        f"{' on those together' if results.threads > 1 else ''}. The peers are {peers or 'left out'}. "
        "The fastest is in bold, and the ratio is its time over Ingot's."
    )
    parts = ["### Held to AVX2" if results.avx2 else "### Latency", textwrap.fill(setting, 120)]
    parts += [latencies(results), summary(results)]
    if not results.avx2:
        parts += ["### Cold calls, loading and size", "Ingot's figure, then the best that any peer has in that column."]
        parts += [footprints(results)]
    parts += ["### Missing times" + (" with AVX2" if results.avx2 else ""), refusals(results)]
    return "\n\n".join(parts) + "\n"
