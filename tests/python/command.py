"""Runs the programs in the build folder."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
COMMAND = BUILD / "bin/rushlight"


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
    assert result.returncode == status, result.stderr
    return result.stderr
