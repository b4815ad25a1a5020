"""Staged types, the annotations that steer them, and each diagnostic."""

import itertools
import runpy
import sys
import textwrap

import pytest
import torch

import rushlight
from command import ROOT, finished
from saving import assert_same, run_saved

HEADER = """\
import collections.abc
from typing import TYPE_CHECKING, Final, Optional

import torch
from torch import Tensor, nn

import rushlight
"""
NORM = """
class Norm(nn.Module):
    {}

    def __init__(self, affine: bool) -> None:
        super().__init__()
        self.affine = affine
        self.weight = nn.Parameter(torch.rand(4)) if affine else None

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean()
        if self.affine:
            x = x * self.weight.abs()  # type: ignore[union-attr]
        return x
"""
FORMS = [
    "weight: Optional[Tensor]",
    "weight: rushlight.Infer[Optional[Tensor]]",
    "weight: Optional[Tensor]  # tscript: ignore",
    "if TYPE_CHECKING:\n        weight: Optional[Tensor]",
]
X = torch.linspace(-1, 2, 4)


@pytest.fixture
def define(tmp_path):
    numbers = itertools.count()

    def run(source, header=HEADER):
        path = tmp_path / f"source{next(numbers)}.py"
        path.write_text(header + textwrap.dedent(source))
        return runpy.run_path(str(path))

    return run


def module(define, body, forward, header=HEADER):
    """`body` has the class's annotations, then "|" and the lines of `__init__`."""
    annotations, _, init = body.partition("|")
    lines = ["class Net(nn.Module):", f" {annotations}", " def __init__(self):", f"  super().__init__(); {init}"]
    return define("\n".join([*lines, " def forward(self, x):", textwrap.indent(forward, "  ")]), header)["Net"]()


@pytest.mark.parametrize("form", FORMS)
def test_an_optional_weight(define, form, tmp_path):
    norm = define(NORM.format(form))["Norm"]
    for model in (norm(True), norm(False), torch.nn.Sequential(norm(True), norm(False), norm(True))):
        rushlight.script(model).save(tmp_path / "norm.pt")
        for got in run_saved(tmp_path / "norm.pt", X):
            assert_same(got, model(X))


def test_mypy_agrees(tmp_path):
    classes = "\n".join(NORM.format(form).replace("Norm", f"Norm{i}") for i, form in enumerate(FORMS))
    (tmp_path / "norms.py").write_text(HEADER + classes + "\nreveal_type(Norm1(True).weight)\n")
    mypy = "-m", "mypy", "--strict", "--follow-imports=silent", "norms.py"
    result = finished(*mypy, program=sys.executable, cwd=tmp_path, env={"MYPYPATH": ROOT / "python"})
    assert result.returncode == 0 and 'Revealed type is "torch._tensor.Tensor | None"' in result.stdout, result.stdout


def test_setting_a_narrowed_attribute_types_the_module_again(define):
    scripted = rushlight.script(
        module(
            define, "bias: Optional[Tensor]|self.bias = None", "if self.bias is not None: x = x + self.bias\nreturn x"
        )
    )
    for bias in (None, X * 3, None, X):
        scripted.bias = bias
        assert_same(scripted(X), X if bias is None else X + bias)
    with pytest.raises(rushlight.Error, match="bias"):
        scripted.bias = "text"


def test_an_assigned_attribute_keeps_its_declared_type(define):
    forward = "if self.last is None: self.last = x\nself.last = self.last + x\nreturn self.last"
    scripted = rushlight.script(module(define, "last: Optional[Tensor]|self.last = None", forward))
    assert_same([scripted(X), scripted(X)], [X * 2, X * 3])


def test_a_final_member_with_postponed_annotations(define):
    header = "from __future__ import annotations\n" + HEADER
    scripted = rushlight.script(module(define, "n: Final[int]|self.n = 1", "return (x, 'one')[self.n]", header))
    assert scripted(X) == "one"
    with pytest.raises(rushlight.Error, match="constant"):
        scripted.n = 0


@pytest.mark.parametrize(
    ("annotation", "comment"),
    [("rushlight.Infer[object]", ""), ("object", "  # type: ignore[misc]  # tscript: ignore")],
)
def test_a_parameter_is_typed_from_the_call(define, annotation, comment):
    source = f"""
        def f(items: {annotation}) -> {annotation}:{comment}
            both: {annotation} = items + items{comment}
            return both[1]
    """
    scripted = rushlight.script(define(source)["f"])
    assert (scripted([3]), scripted("ab"), scripted(X).item()) == (3, "b", 0)


def test_instances_of_the_same_types_share_code(define, tmp_path):
    norm = define(NORM.format(FORMS[0]))["Norm"]
    rushlight.script(torch.nn.Sequential(norm(True), norm(False), norm(True))).save(tmp_path / "norms.pt")
    a, b, c = (child._c._type() for child in torch.jit.load(tmp_path / "norms.pt").children())
    assert a == c != b


def test_an_error_shows_where_and_why(define):
    inner = module(define, "w: Optional[Tensor]|self.w = None", "return x * self.w")
    with pytest.raises(rushlight.Error) as error:
        rushlight.script(torch.nn.Sequential(torch.nn.ReLU(), inner))
    for part in (
        "source0.py:13:10",
        "return x * self.w\n",
        " " * 7 + "^" * 10,
        "declared Optional[Tensor]",
        "narrowed",
        "of module 1",
        "called from Sequential.forward",
    ):
        assert part in str(error.value)


@pytest.mark.parametrize(
    ("body", "forward", "message"),
    [
        ("|", "return y", "'y' is not defined"),
        ("|", "return self.w", "no attribute 'w'"),
        ("|self.w = None", "self.w = x", "inferred from the instance"),
        (
            "w: Optional[Tensor]|self.w = None",
            "if x.dim(): self.w = x\nreturn x + self.w",
            "declared type.*because a method assigns it",
        ),
        ("n: Final[int]|self.n = 1", "self.n = 2", "is a constant"),
        ("|self.s = {1}", "return self.s", "holds a set.*unsupported"),
        ("|", "if x.sum() > 0: y = 1\nreturn y", "isn't assigned in every branch"),
        ("|", "y = 1 if x.sum() > 0 else 'a'\nreturn y", "int in one branch and str in the other"),
        ("|", "if x.sum() > 0: return 1\nreturn x", "returns int in one branch"),
        ("|", "y = 1\nfor i in range(3): y = 'a'\nreturn y", "int before the loop"),
        ("|", "for i in range(3): y = x\nreturn y", "only inside a loop"),
        ("|", "y: int = x", "must be int, but is Tensor"),
        ("|", "y: set[int] = x", "rushlight.Infer"),
        ("|", "a, b = x, x, x", "3 values can't be unpacked into 2"),
        ("|", "return (x, 1)[x.dim()]", "must be known while compiling"),
        ("|", "return (x, 1)[2]", "out of range"),
        ("|", "return torch.cat(x, 'a')", r"can't take \(Tensor, str\)(.|\n)*it takes aten::cat"),
        ("|", "return x.frobnicate()", "'frobnicate' of a tensor is unsupported"),
        ("|", "return x.tolist()", "needs an annotation"),
        ("|self.a = nn.ReLU()", "return self.a(x, x)", "takes at most 2 positional arguments"),
        ("|self.a = nn.ReLU()", "return self.a(y=x)", "no parameter 'y'"),
        ("|", "return self.forward(x)", "recursion.*unsupported"),
        ("|", "return nn.ReLU()(x)", "making a module is unsupported"),
        ("|", "return (lambda: x)()", "lambda.*unsupported"),
        ("|", "try: pass\nfinally: pass", "try.*unsupported"),
        ("|", "return f'{x.dim():3}'", "format ':3' is unsupported"),
        ("|", "import os", "import.*unsupported"),
        ("|", "return open('f')", "open.*unsupported"),
    ],
)
def test_diagnostics(define, body, forward, message):
    with pytest.raises(rushlight.Error, match=message) as error:
        rushlight.script(module(define, body, forward))
    assert "source0.py:" in str(error.value) and "^" in str(error.value)
