"""The flags."""

import subprocess
import sys


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "fairgenml", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--sensitive COL" in result.stdout
    assert "numpy" not in result.stderr
