import subprocess
import sys

from harness import BINARY, ROOT


def test_the_ops_page_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "ops_page.py", BINARY], text=True)
    assert (ROOT / "docs" / "ops.md").read_text() == generated, "run scripts/ops_page.py build/ingot > docs/ops.md"
