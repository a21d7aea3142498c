"""Real models give their own runtime's outputs through compiled code."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import Library, host_levels, ingot, load_arrays
from shared_cases import NAMES, Case, select_rows

DENSE = [
    "cms_track_dnn",
    "cms_electron_id",
    "cms_tfaot_simple",
    "cms_tfaot_multi",
    "cms_deeptau_inner",
    "cms_vertex_weight",
    "mlgo_ir2native",
    "half_plus_two_tf1",
    "recommender",
]


@pytest.mark.parametrize("level", host_levels())
@pytest.mark.parametrize("name", NAMES)
def test_matches_reference(shared_models, tmp_path, name, level):
    case = Case(shared_models / name)
    library = Library(case.model, tmp_path, "--cpu", level, *case.flags())
    assert subprocess.check_output(["nm", "-u", tmp_path / "net.o"]) == b""
    for inputs, wanted in case.pairs():
        library.reset()
        case.assert_matches(library(inputs), wanted)
    library.survive_wild_bits(select_rows(inputs, slice(2)) if case.about["batched"] else inputs)
    if not case.about["batched"]:
        return

    count = len(next(iter(wanted.values())))
    for batch in range(132) if name in DENSE else (0, 1, 3):
        rows = (np.arange(batch) * 5 + batch) % count
        found = library(select_rows(inputs, rows), guard_after=batch % 3 != 2)
        case.assert_matches(found, select_rows(wanted, rows), f"in a batch of {batch}")


@pytest.mark.parametrize("name", DENSE)
def test_object_is_small_and_shared_by_threads(shared_models, tmp_path, name):
    case = Case(shared_models / name)
    library = Library(case.model, tmp_path, *case.flags())
    assert subprocess.check_output(["nm", "-u", tmp_path / "net.o"]) == b""
    checkpoint = sum(file.stat().st_size for file in case.folder.glob("model/variables/*.data*"))
    weights = 4 * case.about["parameters"] if "parameters" in case.about else checkpoint
    assert (tmp_path / "net.o").stat().st_size <= 1.2 * weights + 300_000

    inputs, wanted = next(case.pairs())
    rows = np.arange(2000) % len(next(iter(wanted.values())))
    with ThreadPoolExecutor(16) as pool:
        shifts = [np.roll(rows, shift) for shift in range(32)]
        for order, found in zip(
            shifts, pool.map(lambda order: library(select_rows(inputs, order)), shifts), strict=True
        ):
            case.assert_matches(found, select_rows(wanted, order))


def test_interacting_rows_are_never_chunked(shared_models, tmp_path):
    case = Case(shared_models / "batch_coupled")
    library = Library(case.model, tmp_path / "open")
    assert "not independent" in library.messages
    assert "--dim batch=N" in library.messages
    inputs, wanted = next(case.pairs())
    # Repeating the whole batch keeps its mean, which a chunk of it would not.
    rows = np.sort(np.tile(np.arange(37), 5))
    case.assert_matches(library(select_rows(inputs, rows)), select_rows(wanted, rows))

    fixed = Library(case.model, tmp_path / "fixed", "--dim", "batch=37")
    assert (fixed.messages, fixed.manifest["dims"]) == ("", [])
    case.assert_matches(fixed(inputs), wanted)


@pytest.mark.parametrize("name", ["cms_track_dnn", "cms_deepjet_tf1", "recommender", "dtln", "cms_particlenet_hlt"])
def test_run_takes_open_sizes_from_its_arrays(shared_models, tmp_path, name):
    case = Case(shared_models / name)
    flags = [flag for flag in case.flags() if not flag.startswith(("--feed", "--const"))]
    ingot("run", case.model, "--inputs", case.folder / "inputs.npz", "-o", tmp_path / "out.npz", *flags)
    case.assert_matches(load_arrays(tmp_path / "out.npz"), load_arrays(case.folder / "expected.npz"))
