"""Subscripts and calls of operators mean what they do in eager PyTorch, whether run, scripted or traced."""

import importlib.util

import pytest
import torch

import rushlight
from saving import assert_same, run_saved

pytestmark = pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")


def inputs(last=5):
    """In the order of PARAMETERS."""
    x = torch.arange(24.0 * last).view(2, 3, 4, last) - 7
    rows, plane, tail = torch.tensor([1, 0, 1]), x[:, :, 0, 0] % 3 > 0, x[0, 0] % 2 > 0
    return x, rows, plane, tail, torch.tensor(last % 2), torch.tensor(True)


PARAMETERS = "x, rows, plane, tail, one, flag"


def define(folder, library, statements):
    path = folder / f"in_{library}.py"
    path.write_text(f"import {library} as T\n\ndef forward({PARAMETERS}):\n    " + "\n    ".join(statements) + "\n")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.forward


def assert_routes_agree(folder, *statements):
    theirs, ours = (define(folder, library, statements) for library in ("torch", "rushlight"))
    scripted, traced = rushlight.script(theirs, threads=1), rushlight.trace(theirs, inputs())
    scripted.save(folder / "scripted.pt")
    traced.save(folder / "traced.pt")
    # The saved trace gets other sizes and another position than it was made with.
    for last in (5, 6):
        expected = theirs(*inputs(last))
        assert_same(ours(*map(rushlight.tensor, inputs(last))), expected)
        for model in (scripted, traced):
            assert_same(model(*inputs(last)), expected)
        for file in ("scripted.pt", "traced.pt"):
            for result in run_saved(folder / file, *inputs(last)):
                assert_same(result, expected)


def cases(text, separator):
    return [case.strip() for line in text.splitlines() for case in line.split(separator)]


SUBSCRIPTS = """0 | -1, 2 | : | ... | :, 1: | ..., ::2 | None, 0, ..., None | ..., None, 1 | ..., 1, :, None, 2:
1, 2, 3, 4
:100 | ..., :5 | ..., x.shape[3] - 1 | ..., : x.shape[3] // 2 | one: | :, ::2, one:
True | False | 0, True | ..., True, 1 | flag | flag, 1 | :, flag, [2, 0, 1] | ..., flag, :, 0
one | one, 2 | one, :, [3, 0] | :, [2, 0], :, one | ..., one, :, [1, 2] | one, one | ..., one, 1
[1, 0] | [] | range(2) | [True, False] | [0, 1], [2, 0] | [0, 1], :, [3, 0] | 0, :, [1, 2] | :, (0, 2)
[[0, 1], [1, 0]]
None, [1], None, [2]
:, [[0], [2]], [1, 3] | rows[:2], ..., [0, 1] | ..., rows[:2] | ..., rows[:2], None, 1
plane | plane, 1 | plane, 1:, None | plane, :, [0] | plane, ..., 2 | ..., tail | ..., 1, tail
1, ..., 1:, tail | x > 3"""


@pytest.mark.parametrize("subscript", cases(SUBSCRIPTS, "|"))
def test_subscripts(tmp_path, subscript):
    writes = ("{0} += 100", "{0} = {0}[None, None] * 2", "{0}.neg_()", "{0} = 2", "{0} = x.max()", "{0} = True")
    statements = [f"results = [x[{subscript}]]"]
    for write in writes:
        statements += ["y = x.clone()", write.format(f"y[{subscript}]"), "results.append(y)"]
    assert_routes_agree(tmp_path, *statements, "return results")


CALLS = """x.view(-1); x[0, :, :2, 0].clone().view(6); x.view(6, -1); x.view((6, -1))
x.reshape(-1); x.permute(3, 0, 2, 1); rows.expand(2, 3); rows.repeat(2); x.flip(0, 1); x.flip(0)
T.zeros(2, 3); T.ones(3, dtype=T.int64, requires_grad=False); x.new_ones(2, 1); x[:1].squeeze(0); x.roll(1, 0)
T.einsum('i,j->ij', rows, rows); T.einsum('i->', rows); T.meshgrid(rows, rows, indexing='ij')[1]
x.sum(1); x.sum((0, 2), True); x.mean(axis=0, keepdims=True); T.sum(input=x, dim=1); x.pow(2); x.clamp(0, 2.5)
T.layer_norm(input=x[..., :2], normalized_shape=[2], eps=1); T.add(x, 1, out=None)
T.add(x, x, out=x.clone(), alpha=2)
T.max_pool2d(x, 2); T.max_pool2d(x, (2, 1), 1); x.transpose(rows[0], 2); x.view(rows[0] + 1, -1)
x.view([rows[0], -1])"""


@pytest.mark.parametrize("call", cases(CALLS, ";"))
def test_overloads(tmp_path, call):
    assert_routes_agree(tmp_path, f"return {call}")


@pytest.mark.parametrize("dtype", ["T.int32", "rows.dtype", "dtype=T.int32"])
def test_a_view_as_a_dtype_is_no_view_as_a_size(tmp_path, dtype):
    """PyTorch loads no file with such a view."""
    theirs, ours = (define(tmp_path, library, [f"return x.view({dtype})"]) for library in ("torch", "rushlight"))
    for model in (ours, rushlight.script(theirs), rushlight.trace(theirs, inputs(6))):
        assert_same(model(*map(rushlight.tensor, inputs(6))), theirs(*inputs(6)))


class Reinterprets(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.kind, self.count = torch.int32, 3

    def forward(self, x, kind: torch.dtype, count: int):
        return x.view(self.kind), x.view(self.count), x.view(kind), x.view(count)


def test_attributes_and_parameters_are_known_as_dtypes():
    arguments = torch.ones(1, 3), torch.int32, 3
    scripted = rushlight.script(Reinterprets())
    assert_same(scripted(arguments[0], rushlight.int32, 3), Reinterprets()(*arguments))


@pytest.mark.parametrize("call", cases("x.sum(0, dim=0); x.view(2.0, -1); x.sum(size=1)", ";"))
def test_calls_that_no_overload_takes(tmp_path, call):
    theirs, ours = (define(tmp_path, library, [f"return {call}"]) for library in ("torch", "rushlight"))
    with pytest.raises(TypeError):
        theirs(*inputs())
    with pytest.raises(rushlight.Error, match="it takes aten::"):
        ours(*map(rushlight.tensor, inputs()))
    with pytest.raises(rushlight.Error, match="it takes aten::"):
        rushlight.script(theirs)


def test_sizes_after_other_arguments_are_spread_only_in_scripts(tmp_path):
    theirs, ours = (define(tmp_path, library, ["return T.randint(2, 10, 3)"]) for library in ("torch", "rushlight"))
    with pytest.raises(rushlight.Error, match="it takes aten::"):
        ours(*map(rushlight.tensor, inputs()))
    assert rushlight.script(theirs)(*inputs()).shape == torch.jit.script(theirs)(*inputs()).shape


def test_a_tensor_serves_as_a_number_only_if_nothing_is_lost():
    x = rushlight.ones(2)
    assert x.add(x, alpha=rushlight.tensor(2.0)).tolist() == [3, 3]
    for alpha in (x, rushlight.tensor(2.0, requires_grad=True)):
        with pytest.raises(rushlight.UnsupportedError, match="it takes aten::add"):
            x.add(x, alpha=alpha)
