"""What one does with a module besides calling it gives what it gives in PyTorch."""

import collections
import copy
import dataclasses
import gc
import pickle
import threading
import weakref

import numpy as np
import pytest
import torch

import rushlight
from oracle import from_source, load
from rushlight import nn
from saving import assert_same


def net(library):
    layers = library.nn

    class Frozen(layers.BatchNorm1d):
        def train(self, mode=True):
            return super().train(False)

    class Net(layers.Module):
        def __init__(self):
            self.early = 1
            super().__init__()
            self.scale = layers.Parameter(library.ones(3))
            self.register_buffer("count", library.zeros(1))
            self.register_buffer("cache", library.zeros(2), persistent=False)
            self.body = layers.Sequential(layers.Linear(3, 3), Frozen(3), layers.Linear(3, 3))
            self.body[2].weight = self.body[0].weight
            self.again = self.body[0]
            self.transposed = self.body[0].weight.t()
            self._train, self._state_dict = True, {}
            for parameter in self.parameters():
                layers.init.constant_(parameter, 0.5)

        def extra_repr(self):
            return "two\nlines"

        def forward(self, x):
            return self.body(x) * self.scale

    return Net()


def names(pairs):
    return [name for name, _ in pairs]


def after(module, action):
    action(module)
    return names(module.named_children()), list(module.state_dict())


def gradients(module, library, **options):
    module(library.ones(2, 3)).sum().backward()
    module.zero_grad(**options)
    return [None if x.grad is None else x.grad.tolist() for x in module.parameters()]


def hooked(module, library):
    first = module.register_forward_hook(lambda _, inputs, output: output + 1)
    module.register_forward_hook(lambda _, inputs, output: output * 2, prepend=True)
    with module.body.register_forward_pre_hook(lambda _, inputs: inputs[0] * 3):
        results = [module.eval()(library.ones(1, 3)).tolist()]
    first.remove()
    return [*results, module(library.ones(1, 3)).tolist()]


USES = {
    "parameters": lambda m, _: names(m.named_parameters(prefix="p")),
    "duplicates": lambda m, _: names(m.named_parameters(remove_duplicate=False)),
    "own buffers": lambda m, _: names(m.named_buffers("b", False, False)),
    "children": lambda m, _: names(m.named_children()),
    "modules": lambda m, _: names(m.named_modules(prefix="m", remove_duplicate=False)),
    "memo": lambda m, _: names(m.named_modules({m.body})),
    "next": lambda m, _: (next(found := m.parameters()) is m.scale, len(list(found))),
    "apply": lambda m, _: m.apply(lambda each, seen=(order := []): seen.append(type(each).__name__)) is m and order,
    "get": lambda m, _: (m.get_parameter("again.bias") is m.again.bias, m.get_buffer("count") is m.count),
    "views": lambda m, _: (list(m._modules), list(m._parameters), list(m._buffers)),
    "state": lambda m, _: {k: x.requires_grad for k, x in m.state_dict(prefix="p.", keep_vars=True).items()},
    "loaded": lambda m, _: repr(m.load_state_dict(m.state_dict())),
    "lenient": lambda m, lib: tuple(m.load_state_dict({"x": lib.ones(1), "count": lib.ones(1)}, strict=False)),
    "assigned": lambda m, lib: (
        m.load_state_dict({"scale": lib.ones(3).double()}, strict=False, assign=True).unexpected_keys,
        str(m.scale.dtype)[-7:],
        m.scale.requires_grad,
    ),
    "train": lambda m, _: [each.training for each in m.train().modules()],
    "half": lambda m, _: [str(x.dtype)[-5:] for x in m.half().state_dict().values()],
    "like": lambda m, lib: m.to(lib.ones(1).double(), non_blocking=True).scale.element_size(),
    "dropped": gradients,
    "cleared": lambda m, lib: gradients(m, lib, set_to_none=False),
    "repr": lambda m, _: repr(m),
    "hooks": hooked,
    "set": lambda m, lib: after(m, lambda m: m.set_submodule("body.extra", lib.nn.PReLU())),
    "none": lambda m, _: after(m, lambda m: setattr(m, "body", None)),
    "delete": lambda m, _: after(m, lambda m: delattr(m, "scale")),
    "promoted": lambda m, lib: after(m, lambda m: setattr(m, "count", lib.nn.Parameter(lib.ones(1)))),
    "buffer": lambda m, _: after(m, lambda m: setattr(m, "count", m.scale * 2)) and m.count.requires_grad,
    "shallow": lambda m, _: ((twin := copy.copy(m)).scale is m.scale, twin.body is m.body, twin is m),
    "vector": lambda m, lib: (
        lib.nn.utils.vector_to_parameters(lib.arange(24.0), m.parameters()),
        lib.nn.utils.parameters_to_vector(m.parameters()).tolist(),
        lib.nn.utils.get_total_norm(m.parameters(), 1).item(),
    ),
}


@pytest.mark.parametrize("name", USES)
def test_use_of_a_module(name):
    assert USES[name](net(rushlight), rushlight) == USES[name](net(torch), torch)


@pytest.mark.parametrize("use", ["get_submodule", "get_parameter", "get_buffer", "__delattr__"])
def test_an_unknown_path_is_an_attribute_error(use):
    with pytest.raises(AttributeError, match="nothing"):
        getattr(net(rushlight), use)("nothing")


def test_a_models_own_method_goes_before_ours():
    model = load(from_source("def forward(self, x):\n    return x\ndef apply(self, x):\n    return x + 1\n"))
    assert model.apply(rushlight.ones(1)).item() == 2
    own = nn.Module()
    own.half = nn.ReLU()
    assert isinstance(own.half, nn.ReLU)


def test_extra_state():
    class Counting(nn.Module):
        calls = 0

        def get_extra_state(self):
            return {"calls": self.calls}

        def set_extra_state(self, state):
            self.calls = state["calls"]

    model = nn.Sequential(Counting())
    model.load_state_dict({"0._extra_state": {"calls": 3}})
    assert model.state_dict() == {"0._extra_state": {"calls": 3}}
    with pytest.raises(rushlight.Error, match="_extra_state"):
        model.load_state_dict({})


EDITS = {
    "slice": lambda c, _: c[1:],
    "reversed": lambda c, _: c[::-2],
    "item": lambda c, _: c[np.int64(-1)],
    "delete": lambda c, _: c.__delitem__(slice(0, 2)) or c,
    "pop": lambda c, _: (c.pop(1), c),
    "insert": lambda c, layers: (c.insert(1, layers.ELU()), c)[1],
    "assign": lambda c, layers: c.__setitem__(-1, layers.ELU()) or c,
    "sum": lambda c, _: c + c,
    "extend": lambda c, _: c.extend(c[:2]).append(c[0]),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
def test_sequences_of_modules(kind, edit):
    def edited(layers):
        modules = [layers.ReLU(), *[layers.Tanh()] * 2, layers.Linear(1, 2)]
        return repr(
            EDITS[edit](layers.Sequential(*modules) if kind == "Sequential" else layers.ModuleList(modules), layers)
        )

    assert edited(nn) == edited(torch.nn)


def test_dicts_and_lists_of_parameters():
    def contents(library):
        layers, one = library.nn, library.ones(1)
        modules = layers.ModuleDict([("b", layers.PReLU()), ("a", layers.ReLU())])
        modules.update({"c": modules.pop("b")})
        table = layers.ParameterDict({"z": one, "y": layers.Parameter(one * 2, False)})
        table.setdefault("x", one * 3)
        del table["z"]
        row = layers.ParameterList([one, one * 4]).append(one * 5)
        everything = layers.ModuleList([modules, table, row[1:]])
        listed = [(name, x.item(), x.requires_grad) for name, x in everything.named_parameters()]
        return listed, "a" in modules, "b" in modules, len(table), table.get("z"), row[-1].item()

    assert contents(rushlight) == contents(torch)


def test_a_parameter_shares_another_parameters_memory():
    first = nn.Parameter(rushlight.ones(2, 3))
    second = nn.Parameter(first.t(), requires_grad=False)
    nn.init.zeros_(first)
    assert second.tolist() == [[0, 0]] * 3 and first.requires_grad and nn.Parameter().shape == (0,)
    assert [isinstance(x, nn.Parameter) for x in (first, second, first * 1, first[0])] == [True, True, False, False]
    assert isinstance(copy.deepcopy(first), nn.Parameter) and isinstance(
        pickle.loads(pickle.dumps(first)), nn.Parameter
    )


@dataclasses.dataclass
class Output:
    value: rushlight.Tensor


def test_forward_gets_and_gives_the_callers_own_objects():
    class Caching(nn.Module):
        def forward(self, x, cache, *, notes):
            cache.append(x)
            notes["seen"] = isinstance(x, rushlight.Tensor)
            return Output(x)

    cache, notes = [], collections.OrderedDict()
    assert isinstance(Caching()(np.ones(1), cache, notes=notes), Output)
    assert len(cache) == 1 and notes == {"seen": True}


class Tapped(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LoRA(nn.Linear(2, 2), 1, 3.0), nn.Linear(2, 2)
        self.second.weight = self.first.base.weight
        self.register_buffer("cache", rushlight.ones(1), persistent=False)
        self.seen, self.lock, self.aliases = [], threading.Lock(), [self.second, self.second.bias]
        self.handle = self.second.register_forward_hook(self.keep)

    def keep(self, module, inputs, output):
        self.seen.append(module)

    def forward(self, x):
        return self.second(self.first(x))

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state):
        self.__dict__ = state
        self.lock = threading.Lock()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda both: pickle.loads(pickle.dumps(both))])
def test_a_copy_refers_only_to_its_own_parts(duplicate):
    original, x = Tapped().eval(), rushlight.ones(1, 2)
    nn.init.ones_(original.first.lora_B)
    optimizer = rushlight.optim.Adam(original.parameters())
    original.second.bias.sum().backward()
    optimizer.step()
    twin_optimizer, twin = duplicate((optimizer, original))
    result = twin(x)
    assert type(twin) is Tapped and not twin.second.training and twin.lock is not original.lock
    assert twin.seen == [twin.second] and original.seen == []
    assert twin.aliases[0] is twin.second and twin.aliases[1] is twin.second.bias is not original.second.bias
    assert twin.second.weight is twin.first.base.weight and not twin.second.weight.requires_grad
    assert twin_optimizer.state[twin.second.bias]["step"].item() == 1
    assert list(twin.state_dict()) == list(original.state_dict())
    twin.handle.remove()
    twin(x)
    assert_same(result.detach(), original(x).detach())
    assert len(twin.seen) == len(original.seen) == 1


def test_modules_for_tensordicts_pickle():
    module = nn.TensorDictSequential(nn.TensorDictModule(nn.Linear(2, 1), ["a"], [("b", "c")]))
    batch = rushlight.TensorDict({"a": rushlight.ones(3, 2)}, [3])
    assert pickle.loads(pickle.dumps(module))(batch.clone())["b", "c"].tolist() == module(batch)["b", "c"].tolist()


class Cyclic(nn.Module):
    def __init__(self, tie):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2))
        self.loaded = load(torch.nn.Sequential(torch.nn.ReLU()))
        self.marker = Output(None)
        tie(self)

    def keep(self, *_):
        self.marker.value = "called"

    def forward(self, x):
        return self.loaded(self.body(x))


CYCLES = {
    "attribute": lambda m: setattr(m, "method", m.keep),
    "own hook": lambda m: m.register_forward_hook(m.keep),
    "deep hook": lambda m: m.body[0].register_forward_pre_hook(m.keep),
    "listed child": lambda m: setattr(m, "listed", [m.body, m.body.register_forward_hook(m.keep)]),
    "shared child": lambda m: m.add_module("again", m.body).register_forward_hook(m.keep),
    "parent": lambda m: setattr(m.body[0], "parents", [m]),
    "loaded hook": lambda m: m.loaded[0].register_forward_hook(m.keep),
    "optimizer": lambda m: setattr(m, "optimizer", rushlight.optim.SGD(m.parameters())),
}


@pytest.fixture
def small_heap():
    """A collection then skips the objects that there already are."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.usefixtures("small_heap")
@pytest.mark.parametrize("cycle", CYCLES)
def test_a_cycle_is_collected_but_not_while_a_part_is_in_use(cycle):
    model = Cyclic(CYCLES[cycle])
    marker = weakref.ref(model.marker)
    outer = nn.Sequential(model)
    del model
    gc.collect()
    outer(rushlight.ones(2))
    assert marker().value == ("called" if "hook" in cycle or "listed" in cycle or "shared" in cycle else None)
    del outer
    gc.collect()
    assert marker() is None


@pytest.mark.usefixtures("small_heap")
def test_a_child_that_is_in_use_keeps_what_its_hook_needs():
    child = Cyclic(CYCLES["deep hook"]).body
    gc.collect()
    child(rushlight.ones(2))
    [hook] = child[0]._forward_pre_hooks.values()
    assert hook.__self__.marker.value == "called"
