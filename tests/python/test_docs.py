"""Runs each command and code sample in the manual. A comment after a print gives a line that it must print."""

import itertools
import re
import sys
import textwrap

import pytest

from command import BUILD, PAGES, PYTHON, ROOT, finished, succeeds


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    return [line.split("#")[0].strip() for sample in samples(page, "sh") for line in sample.splitlines()]


def run(command, folder):
    return succeeds(*command[1:], program=command[0], cwd=folder, env=PYTHON["env"])


def assert_prints_what_it_promises(source, output):
    promised = re.findall(r"(?:printf?\(|std::cout).*  (?:#|//) (.*)", source)
    assert promised
    assert [line for line in output.splitlines() if line in promised] == promised, output


@pytest.fixture
def checkout(tmp_path):
    """Looks like the root of a built checkout, but takes the files that the samples write."""
    for name in ("build", "examples", "include"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page, "python")])
def test_python_samples(page, checkout):
    source = "\n".join(samples(page, "python"))
    assert_prints_what_it_promises(source, run([sys.executable, "-c", source], checkout))


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page, "cpp")])
def test_cpp_samples(page, checkout):
    [commands] = [sample for sample in samples("docs/running.md", "sh") if "main.cpp" in sample]
    for source in samples(page, "cpp"):
        (checkout / "main.cpp").write_text(source)
        assert_prints_what_it_promises(source, run(["bash", "-ec", commands], checkout))


def test_the_sample_for_libtorch(checkout):
    [source] = samples("docs/from-libtorch.md", r"c\+\+")
    (checkout / "main.cpp").write_text(source)
    root = checkout / "build/lib/rushlight/libtorch"
    run(
        ["c++", "-std=c++17", f"-I{root}/include", "main.cpp", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-ltorch"],
        checkout,
    )
    assert_prints_what_it_promises(source, run(["./a.out"], checkout))


@pytest.mark.parametrize("source", samples("docs/c.md", "c"), ids=itertools.count())
def test_c_samples(source, checkout):
    (checkout / "main.c").write_text(source)
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-Iinclude", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}"]
    run(["cc", "main.c", *flags, "-lrushlight", "-o", "main"], checkout)
    assert_prints_what_it_promises(source, run(["./main"], checkout))


@pytest.mark.parametrize("command", [command for page in PAGES for command in commands(page) if "main" not in command])
def test_commands(command, checkout):
    if command.startswith("scripts/"):  # These build and run this very suite, so it falls to CI to run them.
        assert command in (ROOT / ".ci/run").read_text().splitlines()
    else:
        assert run(["bash", "-ec", command], checkout) or "--output" in command


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", (ROOT / page).read_text()):
        assert ((ROOT / page).parent / target).exists()


@pytest.mark.parametrize("command", [["build/bin/find_shape"], [sys.executable, "examples/find_shape.py"]])
def test_the_examples_find_what_they_draw(command, checkout):
    drawn, found = run(command, checkout).splitlines()
    assert found == drawn.replace("drew", "found")


def test_the_architecture_shows_real_printouts():
    example = ROOT / "examples/show_compiler.py"
    printed = finished("-W", "ignore", example, **PYTHON).stderr
    assert samples("docs/architecture.md", "text") == re.findall(r"^\S.*:\n((?:.+\n)+)\n", printed, re.MULTILINE)
    [source] = samples("docs/architecture.md", "py")
    assert textwrap.indent(source, "    ") in example.read_text()


def test_every_flag_is_in_the_manual(checkout):
    names = ("run", "inspect", "bench", "ops", "graph", "finetune", "quantize")
    helps = "".join(run(["build/bin/rushlight", name, "--help"], checkout) for name in names)
    helps += run([sys.executable, "-m", "rushlight", "export", "--help"], checkout)
    manual = "".join((ROOT / page).read_text() for page in PAGES)
    assert set(re.findall(r"--[\w-]+", helps)) == set(re.findall(r"^\| `(--[\w-]+)", manual, re.MULTILINE)) | {"--help"}
