"""The benchmarks take too long to run here, and the type check does not cover them."""

import pkgutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def test_every_benchmark_can_be_imported():
    modules = ", ".join(module.name for module in pkgutil.iter_modules([PROJECT / "benchmark"], "benchmark."))
    run = subprocess.run([sys.executable, "-c", f"import {modules}"], cwd=PROJECT, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
