"""Run clang-tidy on the translation units whose inputs have changed since they last passed.

Usage, from the root of a configured checkout: clang_tidy.py CACHE_FOLDER [PATTERN]

A pass is recorded as an empty file, named by a hash of all that could change the verdict. No path of the checkout
goes into the hash, so the record serves every clone. Headers, and the sources of a batch, are checked through
the units that include them. With a pattern, only the units whose paths match it are checked.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
# The flags are GCC's, and GCC is the judge of compiler warnings.
TIDY = ["clang-tidy-22", "-p", "build", "--quiet", "--extra-arg=-w", "--removed-arg=-fno-reorder-blocks-and-partition"]
FOLDERS = ["bench", "cli", "examples", "libtorch", "plugins", "python", "src", "tests"]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


@functools.cache
def included_names(file: Path) -> list[str]:
    return INCLUDE.findall(file.read_text())


def inputs_of(source: Path, flags: list[str]) -> set[Path]:
    """The source, the project's headers that it may reach under any macros, and the configuration."""
    folders = [Path(flag[2:]) for flag in flags if flag.startswith(f"-I{ROOT}")]
    found, pending = {source}, [source]
    while pending:
        file = pending.pop()
        candidates = {(folder / name).resolve() for name in included_names(file) for folder in [file.parent, *folders]}
        fresh = {header for header in candidates - found if header.is_relative_to(ROOT) and header.is_file()}
        found |= fresh
        pending += fresh
    configurations = (ROOT / folder / ".clang-tidy" for folder in source.relative_to(ROOT).parents)
    return found | {file for file in configurations if file.exists()}


def fingerprint(source: Path, command: str, version: str) -> str:
    flags = [flag for flag in shlex.split(command)[1:] if not flag.startswith("-W")]
    digest = hashlib.sha256(repr([version, TIDY, [flag.replace(str(ROOT), "") for flag in flags]]).encode())
    for file in sorted(inputs_of(source, flags)):
        digest.update(repr((str(file), file.read_text())).replace(str(ROOT), "").encode())
    return digest.hexdigest()


def passes(source: Path, record: Path) -> bool:
    result = subprocess.run([*TIDY, source], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        record.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(cache: Path, pattern: str = "") -> int:
    entries = json.loads(Path("build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    ours = {file for folder in FOLDERS for file in (ROOT / folder).rglob("*.cpp")}
    if not any("/plugins/cuda/" in str(unit) for unit in commands):
        # Without the CUDA toolkit, these can't be compiled.
        ours = {file for file in ours if file.parent not in (ROOT / "plugins/cuda", ROOT / "tests/cuda")}
    units = {unit: inputs_of(unit, []) & ours for unit in commands if unit.is_relative_to(ROOT)}
    if unbuilt := ours.difference(*units.values()):
        sys.exit(f"No target builds {', '.join(map(str, unbuilt))}")
    sources = [unit for unit, parts in units.items() if parts and re.search(pattern, str(unit.relative_to(ROOT)))]

    # The lines after the first name the processor.
    version = subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0]
    records = {source: cache / fingerprint(source, commands[source], version) for source in sources}
    stale = {source: record for source, record in records.items() if not record.exists()}
    print(f"Checking {len(stale)} of {len(sources)} units; the others are as they were when they passed", flush=True)
    cache.mkdir(parents=True, exist_ok=True)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        verdicts = list(pool.map(passes, stale, stale.values()))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
