"""Each operator that writes in place by index, against PyTorch: eagerly, interpreted and compiled."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch

import rushlight
from oracle import as_torch, assert_matches, clone, from_source, load

SHAPE = (4, 5, 6)
DTYPES = [
    torch.float64,
    torch.float16,
    torch.bfloat16,
    torch.complex64,
    torch.int64,
    torch.int32,
    torch.uint8,
    torch.bool,
]
WAYS = ["eager", "interpreted", "compiled"]
# Positions along an axis of this size. The first three are alike in shape, so that they share a plan.
POSITIONS = {
    "distinct": lambda size: [size - 1, 0, 2],
    "duplicate": lambda size: [1, size - 1, 1],
    "negative": lambda size: [-1, 1, -size],
    "out_of_range": lambda size: [0, size, 1],
    "empty": lambda size: [],
}
# The shape of the memory, and the view of it that is the target.
LAYOUTS = {
    "contiguous": (SHAPE, "{}"),
    "permuted": ((6, 4, 5), "{}.permute(1, 2, 0)"),
    "strided": ((5, 10, 13), "{}[1:, ::2, 1::2]"),
}


class Form(NamedTuple):
    statement: str
    # From a dim and an entry of POSITIONS to the index tensors `i` and `j`, and the shape of `source`.
    operands: Callable
    dims: tuple[int, ...] = (0,)


def longs(values):
    return torch.tensor(values, dtype=torch.int64)


def slices(dim, positions):
    index, shape = longs(positions(SHAPE[dim])), list(SHAPE)
    shape[dim] = len(index)
    return index, index, shape


def elements(dim, positions):
    """The index is smaller than the target along the other axes, and than the source along all."""
    line = longs(positions(SHAPE[dim]))
    index = torch.stack([line.roll(shift) for shift in range(6)]).view(2, 3, len(line)).movedim(2, dim)
    return index, index, [size + 1 for size in index.shape]


def flat(dim, positions):
    index = longs(positions(math.prod(SHAPE)))
    return index, index, index.shape


def subscripts(first, second, *source, crossed=False):
    """`i` and `j` index these axes. In the shape of the source, None stands for the number of positions."""

    def operands(dim, positions):
        i, j = longs(positions(SHAPE[first])), longs(positions(SHAPE[second]))
        return i[:, None] if crossed else i, j, [len(i) if size is None else size for size in source]

    return operands


def mask(rank, *source):
    def operands(dim, positions):
        chosen = torch.zeros(math.prod(SHAPE[:rank]), dtype=torch.bool)
        chosen[longs(positions(len(chosen))) % len(chosen)] = True
        chosen = chosen.view(SHAPE[:rank])
        return chosen, chosen, [int(chosen.sum()) if size is None else size for size in source]

    return operands


EACH_DIM = (0, 1, -1)
FORMS = {
    "index_copy": Form("x.index_copy_(dim, i, source)", slices, EACH_DIM),
    "index_add": Form("x.index_add_(dim, i, source)", slices, EACH_DIM),
    "index_add_alpha": Form("x.index_add_(dim, i.to(torch.int32), source, alpha=2)", slices, EACH_DIM),
    "index_fill": Form("x.index_fill_(dim, i, 1)", slices, EACH_DIM),
    "index_fill_tensor": Form("x.index_fill_(dim, i, source)", lambda *given: (*slices(*given)[:2], []), EACH_DIM),
    "scatter": Form("x.scatter_(dim, i, source)", elements, EACH_DIM),
    "scatter_value": Form("x.scatter_(dim, i, 1)", elements, EACH_DIM),
    "scatter_add": Form("x.scatter_add_(dim, i, source)", elements, EACH_DIM),
    **{
        f"scatter_reduce_{reduction}{'' if own else '_without_self'}": Form(
            f"x.scatter_reduce_(dim, i, source, '{reduction}', include_self={own})", elements, EACH_DIM
        )
        for reduction, own in itertools.product(["sum", "prod", "mean", "amax", "amin"], [True, False])
    },
    "put": Form("x.put_(i, source)", flat),
    "put_accumulate": Form("x.put_(i, source, True)", flat),
    "index_put_first": Form("x[i] = source", subscripts(0, 0, None, 5, 6)),
    "index_put_middle": Form("x[:, i] = source", subscripts(1, 1, 4, None, 6)),
    "index_put_last_broadcast": Form("x[:, :, i] = source", subscripts(2, 2, 5, 1)),
    "index_put_adjacent": Form("x[i, j] = source", subscripts(0, 1, None, 6)),
    "index_put_adjacent_inner": Form("x[:, i, j] = source", subscripts(1, 2, 4, None)),
    "index_put_apart": Form("x[i, :, j] = source", subscripts(0, 2, None, 5)),
    "index_put_crossed": Form("x[i, :, j] = source", subscripts(0, 2, None, None, 5, crossed=True)),
    "index_put_augmented": Form("x[i] += source", subscripts(0, 0, None, 5, 6)),
    "index_put_accumulate": Form("x.index_put_((i,), source, True)", subscripts(0, 0, None, 5, 6)),
    "index_put_accumulate_adjacent": Form("x.index_put_((i, j), source, True)", subscripts(0, 1, None, 1)),
    "index_put_mask": Form("x[i] = source", mask(3, None)),
    "index_put_mask_of_rows": Form("x[i] = source", mask(2, None, 6)),
    "index_put_mask_one_value": Form("x[i] = source", mask(3)),
    "index_put_mask_accumulate": Form("x.index_put_((i,), source, True)", mask(1, None, 5, 6)),
}


@functools.cache
def program(statement, view, way):
    """A function that updates a view of its first argument, and reads that view before and after."""
    source = f"""
def update(base, dim: int, i, j, source):
    x = {view.format("base")}
    before = x.clone()
    {statement}
    return before, x.clone()
"""
    if way in ("interpreted", "compiled"):
        return load(from_source(source), compile=way == "compiled")
    exec(source, scope := {"torch": torch})
    return scope["update"]


def small_numbers(shape, dtype):
    """Their sums and products are exact in every dtype."""
    values = torch.randint(0 if dtype in (torch.uint8, torch.bool) else -3, 4, tuple(shape))
    return (values * (1 + 2j) if dtype.is_complex else values).to(dtype)


def view_of(memory, view):
    return eval(view.format("memory"), {"memory": memory})


def samples(form, layouts, positions, dtype):
    """Each with a label, and with the view that the caller takes and the one that the program does."""
    for layout, dim, kind in itertools.product(layouts, form.dims, positions):
        shape, view = LAYOUTS[layout]
        i, j, source = form.operands(dim, POSITIONS[kind])
        operands = small_numbers(shape, dtype), dim, i, j, small_numbers(source, dtype)
        for outer, inner in dict.fromkeys([(view, "{}"), ("{}", view)]):
            target = inner.format(f"({outer.format('x')})")
            yield f"{dtype}, dim {dim}, {kind} positions, {target}", outer, inner, operands


def update(form, way, outer, inner, operands):
    """The results, and the whole memory afterwards."""
    operands = clone(operands)
    if way != "torch":
        operands = [rushlight.as_tensor(x) if isinstance(x, torch.Tensor) else x for x in operands]
    memory, *rest = operands
    return program(form.statement, inner, way)(view_of(memory, outer), *rest), memory


def check_layouts_and_indices(form):
    for label, *sample in samples(form, LAYOUTS, POSITIONS, torch.float32):
        try:
            want = update(form, "torch", *sample)
        except (IndexError, RuntimeError):
            assert "negative" in label or "out_of_range" in label
            want = None
        for way in WAYS:
            if want is None:
                with pytest.raises(rushlight.Error):
                    update(form, way, *sample)
                    pytest.fail(f"{way}, {label}: only PyTorch raises")
            else:
                assert_matches(update(form, way, *sample), want, where=f"{way}, {label}")


def along_one_dim(name):
    """The forms take turns at the dims."""
    form = FORMS[name]
    return form._replace(dims=[form.dims[list(FORMS).index(name) % len(form.dims)]])


@pytest.mark.parametrize("name", FORMS)
def test_layouts_and_indices(name):
    check_layouts_and_indices(along_one_dim(name))


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name, form in FORMS.items() if len(form.dims) > 1])
def test_layouts_and_indices_along_every_dim(name):
    check_layouts_and_indices(FORMS[name])


def has_kernel(name, dtype):
    """Whether PyTorch has."""
    if dtype == torch.bool:
        return "mean" not in name
    return not (dtype.is_complex and ("amax" in name or "amin" in name))


@pytest.mark.parametrize("name", FORMS)
def test_dtypes(name):
    form = along_one_dim(name)
    for dtype in filter(functools.partial(has_kernel, name), DTYPES):
        label, *sample = next(samples(form, ["strided"], ["duplicate"], dtype))
        want = update(form, "torch", *sample)
        for way in WAYS:
            assert_matches(update(form, way, *sample), want, where=f"{way}, {label}")


def gradients(form, way, outer, inner, operands, wanted):
    """The results, and the gradients of a weighted sum of them and of the whole memory."""
    library = torch if way == "torch" else rushlight
    memory, dim, i, j, source = (library.as_tensor(x) if isinstance(x, torch.Tensor) else x for x in clone(operands))
    leaves = [x.requires_grad_() for x, flag in zip([memory, source], wanted) if flag]
    written = memory.clone()
    results = [*program(form.statement, inner, way)(view_of(written, outer), dim, i, j, source), written]
    weights = [library.as_tensor(torch.arange(x.numel()).view(tuple(x.shape)) % 7 - 3) for x in results]
    sum((x * weight).sum() for x, weight in zip(results, weights)).backward()
    return [x.detach() for x in results], [as_torch(x.detach() * 0 if x.grad is None else x.grad) for x in leaves]


def check_gradients(name, layouts, positions, choices):
    """The samples take turns at the choices, which say whether the target and the source need a gradient."""
    form = along_one_dim(name)
    cases = samples(form, layouts, positions, torch.float32)
    for (label, outer, inner, (memory, dim, i, j, source)), wanted in zip(cases, itertools.cycle(choices)):
        if name.startswith("scatter"):  # PyTorch has the gradient only for a source of the index's shape.
            source = source[tuple(map(slice, i.shape))].clone()
        if "without_self" in name:  # PyTorch shares the gradient with an equal element that was left out.
            memory = memory + 0.5
        sample = outer, inner, (memory, dim, i, j, source), wanted
        want = gradients(form, "torch", *sample)
        for way in WAYS:
            assert_matches(gradients(form, way, *sample), want, where=f"{way}, {label}, {wanted}")


WITH_SOURCE = [name for name, form in FORMS.items() if "source" in form.statement]


@pytest.mark.parametrize("name", FORMS)
def test_gradients(name):
    choices = [(True, True), (True, False), (False, True)] if name in WITH_SOURCE else [(True, False)]
    check_gradients(name, LAYOUTS, ["distinct", "duplicate"], choices)
    check_gradients(name, ["contiguous"], ["empty"], choices[:1])


@pytest.mark.parametrize("name", WITH_SOURCE)
def test_an_empty_update_still_makes_its_target_need_a_gradient(name):
    check_gradients(name, ["contiguous"], ["empty"], [(False, True)])
