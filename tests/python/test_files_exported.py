"""Programs from torch.export.save."""

import collections
import dataclasses
import io
import json
import math
import zipfile

import pytest
import torch
from torch import nn, randn
from torch._export.db.examples import all_examples
from torch._higher_order_ops import hints_wrapper, scan
from torch._higher_order_ops import map as map_rows
from torch.export import Dim

import rushlight
from oracle import MODES, assert_matches, clone, run

Pair = collections.namedtuple("Pair", ["first", "second"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@dataclasses.dataclass
class Scores:
    best: torch.Tensor
    rest: list


torch.export.register_dataclass(Scores, serialized_type_name="tests.Scores")


def module_of(forward, **members):
    module = type("Net", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(module, name, member)
    return module


class Exporter:
    def __init__(self, path, decompose):
        self.path, self.decompose = path, decompose

    def load(self, module, *args, kwargs=None, **options):
        program = torch.export.export(module, clone(args), clone(kwargs), **options)
        torch.export.save(program.run_decompositions() if self.decompose else program, self.path)
        return rushlight.load(self.path, threads=1)

    def matches(self, module, *calls, kwargs=None, **options):
        """Export for the first tuple of arguments, then compare each call with the module's own."""
        compiled = self.load(module, *calls[0], kwargs=kwargs, **options)
        models = dict(zip(MODES, (rushlight.load(self.path, threads=1, compile=False), compiled)))
        for args in calls:
            want = run(module, None, args, kwargs or {})
            for mode, model in models.items():
                assert_matches(run(model, None, args, kwargs or {}), want, where=mode)
        return compiled


@pytest.fixture(params=[False, True], ids=["as exported", "decomposed"])
def export(request, tmp_path):
    return Exporter(tmp_path / "model.pt2", decompose=request.param)


def test_layers_and_the_module_tree(export):
    body = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    module = module_of(lambda self, x: self.head(self.body(x)), body=body, head=nn.Linear(12, 2)).eval()
    model = export.matches(module, (randn(2, 2, 6, 6),))
    assert_matches(dict(model.named_parameters()), dict(module.named_parameters()))
    assert_matches(dict(model.named_buffers()), dict(module.named_buffers()))
    assert [name for name, _ in model.body.named_children()] == ["0", "1", "2", "3", "4"]
    assert "MaxPool2d" in repr(model["body.3"])


def test_tied_and_constant_tensors(export):
    module = module_of(lambda self, x: self.b(self.a(x)) * self.view + self.plain + torch.tensor([1.0, 2.0]))
    module.a, module.b, module.plain = nn.Linear(2, 2), nn.Linear(2, 2), randn(2)
    module.b.weight = module.a.weight
    module.register_buffer("view", randn(5)[1::2], persistent=False)
    module.register_buffer("empty", randn(0, 3))
    model = export.matches(module, (randn(2),))
    assert len(model.named_parameters()) == 3
    assert model["_non_persistent_buffers_set"] == ["view"]


def test_structures_in_and_out(export):
    def forward(self, batch, pair, items, *, scale):
        total = batch["a"] - batch["b"]["c"] + pair.first * pair.second + items[1]
        return {"sum": total * scale, "more": [Pair(items[0] + 1, None), (3, "text")]}

    batch = {"a": randn(2), "b": {"c": randn(2)}}
    rest = (Pair(randn(2), randn(2)), [randn(1), randn(2)])
    model = export.matches(
        module_of(forward), (batch, *rest), (dict(reversed(batch.items())), *rest), kwargs={"scale": randn(1)}
    )
    with pytest.raises(rushlight.Error, match="'c'"):
        model({"a": randn(2), "b": {"d": randn(2)}}, *rest, scale=randn(1))
    with pytest.raises(rushlight.Error, match="the length of items is 1, but the model was exported for 2"):
        model(batch, rest[0], [randn(1)], scale=randn(1))


def test_a_dataclass_is_a_dict(export):
    x = randn(2)
    model = export.load(module_of(lambda self, x: Scores(x + 1, [x * 2])), x)
    assert_matches(model(x), {"best": x + 1, "rest": [x * 2]})


def test_every_kind_of_argument(export):
    def forward(self, x):
        masked = x.masked_fill(x > 0, -math.inf).to(torch.float64)
        image = x.view(1, 2, 2, 2).contiguous(memory_format=torch.channels_last)
        values, indices = x.max(1)
        picked = x[:, [0, 2]].div(0.3, rounding_mode="floor")
        return masked, image * 1, values, indices, picked, x.split(3, 1)[1], 1 - x, torch.ones(2, dtype=torch.bfloat16)

    export.matches(module_of(forward), (randn(2, 4),))


def test_arithmetic_on_sizes(export):
    def forward(self, x):
        n = x.shape[0]
        sizes = (n // 2, n % 3, -n + 1, n**2, torch.sym_max(n, 5), torch.sym_min(n, 5), n / 2)
        return x.reshape(n * 3) / torch.sym_float(n), torch.arange(n - 1), sizes

    export.matches(module_of(forward), (randn(4, 3),), (randn(7, 3),), dynamic_shapes=[{0: Dim.AUTO}])


def test_sizes_from_values(export):
    def forward(self, x, n):
        count = n.item()
        torch._check(count >= 0)
        return x[x > 0] * 2, torch.zeros(count)

    model = export.matches(module_of(forward), (randn(6), torch.tensor(2)), (randn(6), torch.tensor(0)))
    with pytest.raises(rushlight.Error, match=">= 0"):
        model(randn(6), torch.tensor(-1))


def test_sizes_and_constants_are_checked(export):
    batch = Dim("batch", min=3, max=8)
    model = export.matches(
        module_of(lambda self, odd, x, k: odd.sum() + x * k),
        (randn(9), randn(4, 2), 5),
        (randn(17), randn(8, 2), 5),
        dynamic_shapes=[{0: 2 * batch + 1}, {0: batch}, None],
    )
    for args, message in [
        ((randn(9), randn(4), 5), "the number of dimensions of x is 1, but the model was exported for 2"),
        ((randn(9), randn(4, 3), 5), "dimension 1 of x is 3, but the model was exported for 2"),
        ((randn(5), randn(2, 2), 5), "dimension 0 of x is 2, but the model was exported for at least 3"),
        ((randn(19), randn(9, 2), 5), "dimension 0 of x is 9, but the model was exported for at most 8"),
        ((randn(8), randn(4, 2), 5), "dimension 0 of odd is 8, .* makes it 9"),
        ((randn(9), randn(4, 2), 6), "k is 6, but the model was exported for 5"),
    ]:
        with pytest.raises(rushlight.Error, match=message):
            model(*args)


def test_a_size_that_is_only_derived(export):
    model = export.matches(
        module_of(lambda self, x: x.view(-1, 3)), (randn(12),), (randn(15),), dynamic_shapes=[{0: 3 * Dim("n", max=6)}]
    )
    with pytest.raises(rushlight.Error, match="dimension 0 of x is 13"):
        model(randn(13))
    with pytest.raises(rushlight.Error, match="at most 18"):
        model(randn(21))


def test_a_dynamic_int(export):
    export.matches(
        module_of(lambda self, x, n: x * n), (randn(2), 3), (randn(2), 4), dynamic_shapes=[None, Dim.DYNAMIC]
    )


@pytest.mark.parametrize("strict", [False, True])
def test_a_branch_on_sizes_never_gives_the_other_arm(export, strict):
    def forward(self, batch, *others):
        return batch["x"] + 1 if batch["x"].shape[0] > others[0].shape[0] else batch["x"] - 1

    model = export.matches(
        module_of(forward),
        ({"x": randn(5)}, randn(3)),
        ({"x": randn(9)}, randn(8)),
        dynamic_shapes={"batch": {"x": {0: Dim.AUTO}}, "others": ({0: Dim.AUTO},)},
        strict=strict,
    )
    with pytest.raises(rushlight.Error, match="exported only for inputs"):
        model({"x": randn(3)}, randn(5))


def test_buffers_and_arguments_are_written(export):
    def forward(self, x, total):
        self.inner.calls.add_(1)
        total[1:].add_(x[1:])
        return x * self.inner.calls

    module = module_of(forward, inner=nn.Module())
    module.inner.register_buffer("calls", torch.zeros(1))
    model = export.matches(module, *[(randn(3), randn(3))] * 3)
    assert_matches(model.inner.calls, torch.tensor([3.0]))


def test_cond(export):
    def forward(self, x):
        a, b = torch.cond(x.sum() > 0, lambda x: (self.layer(x), x + 1), lambda x: (x.cos(), x - 1), (x,))
        return torch.cond(x.shape[0] > 3, lambda: a * b, lambda: a + b)

    calls = [(torch.ones(4, 2),), (-torch.ones(4, 2),), (torch.ones(3, 2),)]
    export.matches(module_of(forward, layer=nn.Linear(2, 2)), *calls, dynamic_shapes=[{0: Dim.AUTO}])


def test_while_loop(export):
    def forward(self, x, n):
        return torch.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * x), (torch.tensor(0), x + 1))

    export.matches(module_of(forward), (randn(2), torch.tensor(3)), (randn(2), torch.tensor(0)))


def test_map_and_scan(export, tmp_path):
    def forward(self, rows, start):
        mapped = map_rows(lambda row, by: {"sum": row[0] + by, "max": row[1].max()}, (rows, rows * 2), start)
        last, steps = scan(lambda h, x: (self.cell(h + x), (h * x, h.sum())), start, rows, reverse=True)
        return mapped["sum"], mapped["max"], last, *steps

    # A plan unrolls a short loop, and the interpreter drives a long one.
    module, calls = module_of(forward, cell=nn.Linear(2, 2)), [(randn(n, 2), randn(2)) for n in (3, 20)]
    with torch.no_grad():
        model = export.load(module, *calls[0], dynamic_shapes=[{0: Dim.DYNAMIC}, None])
        model.save(tmp_path / "saved.pt")
        for rows, start in calls:
            states = [start]
            for row in rows.flip(0):
                states.append(module.cell(states[-1] + row))
            before = torch.stack(states[:-1]).flip(0)
            want = rows + start, rows.amax(1) * 2, states[-1], before * rows, before.sum(1)
            assert_matches(model(rows, start), want)
            assert_matches(torch.jit.load(tmp_path / "saved.pt")(rows, start), want)


def test_regions_that_are_marked_for_a_compiler(export):
    @torch.compiler.nested_compile_region
    def region(x):
        return x.sin()

    def forward(self, x):
        return hints_wrapper(lambda y: y * 2, (region(x),), {}, hints={"outer": True})

    x = randn(2)
    assert_matches(export.load(module_of(forward), x, strict=True)(x), x.sin() * 2)


def test_effects_happen(export):
    model = export.matches(module_of(lambda self, x: torch.linalg.inv(x) + torch.linalg.cholesky(x)), (torch.eye(2),))
    with pytest.raises(rushlight.Error, match="inv"):
        model(torch.zeros(2, 2))


def test_a_number_stands_for_a_tensor(export):
    def forward(self, x):
        n = x.shape[0]
        both = torch.div(n, 4), torch.div(n, 2, rounding_mode="floor"), torch.add(n, 0.5), torch.mul(n, n)
        return *both, torch.div(n, x), torch.sub(0.1, x, alpha=2), torch.floor_divide(n, x.int() + 9)

    calls = [(randn(n, dtype=torch.float64),) for n in (3, 5)]
    export.matches(module_of(forward), *calls, dynamic_shapes=[{0: Dim.AUTO}])


def test_a_constant_argument_may_be_nan(export):
    model = export.matches(module_of(lambda self, x, fill: torch.full_like(x, fill)), (randn(2), math.nan))
    with pytest.raises(rushlight.Error, match="exported for nan"):
        model(randn(2), 1.0)


def test_grad_and_autocast_regions(export):
    def forward(self, x):
        with torch.no_grad():
            y, z = x.sin(), x.cos()
        with torch.autocast("cpu", enabled=False):
            return y @ z

    export.matches(module_of(forward), (randn(2, 2),))


def test_autocast_is_refused_until_it_is_decomposed(tmp_path):
    def forward(self, x):
        with torch.autocast("cpu"):
            return x @ x

    module, x = module_of(forward), randn(2, 2)
    with pytest.raises(rushlight.UnsupportedError, match="autocast"):
        Exporter(tmp_path / "a.pt2", decompose=False).load(module, x)(x)
    Exporter(tmp_path / "b.pt2", decompose=True).matches(module, (x,))


def test_vmap_is_refused_until_it_is_decomposed(tmp_path):
    module, x = module_of(lambda self, x: torch.vmap(torch.dot)(x, x)), randn(3, 2)
    with pytest.raises(rushlight.UnsupportedError, match=r"vmap.*run_decompositions"):
        Exporter(tmp_path / "a.pt2", decompose=False).load(module, x)(x)
    Exporter(tmp_path / "b.pt2", decompose=True).matches(module, (x,))


# PyTorch can't export these two.
EXPORT_DB = sorted(set(all_examples()) - {"dynamic_shape_round", "unsupported_operator"})


@pytest.mark.parametrize("decompose", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", EXPORT_DB)
def test_export_db(tmp_path, name, decompose):
    case = all_examples()[name]
    calls = [case.example_args, *filter(None, [case.extra_args])]
    exporter = Exporter(tmp_path / "model.pt2", decompose)
    model = exporter.load(case.model, *calls[0], kwargs=case.example_kwargs, dynamic_shapes=case.dynamic_shapes)
    for args in calls:
        assert_matches(run(model, None, args, case.example_kwargs), run(case.model, None, args, case.example_kwargs))


def test_examples_and_extra_files(tmp_path):
    x, y = randn(2), randn(3)
    program = torch.export.export(module_of(lambda self, x, y: x.sum() + y), (x,), {"y": y})
    torch.export.save(program, tmp_path / "m.pt2", extra_files={"labels.txt": "cat"})
    model = rushlight.load(tmp_path / "m.pt2")
    assert_matches(model.forward.example_inputs, [x, y])
    assert model.extra_files == {"labels.txt": b"cat"}


def test_the_layout_of_pytorch_2_8(tmp_path):
    """There, the weights and the constants are each one file from torch.save."""
    module, x = nn.Linear(2, 3), randn(2)
    torch.export.save(torch.export.export(module, (x,)), tmp_path / "new.pt2")
    with zipfile.ZipFile(tmp_path / "new.pt2") as new, zipfile.ZipFile(tmp_path / "old.pt2", "w") as old:
        program = json.loads(new.read("new/models/model.json"))
        del program["guards_code"]
        old.writestr("old/models/model.json", json.dumps(program))
        old.writestr("old/archive_format", "pt2")
        for group, tensors in [("weights", module.state_dict()), ("constants", {})]:
            torch.save(tensors, buffer := io.BytesIO())
            old.writestr(f"old/data/{group}/model.pt", buffer.getvalue())
    assert_matches(rushlight.load(tmp_path / "old.pt2")(x), module(x))
