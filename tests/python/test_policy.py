"""What the engine decides for itself depends on no name, changes no result, and is forgotten after a while."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn, randn

import rushlight
from oracle import MODES, assert_matches, from_source, load

# Dry runs and random numbers

DRAWS = {
    "dropout": "return torch.dropout(x, 0.5, True)",
    "like": "return x + torch.rand_like(x)",
    "constant_shape": "return x + torch.randn(32)",
    "in_place": "return x.clone().normal_()",
    "into_a_buffer": "return x + self.noise.uniform_()",
    "read_as_a_number": "return x * float(torch.rand(1)) + torch.rand(32)",
    "in_a_branch": "return x + torch.randperm(32) if bool(x.sum() > 0) else x",
    "with_an_assignment": "self.noise = self.noise + torch.bernoulli(x / 2)\n    return self.noise",
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dry_run", ["compile", "profile"])
@pytest.mark.parametrize("draw", DRAWS)
def test_a_dry_run_leaves_the_random_generator_alone(draw, dry_run, mode):
    module = from_source(f"def forward(self, x):\n    {DRAWS[draw]}", noise=nn.Buffer(torch.zeros(32)))

    def numbers(before_each_call):
        model, x, drawn = load(module, compile=mode == "compiled"), torch.ones(32), []
        rushlight.manual_seed(0)
        for _ in range(2):
            before_each_call(model, x)
            drawn += [model(x).tolist(), rushlight.rand(4).tolist()]
        return drawn

    plain = numbers(lambda model, x: None)
    assert plain[:2] != plain[2:]
    assert numbers(lambda model, x: getattr(model, dry_run)(x)) == plain


@pytest.mark.parametrize("dry_run", ["compile", "profile"])
def test_a_dry_run_that_fails_leaves_the_random_generator_alone(dry_run):
    model = load(from_source("def forward(self, x, index):\n    return torch.rand_like(x)[index]"))
    rushlight.manual_seed(0)
    first = rushlight.rand(4).tolist()
    rushlight.manual_seed(0)
    with pytest.raises(rushlight.Error, match="out of"):
        getattr(model, dry_run)(torch.ones(4), torch.tensor([9]))
    assert rushlight.rand(4).tolist() == first


# Names of buffers

NAMES = ["level", "running_mean", "running_var", "running_total", "num_batches_tracked"]
SWITCHES = {
    "as_saved": [],
    "eval": [False],
    "train": [True],
    "eval_train": [False, True],
    "twice": [False, True, False],
}


def smoother(name, mode, training):
    """Its calls on ones return 1/2, 3/4, 7/8 and so on."""
    source = f"def forward(self, x):\n    return self.{name}.mul_(0.5).add_(0.5 * x).clone()"
    module = from_source(source, **{name: nn.Buffer(torch.zeros(1))})
    return load(module.train(training), compile=mode == "compiled")


def step(model):
    return model(torch.ones(1)).item()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", NAMES)
def test_streams_share_no_buffer_whatever_its_name(name, mode):
    for training in (True, False):
        for label, switches in SWITCHES.items():
            model = smoother(name, mode, training)
            for switch in switches:
                model.train(switch)
            left, right = model.stream(), model.stream()
            assert [step(x) for x in (left, left, right, model, right)] == [0.5, 0.75, 0.5, 0.5, 0.75], label


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", NAMES)
def test_a_snapshot_holds_every_buffer_whatever_its_name(name, mode):
    for training in (True, False):
        model, snapshots = smoother(name, mode, training), []
        for switch in (training, False, True, False):
            snapshots.append((model.train(switch).snapshot(), step(model)))
        for switch in (False, True):
            for snapshot, following in snapshots:
                assert name in snapshot
                model.train(switch).restore(snapshot)
                assert step(model) == following


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("training", [True, False], ids=["saved_training", "saved_in_eval"])
class TestBatchNormStatistics:
    @pytest.fixture(autouse=True)
    def loaded(self, mode, training):
        self.module = nn.Sequential(nn.Conv1d(3, 4, 1), nn.BatchNorm1d(4)).requires_grad_(False).train(training)
        self.model, self.x = load(self.module, compile=mode == "compiled"), randn(4, 3, 5) + 3
        self.trained = copy.deepcopy(self.module).train()
        self.trained(self.x)

    def check(self, model, module):
        assert_matches(model.eval()(self.x), module.eval()(self.x))
        assert_matches(model.state_dict(), dict(module.state_dict()))

    @pytest.mark.parametrize("taken_training", [True, False])
    @pytest.mark.parametrize("restored_training", [True, False])
    def test_restoring_undoes_training(self, taken_training, restored_training):
        self.check(self.model, self.module)
        start = self.model.train(taken_training).snapshot()
        self.model.train()(self.x)
        self.check(self.model, self.trained)
        self.model.train(restored_training).restore(start)
        self.check(self.model, self.module)

    @pytest.mark.parametrize("learner", range(3), ids=["model", "first_stream", "second_stream"])
    def test_only_the_one_that_trains_learns(self, learner):
        self.check(self.model, self.module)
        models = [self.model, self.model.stream(), self.model.stream()]
        for model in models:
            self.check(model, self.module)
        models[learner].train()(self.x)
        for position, model in enumerate(models):
            self.check(model, self.trained if position == learner else self.module)


# Forgetting

STEADY_CALLS = 200


class Foldable(nn.Module):
    """Its plan is at its shortest only if every weight, buffer and number is taken as fixed."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8)
        self.direction, self.magnitude = nn.Parameter(randn(8, 8, 1, 1)), nn.Parameter(torch.ones(8, 1, 1, 1))
        self.mask, self.gain = nn.Buffer(torch.ones(8, 8, 1, 1)), 2.0

    def forward(self, x: Tensor, scale: float = 3.0, shift: int = 1, flag: bool = False):
        y = self.norm(self.conv(x)).relu()
        y = F.conv2d(y, torch._weight_norm(self.direction, self.magnitude, 0) * self.mask)
        y = y * y.mean().item() if flag else -y
        return (y * scale + shift).tanh() * self.gain

    @torch.jit.export
    def prune(self, channel: int):
        self.mask[channel] = 0.5


def a_float_varies(model, x):
    for i in range(30):
        model(x, scale=i / 8)


def an_int_varies(model, x):
    for i in range(30):
        model(x, shift=i)


def a_float_varies_for_long(model, x):
    for i in range(1000):
        model(x, scale=i / 8)


def a_float_varies_in_spells(model, x):
    for _ in range(3):
        a_float_varies(model, x)
        for _ in range(100):
            model(x)
    a_float_varies(model, x)


def an_attribute_varies(model, x):
    for i in range(30):
        model.gain = i / 8
        model(x)


def weights_are_loaded(model, x):
    for _ in range(30):
        model.load_state_dict({key: value * 0.99 for key, value in model.state_dict().items()})
        model(x)


def a_parameter_is_assigned(model, x):
    for _ in range(30):
        model.magnitude = model.magnitude * 1.01
        model(x)


def a_buffer_is_assigned(model, x):
    for _ in range(30):
        model.norm.running_mean = model.norm.running_mean + 0.01
        model.mask = model.mask * 0.99
        model(x)


def a_buffer_is_written_from_outside(model, x):
    for _ in range(30):
        model.norm.running_var.mul_(1.01)
        model(x)


def another_method_writes_a_buffer(model, x):
    for channel in range(8):
        model.prune(channel)
        model(x)


def it_trains(model, x):
    model.train()
    for _ in range(10):
        model(x)
    model.eval()


def modes_alternate(model, x):
    for _ in range(15):
        model.train()(x)
        model.eval()(x)


def it_is_fine_tuned(model, x):
    optimizer = rushlight.optim.SGD(model.requires_grad_().parameters(), lr=1e-3)
    for _ in range(10):
        model(x).sum().backward()
        optimizer.step()
        with rushlight.no_grad():
            model(x)
    model.requires_grad_(False)


def another_branch_comes_first(model, x):
    for i in range(30):
        model(x + i, flag=True)


def shapes_vary(model, x):
    for width in range(1, 80):
        model(torch.ones(1, 8, 2, width))


def calls_fail(model, x):
    for _ in range(30):
        with pytest.raises(rushlight.Error):
            model(x[:, :3])


def snapshots_are_restored(model, x):
    snapshots = [model.snapshot()]
    it_trains(model, x)
    snapshots.append(model.snapshot())
    for snapshot in snapshots * 15:
        model.restore(snapshot)
        model(x)


def a_stream_trains(model, x):
    it_trains(model.stream(), x)


def a_child_is_replaced(model, x):
    for _ in range(12):
        model.conv = model.conv.clone()
        model(x)


def a_hook_comes_and_goes(model, x):
    handle = model.conv.register_forward_hook(lambda *_: None)
    model(x)
    handle.remove()


HISTORIES = [
    a_float_varies, an_int_varies, a_float_varies_for_long, a_float_varies_in_spells, an_attribute_varies,
    weights_are_loaded, a_parameter_is_assigned, a_buffer_is_assigned, a_buffer_is_written_from_outside,
    another_method_writes_a_buffer, it_trains, modes_alternate, it_is_fine_tuned, another_branch_comes_first,
    shapes_vary, calls_fail, snapshots_are_restored, a_stream_trains, a_child_is_replaced, a_hook_comes_and_goes,
]  # fmt: skip


def steps(model, *arguments):
    return [(x.plan, x.operation, x.module, x.result, x.runs) for x in model.profile(*arguments).steps]


def check_forgets(*histories):
    module, x = Foldable().eval().requires_grad_(False), randn(1, 8, 6, 6)
    model = load(module)
    for history in histories:
        history(model, x)
    module.load_state_dict({key: torch.from_dlpack(value) for key, value in model.state_dict().items()})
    module.gain = model.gain
    want = module(x)
    for call in range(STEADY_CALLS):
        result = model(x)
        if call % 10 == 0:
            assert_matches(result, want, 1e-4, f"steady call {call}")
    assert steps(model, x) == steps(load(module), x)


@pytest.mark.parametrize("history", HISTORIES)
def test_steady_calls_bring_back_the_plan_of_a_fresh_model(history):
    check_forgets(history)


def test_steady_calls_bring_it_back_after_all_of_that():
    check_forgets(*HISTORIES)


# Fallbacks


def nested(name):
    """A tuple that is deeper than the result of a plan may be. The interpreter has no such bound."""
    return "(" * 70 + name + ",)" * 70


UNCONVERTIBLE = {
    "at_the_start": f"return {nested('x + 1')}",
    "after_a_plan": f"y = x * float(x.sum())\n    return {nested('y.tanh()')}",
    "in_a_branch": f"y = {nested('x + 1')} if bool(x.sum() > 0) else {nested('x')}\n    return y",
}


@pytest.mark.parametrize("realtime", [False, True])
@pytest.mark.parametrize("program", UNCONVERTIBLE)
def test_a_fallback_is_remembered_and_named(program, realtime):
    reference, x = from_source(f"def forward(self, x):\n    {UNCONVERTIBLE[program]}"), torch.ones(4)
    model = load(reference, realtime=realtime)
    model.compile(x)
    for calls in (1, STEADY_CALLS):
        for _ in range(calls):
            result = model(x)
        assert_matches(result, reference(x))
        fallback = next(plan for plan in model.profile(x).plans if "nested" in plan.reason)
        assert "Source.forward" in fallback.begins and "Source.forward" in fallback.ends


def test_a_fallback_for_want_of_memory_is_named():
    source = """
    def forward(self, x):
        for i in range(12):
            x = x + torch.full([200000], float(i))[:4]
        return x
    """
    model, x = load(from_source(source), max_memory=3 << 20), torch.ones(4)
    for _ in range(3):
        assert_matches(model(x), x + 66)
        profile = model.profile(x)
        # The constants don't fit together, so a plan would have to make them in turn, or keep only what it reads.
        is_interpreted = any(step.plan is None for step in profile.steps)
        assert is_interpreted == any("max_memory" in plan.reason for plan in profile.plans)
