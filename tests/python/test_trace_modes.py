"""A trace follows `train()` and `eval()`, module by module, also in a file.

PyTorch and Rushlight draw different numbers. So eager PyTorch judges the saved file as `torch.jit.load` runs it, from
the same seed, and Rushlight's own run is judged on which tensors it changes, and on whether it draws.
"""

import collections
import copy
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

import rushlight as rl
from command import export
from homecoming import DROPS, assert_close, build, sweep, tensors, torch_state

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def flags_of(model):
    return {path: module.training for path, module in model.named_modules()}


def switch(model, flags):
    for path, flag in flags.items():
        module = model
        for name in filter(None, path.split(".")):
            module = getattr(module, name)
        module.training = flag
    return model


def settings(model):
    """Both modes, frozen batch norm, dropout alone, and mixtures at random."""
    modules, draw = dict(model.named_modules()), random.Random(0)
    yield dict.fromkeys(modules, True)
    yield dict.fromkeys(modules, False)
    yield {path: "Norm" not in type(module).__name__ for path, module in modules.items()}
    yield {path: "Drop" in type(module).__name__ for path, module in modules.items()}
    yield {path: draw.random() < 0.5 for path in modules}


def seeded_call(model, inputs):
    torch.manual_seed(1)
    with torch.jit.optimized_execution(False):
        return tensors(model(**inputs))


def changed(state, start):
    return {name for name in start if not torch.equal(state[name], start[name])}


def assert_follows(model, inputs, path, *ours, all_flags=None):
    """The file at `path` and each of `ours` act as the model does in each setting."""
    start, theirs = copy.deepcopy(model.state_dict()), torch.jit.load(path)
    for flags in all_flags or settings(model):
        model.load_state_dict(start)
        theirs.load_state_dict(start, strict=False)
        want = seeded_call(switch(model, flags), inputs)
        draws = not torch.equal(torch.get_rng_state(), torch.manual_seed(1).get_state())
        state = copy.deepcopy(model.state_dict())
        assert_close(seeded_call(switch(theirs, flags), inputs), want)
        assert_close([theirs.state_dict()[name] for name in state], state)
        varies = draws and any(not torch.equal(want[0], tensors(model(**inputs))[0]) for _ in range(20))
        for module in (rl.load(path), *ours):
            module.load_state_dict(start)
            rl.manual_seed(2)
            got = tensors(switch(module, flags)(**inputs))
            after = torch_state(module)
            assert changed(after, start) == changed(state, start)
            if varies:
                assert any(not torch.equal(got[0], tensors(module(**inputs))[0]) for _ in range(40))
            else:
                assert_close([got, [after[name] for name in state]], [want, state])


@pytest.mark.parametrize("training", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", sweep("efficientnet", "gpt2"))
def test_library_models(name, training, tmp_path):
    model, draw = build(name)
    example, state, flags = draw(), copy.deepcopy(model.state_dict()), flags_of(model.train(training))
    generator = torch.get_rng_state()
    traced = rl.trace(model, (), example, threads=1)
    traced.save(tmp_path / "model.pt")
    assert torch.equal(torch.get_rng_state(), generator) and flags_of(model) == flags == flags_of(traced)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    torch.testing.assert_close(torch_state(traced), dict(state), rtol=0, atol=0)
    assert_follows(model, draw(), tmp_path / "model.pt", traced)


class Coded(nn.Module):
    """A module whose `forward` is the given function."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, x, *more):
        return self.function(self, x, *more)


def normed(function, **members):
    return Coded(function, norm=nn.BatchNorm1d(5), drop=nn.Dropout(0.5), fc=nn.Linear(4, 4), **members)


def attend(self, x):
    return F.scaled_dot_product_attention(x, x, x, dropout_p=0.5 if self.training else 0.0)


def held_in_eval(self, x):
    was = self.norm.training
    y = self.norm.eval()(x)
    self.norm.train(was)
    return self.norm(y)


IDIOMS = {
    "functional": lambda: normed(lambda self, x: F.dropout(self.norm(x), 0.5, self.training)),
    "branch": lambda: normed(lambda self, x: self.fc(x).sin() if self.training else self.fc(x * 2)),
    "identity_test": lambda: normed(lambda self, x: self.norm(x + 1 if self.training is True else x)),
    "attention": lambda: normed(attend),
    "in_place": lambda: nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5, inplace=True), nn.BatchNorm1d(5)),
    "other_dropouts": lambda: nn.Sequential(nn.Dropout1d(), nn.AlphaDropout(), nn.RReLU()),
    "stochastic_depth": lambda: nn.Sequential(torchvision.ops.StochasticDepth(0.5, "row"), nn.BatchNorm1d(5)),
    "instance_norm": lambda: nn.Sequential(nn.InstanceNorm1d(5, track_running_stats=True)),
    "spectral_norm": lambda: nn.Sequential(nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4))),
    "lstm": lambda: Coded(lambda self, x: self.rnn(x)[0], rnn=nn.LSTM(4, 3, 2, dropout=0.5)),
    "gru": lambda: Coded(lambda self, x: self.rnn(x)[0], rnn=nn.GRU(4, 3, 2, dropout=0.5)),
    "transformer": lambda: nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8, 0.3, batch_first=True)),
    "called_twice": lambda: normed(lambda self, x: self.norm(self.drop(self.norm(x))) + self.drop(x)),
    "reads_a_child": lambda: normed(lambda self, x: self.norm(x) * (2 if self.drop.training else 3)),
    "passes_its_mode": lambda: normed(
        lambda self, x: self.norm(self.child(x, self.training)), child=Coded(lambda _, x, on: x * 2 if on else x)
    ),
    "result_differs": lambda: normed(
        lambda self, x: self.norm(x) + len(self.child(x)), child=Coded(lambda self, x: (x + 1,) * (1 + self.training))
    ),
    "auxiliary_head": lambda: normed(lambda self, x: x + self.drop(self.norm(x)) if self.training else x),
    "standardised_weight": lambda: normed(lambda self, x: x @ F.batch_norm(self.fc.weight, None, None, training=True)),
    "switches_a_child": lambda: normed(held_in_eval),
    "always_drops": lambda: normed(lambda self, x: nn.Dropout(0.5)(F.dropout(self.norm(x), 0.5))),
    "scripted_child": lambda: nn.Sequential(torch.jit.script(nn.BatchNorm1d(5)), nn.Dropout()),
}


@pytest.mark.parametrize("start", ["eval", "train", "mixed"])
@pytest.mark.parametrize("name", IDIOMS)
def test_idioms(name, start, tmp_path):
    model = nn.Sequential(nn.Linear(4, 4), IDIOMS[name](), nn.BatchNorm1d(5)).train(start != "eval")
    model[2].train(start == "train")
    flags = flags_of(model)
    traced = rl.trace(model, torch.randn(6, 5, 4), threads=1)
    traced.save(tmp_path / "model.pt")
    assert flags_of(model) == flags
    assert_follows(model, {"input": torch.randn(7, 5, 4)}, tmp_path / "model.pt", traced)


def test_a_child_that_reads_its_parent(tmp_path):
    model = normed(lambda self, x: self.norm(self.child(x)), child=Coded(lambda _, x: x * (1 + model.training) + 1))
    rl.trace(model.eval(), torch.randn(6, 5, 4)).save(tmp_path / "model.pt")
    assert_follows(model, {"x": torch.randn(6, 5, 4)}, tmp_path / "model.pt")


def test_a_mixture_that_no_file_holds_raises_there_and_is_traced_when_live(tmp_path):
    def leaking(self, x):
        self.scale = 1 + self.training
        return x

    model = Coded(
        lambda self, x: self.norm(self.first(x) * self.first.scale), first=Coded(leaking), norm=nn.BatchNorm1d(5)
    )
    traced, x = rl.trace(model.eval(), torch.randn(6, 5, 4)), torch.randn(6, 5, 4)
    traced.save(tmp_path / "model.pt")
    loaded = rl.load(tmp_path / "model.pt")
    for each in (model, traced, loaded):
        each.train().norm.eval()
    with pytest.raises(rl.ModelError, match="module first is in train mode and module norm is in train mode"):
        loaded(x)
    assert_close(traced(x), model(x))
    traced.save(tmp_path / "model.pt")
    assert_follows(model, {"x": x}, tmp_path / "model.pt", all_flags=[flags_of(model), *list(settings(model))[:2]])


def test_the_other_mode_is_traced_once_and_only_when_wanted():
    runs = []
    model = normed(lambda self, x: (runs.append(self.training), self.norm(x))[1]).eval()
    traced = rl.trace(model, torch.randn(6, 5, 4), dynamic={"x": [0]}).eval()
    traced(torch.randn(3, 5, 4))
    assert runs == [False]
    for mode in (True, False, True):
        traced.train(mode)(torch.randn(3, 5, 4))
    traced.norm.eval()
    traced(torch.randn(3, 5, 4))
    assert runs == [False, True]


@pytest.mark.parametrize(
    "derive", [copy.deepcopy, rl.Module.stream, rl.Module.double, lambda traced: rl.nn.Sequential(traced)]
)
def test_what_is_made_from_a_trace_follows_too(derive):
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(5)).eval(), torch.randn(6, 5, 4)
    derived = derive(rl.trace(model, x))
    x = x.to(torch.from_dlpack(derived.parameters()[0]).dtype)
    assert_close(derived.train()(x), model.to(x.dtype).train()(x))


@pytest.mark.parametrize("derive", [lambda part: part, copy.deepcopy, rl.nn.Sequential])
def test_a_part_of_a_trace_follows_on_its_own(derive):
    model, x = nn.Sequential(nn.Sequential(nn.BatchNorm1d(5)), nn.Linear(4, 2)).eval(), torch.randn(6, 5, 4)
    traced = rl.trace(model, x)
    assert_close(derive(traced[0]).train()(x), model[0].train()(x))


def test_a_part_that_outlives_its_trace_raises_in_the_other_mode():
    part = rl.trace(nn.Sequential(nn.BatchNorm1d(5)).eval(), torch.randn(6, 5, 4))[0]
    with pytest.raises(rl.ModelError, match="while the whole trace is alive"):
        part.train()(torch.randn(6, 5, 4))


def test_paths_for_several_sizes(tmp_path):
    def padded(self, x):
        return self.drop(self.norm(F.pad(x, (0, 1)) if x.shape[2] % 2 else x))

    model = nn.Sequential(normed(padded), nn.BatchNorm1d(5)).eval()
    traced = rl.trace(model, torch.randn(6, 5, 4))
    traced.train()(torch.randn(6, 5, 3))
    traced.save(tmp_path / "model.pt")
    for size in (7, 8):
        assert_follows(model, {"input": torch.randn(6, 5, size)}, tmp_path / "model.pt", traced)


def test_an_example_too_small_for_batch_norm(tmp_path):
    model = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3)).eval()
    traced = rl.trace(model, torch.randn(1, 4))
    traced.save(tmp_path / "model.pt")
    assert_follows(model, {"input": torch.randn(6, 4)}, tmp_path / "model.pt", traced)
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        traced.train()(torch.randn(1, 4))


def test_results_that_differ_in_structure(tmp_path):
    outputs = collections.namedtuple("Outputs", "main aux")
    model = normed(lambda self, x: outputs(self.norm(x), self.fc(x)) if self.training else self.norm(x))
    traced, x = rl.trace(model.eval(), torch.randn(6, 5, 4)), torch.randn(6, 5, 4)
    traced.save(tmp_path / "model.pt")
    assert_follows(model, {"x": x}, tmp_path / "model.pt", traced)
    assert rl.load(tmp_path / "model.pt").train()(x).aux.shape == (6, 5, 4)


def needs_targets(self, x):
    assert not self.training, "training needs targets"
    return x + 1


def assigns_a_buffer(self, x):
    if self.training:
        self.norm.running_mean = x.mean((0, 2))
    return x + 1


@pytest.mark.parametrize(
    ("function", "error", "reason"),
    [
        (needs_targets, AssertionError, "training needs targets"),
        (assigns_a_buffer, rl.UnsupportedError, "assigns its buffer"),
        (lambda self, x: x + (random.random() if self.training else 1), rl.UnsupportedError, "Python or NumPy"),
        (lambda self, x: x + (np.random.rand() if self.training else 1), rl.UnsupportedError, "Python or NumPy"),
    ],
)
def test_a_mode_that_cannot_be_traced_raises(function, error, reason, tmp_path):
    model, x = normed(function).eval(), torch.randn(6, 5, 4)
    mean, generators = model.norm.running_mean, (random.getstate(), np.random.get_state()[1:3])
    traced = rl.trace(model, x)
    traced.save(tmp_path / "model.pt")
    with pytest.raises(error, match=reason):
        traced.train()(x)
    assert_close(traced.eval()(x), x + 1)
    for load, raised in ((rl.load, rl.ModelError), (torch.jit.load, torch.jit.Error)):
        loaded = load(tmp_path / "model.pt")
        assert_close(loaded(x), x + 1)
        with pytest.raises(raised, match=f"the model is in eval mode. Tracing it in train mode failed.*{reason}"):
            loaded.train()(x)
    assert model.norm.running_mean is mean
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1:3]), generators)


def test_a_mode_that_cannot_be_saved_is_left_out_of_the_file(tmp_path):
    model, x = normed(lambda self, x: self.norm(x).view(torch.int32)).eval(), torch.randn(6, 5, 4)
    traced = rl.trace(model, x)
    traced.save(tmp_path / "model.pt")
    with pytest.raises(rl.ModelError, match="Its other modes couldn't be saved"):
        rl.load(tmp_path / "model.pt").train()(x)
    assert_close(torch.from_dlpack(traced.train()(x)).view(torch.float32), model.train()(x).view(torch.float32))


def test_an_interruption_is_not_taken_for_a_fault_of_the_mode():
    interruptions = [KeyboardInterrupt]

    def interrupted(self, x):
        if self.training and interruptions:
            raise interruptions.pop()
        return self.norm(x)

    model, x = normed(interrupted).eval(), torch.randn(6, 5, 4)
    traced = rl.trace(model, x)
    with pytest.raises(KeyboardInterrupt):
        traced.train()
    assert_close(traced.clone().train()(x), model.train()(x))


def test_a_function_follows_the_modules_that_it_calls():
    norm, x = nn.BatchNorm1d(5).eval(), torch.randn(6, 5, 4)
    traced = rl.trace(lambda x: norm(x) + 1, x)
    for mode in (True, False):
        assert_close(traced.train(mode)(x), norm.train(mode)(x) + 1)


class Own(rl.nn.Module):
    def __init__(self, inner=None):
        super().__init__()
        self.norm, self.inner = rl.nn.BatchNorm1d(5), inner

    def forward(self, x):
        x = rl.nn.functional.dropout(self.norm(x), 0.5, self.training)
        x = x.sin() if self.training else x * 2
        return x if self.inner is None else self.inner(x)


@pytest.mark.parametrize("training", [False, True])
def test_hand_written_modules(training, tmp_path):
    model, x = Own(Own()).train(training), rl.randn(6, 5, 4)
    flags, state = flags_of(model), torch_state(model)
    traced = rl.trace(model, x)
    traced.save(tmp_path / "traced.pt")
    assert flags_of(model) == flags
    torch.testing.assert_close(torch_state(model), state, rtol=0, atol=0)
    model(x)
    model.save(tmp_path / "saved.pt")
    for flags in settings(model):
        results = []
        for each in (model, traced, rl.load(tmp_path / "traced.pt"), rl.load(tmp_path / "saved.pt")):
            each.load_state_dict(state)
            rl.manual_seed(1)
            results.append([tensors(switch(each, flags)(x)), torch_state(each)])
            assert_close(results[-1], results[0])


def averaging(self, x):
    if self.training:
        with torch.no_grad():
            self.norm.running_mean.lerp_(x.mean((0, 2)), 0.5)
            self.fc.weight.clamp_(-0.3, 0.3)
            self.fc.bias[0] = x[0, 0, 0]
    return self.fc(x) - self.norm.running_mean[:, None]


def partly_frozen(self, x):
    with torch.set_grad_enabled(False):
        frozen, row = self.fc(x), x[0].sin()
        with torch.enable_grad():
            free = x * frozen
    return (self.norm(frozen) + free).mul_(x) * row


@pytest.mark.parametrize(
    "make",
    [nn.Tanh, IDIOMS["spectral_norm"], lambda: normed(averaging), lambda: normed(partly_frozen)],
    ids=["plain", "spectral_norm", "averaging", "partly_frozen"],
)
def test_gradients_in_train_mode_after_loading(make, tmp_path):
    model, x = nn.Sequential(nn.Conv1d(5, 5, 1), nn.BatchNorm1d(5), make()).eval(), torch.randn(6, 5, 4)
    rl.trace(model, x).save(tmp_path / "model.pt")
    loaded = rl.load(tmp_path / "model.pt").requires_grad_()
    for each in (loaded, model) * 2:
        each.train()(x)[0].sin().sum().backward()
    assert_close(torch_state(loaded), model.state_dict())
    assert_close([p.grad for p in loaded.parameters()], [p.grad for p in model.parameters()])


def test_a_file_with_one_mode_built_in_warns(tmp_path):
    torch.jit.trace(nn.Dropout().eval(), torch.ones(3)).save(tmp_path / "model.pt")
    with pytest.warns(UserWarning, match="recorded in eval mode"):
        rl.load(tmp_path / "model.pt").train()


def test_a_standardised_weight_is_no_built_in_mode(tmp_path):
    model, x = IDIOMS["standardised_weight"](), torch.randn(6, 5, 4)
    rl.trace(model, x).save(tmp_path / "model.pt")
    assert_close(rl.load(tmp_path / "model.pt").eval()(x), model.eval()(x))  # A warning would be an error.


def test_a_new_path_through_a_replaced_module_raises():
    traced = rl.trace(nn.Sequential(Coded(lambda _, x: x + 1 if len(x) > 2 else x - 1)), torch.ones(3))
    traced[0] = rl.nn.Sequential(traced[0], rl.nn.Tanh())
    with pytest.raises(rl.UnsupportedError, match="'0' has been replaced"):
        traced(torch.ones(2))
    assert_close(traced(torch.ones(3)), torch.full((3,), 2.0).tanh())


@pytest.mark.full
def test_the_export_command(tmp_path):
    model, _ = build("timm_efficientnet")
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    (tmp_path / "net.py").write_text(f"import timm\nnet = timm.create_model('test_efficientnet', **{DROPS})")
    export("net.py:net --weights weights.pt --random 1x3x32x32 --dynamic 0,2,3", tmp_path)
    assert_follows(model, {"x": torch.randn(4, 3, 64, 48)}, tmp_path / "model.pt")
