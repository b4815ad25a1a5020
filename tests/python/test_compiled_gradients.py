"""Gradients in plans: inside a model, and as a backward plan behind one entry of the tape."""

import copy
import gc
import itertools
import random
import weakref

import numpy as np
import pytest
import torch

import rushlight
from oracle import MODES, as_torch, assert_matches, from_source, load, saved
from random_programs import SHAPE, GradientProgram


def contestants(module):
    """PyTorch's copy of a scripted module and our two, each with its library and with its parameters trainable."""
    with saved(module) as path:
        found = {"torch": (torch, torch.jit.load(path))}
        for mode in MODES:
            found[mode] = rushlight, rushlight.load(path, threads=1, compile=mode == "compiled").requires_grad_()
    return found


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return as_torch(value.detach()).clone() if hasattr(value, "detach") else value


def assert_same_story(module, story, tolerance=None):
    """`story(library, model)` gives the same in all three, also the second time, when the plans exist."""
    told = {}
    for name, (library, model) in contestants(torch.jit.script(module)).items():
        torch.manual_seed(0)
        with torch.jit.optimized_execution(False):
            told[name] = [plain(story(library, model)) for _ in range(2)]
    for mode in MODES:
        assert_matches(told[mode], told["torch"], tolerance, mode)


def leaf(library, *shape):
    return library.as_tensor(torch.randn(shape)).requires_grad_()


def raises(action):
    try:
        action()
    except RuntimeError:
        return True
    return False


ENERGY = """
def energy(self, x):
    return torch.tanh((x[:, None] - x).square().sum(-1).add(1).rsqrt() @ self.weight).sum()
"""
CLOSED = {
    "grad": """
        x = x.detach().requires_grad_(True)
        return torch.autograd.grad([self.energy(x)], [x])[0]
    """,
    "the caller's tensor becomes a leaf": """
        x.requires_grad_(True)
        return torch.autograd.grad([self.energy(x)], [x])[0]
    """,
    "backward": """
        x.requires_grad_(True)
        y = x * 2
        y.retain_grad()
        self.energy(y).backward()
        return x.grad, y.grad
    """,
    "a second derivative": """
        x = x.detach().requires_grad_(True)
        g = torch.autograd.grad([self.energy(x)], [x], create_graph=True)[0]
        assert g is not None
        return torch.autograd.grad([g.square().sum()], [x])[0]
    """,
    "a leaf made of a constant, as for a stress": """
        strain = torch.zeros(3, 3).requires_grad_(True)
        return torch.autograd.grad([self.energy(x + x @ strain)], [strain])[0]
    """,
    "writes and slices": """
        x = x.detach().requires_grad_(True)
        y = torch.zeros(5, 3)
        y[:, :2] = x[:, 1:] * x[:, :1]
        y[1:].mul_(x[:4]).relu_()
        return torch.autograd.grad([self.energy(y + x)], [x])[0]
    """,
}


def closed(name):
    body = CLOSED[name].replace("\n    ", "\n").rstrip()
    return from_source(ENERGY + "def forward(self, x):" + body, weight=torch.nn.Buffer(torch.randn(5, 2)))


@pytest.mark.parametrize("name", CLOSED)
def test_a_gradient_inside_a_model_is_part_of_its_one_plan(name, plans_made):
    def story(library, model):
        x = library.as_tensor(torch.randn(5, 3))
        return model(x), x.requires_grad, x.grad

    assert_same_story(closed(name), story)
    assert plans_made() == 1


@pytest.mark.parametrize("name", CLOSED)
def test_such_a_model_takes_the_same_tensor_again(name):
    def story(library, model):
        x = library.as_tensor(torch.randn(5, 3))
        return [plain([model(x), x.grad]) for _ in range(3)]

    assert_same_story(closed(name), story)


def test_work_whose_gradient_nobody_reads_is_dropped():
    def products(wanted):
        model = from_source(f"""
            def forward(self, a, b):
                a, b = a.detach().requires_grad_(True), b.detach().requires_grad_(True)
                return torch.autograd.grad([(a @ b).sin().sum()], [a, b])[:{wanted}]
        """)
        steps = load(model).profile(torch.randn(9, 9), torch.randn(9, 9)).steps
        return sum(step.operation.startswith("linear") for step in steps)

    assert (products(1), products(2)) == (2, 3)


class Forces(torch.nn.Module):
    def __init__(self, reading):
        super().__init__()
        self.reading = reading
        self.net = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.SiLU(), torch.nn.Linear(8, 1))

    def forward(self, data: dict[str, torch.Tensor]):
        data["x"].requires_grad_(True)
        data["offsets"] = data["x"][1:] - data["x"][:-1]
        data["energies"] = self.net(data["offsets"])
        count = 3
        if self.reading == "an input":
            count = int(data["count"].max()) + 1
        elif self.reading == "a result":
            count = int(data["energies"].isfinite().sum()) - 1
        data["energy"] = data["energies"][:count].sum()
        of_x, of_offsets = torch.autograd.grad([data["energy"]], [data["x"], data["offsets"]], create_graph=True)
        assert of_x is not None and of_offsets is not None
        return data["energy"], of_x, of_offsets


@pytest.mark.parametrize("reading", ["nothing", "an input", "a result"])
def test_a_force_field_trains_on_its_forces(reading):
    def story(library, model):
        results = model({"x": library.as_tensor(torch.randn(5, 3)), "count": library.tensor([0, 2])})
        sum(result.square().sum() for result in results).backward()
        return results, [weight.grad for weight in model.parameters()]

    assert_same_story(Forces(reading), story)


def test_a_read_of_an_inputs_integers_is_a_guard(plans_made):
    reference = Forces("an input").requires_grad_(False)
    model, x = load(reference), torch.randn(40, 3)
    made = []
    for count in [1, 1, 2, 1, *range(30)]:
        want, got = (each({"x": x.clone(), "count": torch.tensor([0, count])}) for each in (reference, model))
        assert_matches(plain(got), plain(want))
        made.append(plans_made())
    assert made[:4] == [1, 0, 1, 0]


class Heads(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.head, self.apart = (torch.nn.Linear(4, 4) for _ in range(3))

    def forward(self, x):
        features = torch.tanh(self.trunk(x))
        part = features[:, 1:3]
        return self.head(features.exp()).sin() + part.square().sum(), features, part, self.apart(x).sigmoid()


def gradient_of_an_earlier_result(library, model):
    y, features, part, _ = model(leaf(library, 2, 4))
    return library.autograd.grad([y.sum()], [features, part])


def retained_gradients(library, model):
    y, features, part, _ = model(leaf(library, 2, 4))
    features.retain_grad()
    part.retain_grad()
    y.sum().backward()
    return features.grad, part.grad


def second_derivative_at_an_earlier_result(library, model):
    x = leaf(library, 2, 4)
    y, features, _, _ = model(x)
    first = library.autograd.grad([y.sum()], [features, x], create_graph=True)
    return library.autograd.grad([first[0].square().sum() + first[1].square().sum()], [features, x])


def separate_losses_need_no_retained_graph(library, model):
    x = leaf(library, 2, 4)
    y, _, _, other = model(x)
    y.sum().backward()
    before = model.apart.weight.grad is None
    other.sum().backward()
    return x.grad, before, raises(other.sum().backward)


def rows_of_a_jacobian(library, model):
    x = leaf(library, 2, 4)
    y = model(x)[0]
    return [library.autograd.grad([y[i, j]], [x], retain_graph=True) for i in range(2) for j in range(4)]


def overwritten_results(library, model):
    y, features, _, other = model(leaf(library, 2, 4))
    y.mul_(2)
    fine = raises(lambda: y.sum().backward(retain_graph=True))
    features.mul_(2)
    return fine, raises(other.sum().backward), raises(y.sum().backward)


def overwritten_weights(library, model):
    y, _, _, other = model(leaf(library, 2, 4))
    with library.no_grad():
        model.head.weight.mul_(0.5)
        model.apart.bias.add_(1)
    return raises(other.sum().backward), raises(y.sum().backward)


def calls_that_feed_each_other(library, model):
    y = x = leaf(library, 2, 4)
    for _ in range(3):
        y, _, _, other = model(y)
    (y * other).sum().backward()
    return x.grad, [weight.grad for weight in model.parameters()]


def frozen_between_the_passes(library, model):
    x = leaf(library, 2, 4)
    for weight in model.parameters():
        weight.requires_grad_(False)
    y = model(x)[0]
    for weight in model.parameters():
        weight.requires_grad_(True)
    y.sum().backward()
    return x.grad, model.head.weight.grad


@pytest.mark.parametrize(
    "story",
    [
        gradient_of_an_earlier_result,
        retained_gradients,
        second_derivative_at_an_earlier_result,
        separate_losses_need_no_retained_graph,
        rows_of_a_jacobian,
        overwritten_results,
        overwritten_weights,
        calls_that_feed_each_other,
        frozen_between_the_passes,
    ],
)
def test_a_plan_on_the_tape_behaves_as_its_operators_would(story):
    assert_same_story(Heads(), story)


@pytest.mark.parametrize("written_inside", [False, True])
def test_a_written_view_of_a_whole_tensor_has_a_gradient_of_its_own(written_inside):
    def story(library, model):
        base, view = model(leaf(library, 2))
        view.mul_(2)
        return library.autograd.grad([view.sum() + 10 * base.sum()], [view, base])

    write = "view.mul_(3)" if written_inside else "pass"
    source = f"def forward(self, x):\n    base = x * 1\n    view = base.view(2)\n    {write}\n    return base, view"
    assert_same_story(from_source(source), story)


def test_training_makes_one_forward_and_one_backward_plan(plans_made):
    layers = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU(inplace=True), torch.nn.Dropout()
    model = load(torch.nn.Sequential(*layers)).requires_grad_()
    optimizer = rushlight.optim.Adam(model.parameters())
    plans = []
    for _ in range(80):
        optimizer.zero_grad()
        model(rushlight.randn(2, 3, 8, 8)).square().sum().backward()
        optimizer.step()
        plans.append(plans_made())
    assert plans[0] == 2 and sum(plans) <= 4 and not any(plans[2:])


def test_a_backward_pass_outlives_its_model():
    reference, x = Heads(), torch.randn(2, 4, requires_grad=True)
    reference(x)[0].sum().backward()
    ours = rushlight.tensor(x.detach(), requires_grad=True)
    y = load(reference)(ours)[0]
    gc.collect()
    y.sum().backward()
    assert_matches(ours.grad, x.grad)


def test_a_result_keeps_alive_only_the_calls_that_it_depends_on():
    source = "def forward(self, x, previous):\n    features = x * self.weight\n    return features * previous, features"
    model = load(from_source(source, weight=torch.nn.Parameter(torch.ones(3)))).requires_grad_()
    frames, features = [], rushlight.ones(3)
    for _ in range(5):
        frame = np.ones(3, np.float32)
        frames.append(weakref.ref(frame))
        _, features = model(frame, features)
    del frame, _
    assert [frame() is not None for frame in frames] == [False] * 4 + [True]


LAYERS = {
    "lstm": lambda: (torch.nn.LSTM(5, 11, 2, bidirectional=True), [(7, 3, 5)]),
    "lstm without biases": lambda: (torch.nn.LSTM(5, 40, bias=False, batch_first=True), [(2, 9, 5)]),
    "gru": lambda: (torch.nn.GRU(5, 19, 2, bidirectional=True), [(7, 3, 5)]),
    "layer norm": lambda: (torch.nn.LayerNorm((3, 21)), [(2, 5, 3, 21)]),
    "attention": lambda: (torch.nn.MultiheadAttention(12, 3, batch_first=True), [(2, 7, 12), (2, 9, 12), (2, 9, 12)]),
    "winograd": lambda: (torch.nn.Conv2d(17, 22, 3, padding=1), [(3, 17, 23, 26)]),
    "dilated winograd": lambda: (torch.nn.Conv2d(16, 16, 3, padding=(0, 3), dilation=2), [(2, 16, 20, 30)]),
    "winograd in slices": lambda: (torch.nn.Conv2d(250, 250, 3, padding=1), [(7, 250, 16, 16)]),
}


def tensors_of(result):
    return [y for item in result for y in tensors_of(item)] if isinstance(result, tuple) else [result]


class Unweighted(torch.nn.Module):
    def __init__(self, attention):
        super().__init__()
        self.attention = attention

    def forward(self, q, k, v):
        return self.attention(q, k, v, need_weights=False)[0]


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", LAYERS)
def test_the_kernels_of_backward_passes(name, order):
    layer, shapes = LAYERS[name]()
    layer = Unweighted(layer) if name == "attention" else layer
    inputs = [torch.randn(shape) for shape in shapes]

    def gradients(library, model, dtype):
        xs = [library.as_tensor(x.to(dtype)).requires_grad_() for x in copy.deepcopy(inputs)]
        wanted = [*xs, *model.parameters()]
        loss = sum(y.sin().sum() for y in tensors_of(model(*xs)))
        if order == 2:
            loss = sum(g.square().sum() for g in library.autograd.grad([loss], xs, create_graph=True))
        return [as_torch(g).float() for g in library.autograd.grad([loss], wanted)]

    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        want = gradients(torch, copy.deepcopy(layer).double(), torch.float64)
    traced = torch.jit.trace(layer, tuple(inputs), check_trace=False)
    for mode in MODES:
        model = load(traced, threads=2, compile=mode == "compiled").requires_grad_()
        assert_matches(gradients(rushlight, model, torch.float32), want, 3e-5, mode)


@pytest.mark.parametrize(
    ("queries", "keys", "key_heads", "masking"),
    [
        *itertools.product([1, 7, 100, 200], [1, 19, 130], [4], [None, "causal", "rows"]),
        (9, 9, 2, None),
        (9, 5, 1, "rows"),
    ],
)
def test_the_gradient_of_attention(queries, keys, key_heads, masking):
    inputs = torch.randn(2, queries, 4, 10), torch.randn(2, keys, key_heads, 10), torch.randn(2, keys, key_heads, 6)
    mask = torch.rand(2, 1, queries, keys) < 0.7
    mask[0, 0, 0] = False
    weights = torch.randn(2, 4, queries, 6)

    def gradients(library):
        xs = [library.as_tensor(x.clone()).requires_grad_() for x in inputs]
        y = library.nn.functional.scaled_dot_product_attention(
            *(x.transpose(1, 2) for x in xs),
            attn_mask=library.as_tensor(mask) if masking == "rows" else None,
            is_causal=masking == "causal",
            enable_gqa=key_heads != 4,
        )
        found = library.autograd.grad([y], xs, [library.as_tensor(weights)])
        return torch.cat([as_torch(g).flatten() for g in found])

    assert_matches(gradients(rushlight), gradients(torch))


def passes_through(library, model, seed):
    """Calls the model, and takes gradients in several ways. An error ends the story."""
    choices, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    story = []

    def whole_numbers(shape):
        return library.as_tensor(torch.randint(-3, 4, tuple(shape), generator=generator).float())

    try:
        for _ in range(2):
            leaves = [whole_numbers(SHAPE).requires_grad_() for _ in range(2)]
            a, b = leaves[0] + 0, choices.choice([leaves[1] + 0, leaves[0] * 2, whole_numbers(SHAPE)])
            results = model(a, b, 1)
            story.append(plain([results, [y.requires_grad for y in results], a, b]))
            tracked = [y for y in [*results, a, b] if y.requires_grad]
            for create_graph in (False, True):
                outputs = choices.sample(tracked, choices.randint(1, len(tracked)))
                given = [whole_numbers(y.shape) for y in outputs]
                options = {"retain_graph": True, "allow_unused": True}
                found = library.autograd.grad(outputs, leaves, given, create_graph=create_graph, **options)
                if again := [g.sum() for g in found if g is not None and g.requires_grad]:
                    found = [*found, *library.autograd.grad(again, leaves, **options)]
                elif create_graph:
                    found = [*found, None, None]
                story.append([torch.zeros(SHAPE) if g is None else plain(g) for g in found])
                if library is rushlight:
                    story.append(("inner", plain(library.autograd.grad(outputs, tracked, given, **options))))
            model.held = model.held.detach().clone()
            model.buffer = model.buffer.detach().clone()
    except RuntimeError:
        story.append("error")
    return story


@pytest.mark.parametrize(
    "first", [*range(0, 200, 50), *(pytest.param(n, marks=pytest.mark.full) for n in range(200, 4000, 50))]
)
def test_random_programs(first):
    finished = 0
    for seed in range(first, first + 50):
        torch.manual_seed(seed)
        program = GradientProgram(seed)
        state = {name: torch.randint(-4, 5, SHAPE).float() for name in ("buffer", "held")}
        module = from_source(program.source, buffer=torch.nn.Buffer(state["buffer"]), held=state["held"])
        with torch.jit.optimized_execution(False):
            told = {name: passes_through(*pair, seed) for name, pair in contestants(module).items()}
        assert_matches(told["compiled"], told["interpreted"], where=f"seed {seed}\n{program.source}\n")
        if not any(isinstance(story[-1], str) for story in told.values()):
            ours = [part for part in told["compiled"] if not isinstance(part, tuple)]
            assert_matches(ours, told["torch"], where=f"seed {seed}, beside PyTorch\n{program.source}\n")
            finished += 1
    assert finished >= 10


def test_a_long_chain_of_taped_passes_is_freed_without_recursion():
    model = load(from_source("def forward(self, x):\n    return x.sin().sum()"))
    x = rushlight.ones(2, requires_grad=True)
    for _ in range(30_000):
        x = x - rushlight.autograd.grad([model(x)], [x], create_graph=True)[0]
    assert x.requires_grad
    del x
