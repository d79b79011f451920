"""PyTorch is optional."""

import subprocess
import sys

SCRIPT = """
import sys
sys.modules["torch"] = None
import varseg
print(varseg.ellipse_prior_segment.__name__)
import varseg.torch
"""


def test_only_the_layer_needs_torch_and_says_what_to_install():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.stdout.strip() == "ellipse_prior_segment"
    assert "pip install torch" in run.stderr.splitlines()[-1]
