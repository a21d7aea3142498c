"""The small cases of ../shared/cases/faults, each of which a compiler can plausibly get wrong."""

import json

import numpy as np
import pytest
from harness import MODELS, assert_matches, ingot, load_arrays

FAULTS = MODELS.parent / "cases" / "faults"


@pytest.mark.usefixtures("shared_models")
@pytest.mark.parametrize("name", sorted(path.name for path in FAULTS.glob("*")) or ["missing"])
def test_case(name, tmp_path):
    folder = FAULTS / name
    about = json.loads((folder / "case.json").read_text())
    model = [folder / about["model"], *about["options"]]
    ingot("check", *model)
    command = ["run", *model, "--inputs", folder / "inputs.npz", "-o", tmp_path / "out.npz"]
    if not (folder / "expected.npz").exists():
        assert "node '" in ingot(*command, status=1).stderr
        assert not (tmp_path / "out.npz").exists()
        return
    ingot(*command)
    found, wanted = load_arrays(tmp_path / "out.npz"), load_arrays(folder / "expected.npz")
    assert len(found) == len(wanted)
    for output, array in wanted.items():
        result = found[output] if len(wanted) > 1 else next(iter(found.values()))
        # A case's tolerance is of a magnitude of about 1 or more.
        assert_matches(result, array, about.get("tolerance", 1e-4), output, min(np.nanmax(np.abs(array * 1.0)), 1))
