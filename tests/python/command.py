"""Runs the programs in the build folder."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("RUSHLIGHT_BUILD", "build")
COMMAND = BUILD / "bin/rushlight"
# The options that run Python in place of the command, with the built package on its path.
PYTHON = {"program": sys.executable, "env": os.environ | {"PYTHONPATH": str(BUILD / "python")}}
PAGES = sorted(str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def finished(*arguments, program=COMMAND, **options):
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def succeeds(*arguments, **options):
    """What the command prints on stdout."""
    result = finished(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def fails(*arguments, status=1, **options):
    """What the command prints on stderr."""
    result = finished(*arguments, **options)
    assert result.returncode == status, f"status {result.returncode}: {result.stderr}"
    return result.stderr


def export(arguments, folder, run=succeeds):
    """`rushlight export`, which is part of the Python package, to model.pt in the folder."""
    return run("-m", "rushlight", "export", *arguments.split(), "-o", "model.pt", cwd=folder, **PYTHON)
