"""Autograd, optimizers and whole training runs, against PyTorch."""

import copy

import pytest
import torch

import models
import rushlight
from oracle import from_source, load
from rushlight import nn, optim
from saving import assert_same


def with_views_and_writes(x, y):
    z = x * 2
    z[1:, :2] += y
    z.t()[0].mul_(y[0])
    z[z > 1] = 0.5
    for _ in range(int((x > 0).sum()) % 3 + 1):
        z = z.tanh() + z.view(-1)[1]
    return z.detach() * z


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scripted", [False, True])
def test_gradients_through_views_writes_and_loops(dtype, scripted):
    theirs = [torch.randn(shape, dtype=getattr(torch, dtype), requires_grad=True) for shape in ((3, 3), (2,))]
    ours = [rushlight.tensor(x.detach(), requires_grad=True) for x in theirs]
    (load(with_views_and_writes) if scripted else with_views_and_writes)(*ours).sum().backward()
    with_views_and_writes(*theirs).sum().backward()
    assert_same([x.grad for x in ours], [x.grad for x in theirs])


def test_an_overwritten_saved_tensor_is_an_error():
    y = rushlight.ones(2, requires_grad=True).exp()
    y.add_(1)
    with pytest.raises(rushlight.Error, match="overwritten"):
        y.sum().backward()


def test_no_grad():
    x = rushlight.ones(2, requires_grad=True)
    with rushlight.no_grad():
        assert not (x * 2).requires_grad
    assert (x * 2).requires_grad and not x.detach().requires_grad


def test_forces_from_inside_a_model():
    model = from_source("""
        def forward(self, positions):
            positions = positions.detach().requires_grad_(True)
            energy = (positions[:, None] - positions).square().sum(-1).add(1).rsqrt().sum()
            gradient = torch.autograd.grad([energy], [positions])[0]
            assert gradient is not None
            return energy, -gradient
    """)
    x = torch.randn(5, 3)
    assert_same(load(model)(x), model(x))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.1, "weight_decay": 0.01}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
        ("Adam", {"lr": 0.05, "weight_decay": 0.1, "amsgrad": True}),
        ("AdamW", {"lr": 0.05, "betas": (0.8, 0.9)}),
    ],
)
@pytest.mark.parametrize(
    ("schedule", "arguments"), [("StepLR", (2, 0.5)), ("CosineAnnealingLR", (5, 1e-3)), ("LinearLR", (0.2, 1.0, 3))]
)
def test_optimizers_follow_pytorch_across_a_restart(tmp_path, name, settings, schedule, arguments):
    theirs, ours, x = torch.nn.Linear(3, 2).double(), nn.Linear(3, 2).double(), torch.randn(4, 3).double()
    ours.load_state_dict(theirs.state_dict())
    for library, model in ((torch, theirs), (rushlight, ours)):

        def start(library=library, model=model):
            groups = [{"params": [model.weight]}, {"params": [model.bias], "lr": 0.01}]
            return getattr(library.optim, name)(groups, **settings)

        optimizer = start()
        scheduler = getattr(library.optim.lr_scheduler, schedule)(optimizer, *arguments)
        for step in range(5):
            optimizer.zero_grad()
            library.nn.functional.mse_loss(model(x), x[:, :2]).backward()
            library.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            scheduler.step()
            if step == 2 and library is rushlight:
                rushlight.save_weights(tmp_path / "state.pt", optimizer.state_dict())
                optimizer = scheduler.optimizer = start()
                optimizer.load_state_dict(rushlight.load_weights(tmp_path / "state.pt"))
    assert_same(ours.state_dict(), dict(theirs.state_dict()), 1e-10)


SCHEDULES = [
    ("LambdaLR", (lambda step: 1 / (1 + step),)),
    ("StepLR", (3, 0.5)),
    ("MultiStepLR", ([0, 4, 4, 7],)),
    ("ExponentialLR", (0.8,)),
    ("LinearLR", (0.2, 0.9, 6)),
    ("CosineAnnealingLR", (4, 1e-3)),
    ("CosineAnnealingLR", (2.5,)),
    ("StepLR", (4, 0.0)),
    ("ExponentialLR", (1e-200,)),
    ("LinearLR", (0.5, 0.0, 3)),
    ("LinearLR", (0.5, 1.0, 0)),
]


@pytest.mark.parametrize(("name", "arguments"), SCHEDULES)
def test_schedules_compound_and_resume_as_pytorchs_do(name, arguments):
    def rates(library):
        def start():
            optimizer = library.optim.SGD(library.nn.Linear(1, 1).parameters(), lr=0.5)
            schedulers = library.optim.lr_scheduler
            return optimizer, getattr(schedulers, name)(optimizer, *arguments), schedulers.StepLR(optimizer, 2, 0.9)

        parts = start()
        for step in range(14):
            for part in parts:
                part.step()
            yield parts[0].param_groups[0]["lr"]
            if step == 2:
                parts[0].param_groups[0]["lr"] *= 0.7
            if step == 5:
                states, parts = [part.state_dict() for part in parts], start()
                for part, state in zip(parts, states, strict=True):
                    part.load_state_dict(state)

    assert list(rates(rushlight)) == pytest.approx(list(rates(torch)), rel=1e-12)


@pytest.mark.parametrize(("name", "arguments"), SCHEDULES)
def test_schedules_resume_from_pytorchs_state(name, arguments):
    def start(library):
        optimizer = library.optim.SGD(library.nn.Linear(1, 1).parameters(), lr=0.5)
        return optimizer, getattr(library.optim.lr_scheduler, name)(optimizer, *arguments)

    theirs, ours = start(torch), start(rushlight)
    for part in theirs * 2:
        part.step()
    for part, source in zip(ours, theirs, strict=True):
        part.load_state_dict(source.state_dict())
    for _ in range(8):
        for part in (*theirs, *ours):
            part.step()
        assert ours[1].get_last_lr() == pytest.approx(theirs[1].get_last_lr(), rel=1e-12)


@pytest.mark.parametrize("name", ["CrossEntropyLoss", "MSELoss", "L1Loss", "BCELoss", "BCEWithLogitsLoss"])
def test_losses(name):
    x, target = torch.rand(2, 4, 3)
    assert_same(getattr(nn, name)(reduction="sum")(x, target), getattr(torch.nn, name)(reduction="sum")(x, target))


SETTINGS = {"float64": ({"lr": 1e-2, "momentum": 0.9}, 1e-6), "float32": ({"lr": 1e-4}, 1e-3)}


def assert_ten_steps_agree(ours, theirs, dtype, batches, loss_of):
    settings, tolerance = SETTINGS[dtype]
    histories = []
    for library, model in ((rushlight, ours), (torch, theirs)):
        optimizer, losses = library.optim.SGD(model.parameters(), **settings), []
        for inputs, target in batches:
            optimizer.zero_grad()
            loss = loss_of(library.nn.functional, model(*inputs), target)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        histories.append(losses)
    assert histories[0] == pytest.approx(histories[1], abs=tolerance) and len(set(histories[1])) == 10
    if dtype == "float64":
        final = ours.state_dict()  # TorchScript also lists the buffers that aren't persistent.
        assert_same({name: final[name] for name in theirs.state_dict()}, theirs.state_dict(), tolerance)


@pytest.mark.parametrize("dtype", [pytest.param("float64", marks=pytest.mark.full), "float32"])
def test_full_fine_tuning_of_resnet18(dtype):
    theirs = models.build("resnet18").to(getattr(torch, dtype)).requires_grad_().train()
    ours = load(theirs, threads=2).requires_grad_()
    batches = [((torch.randn(4, 3, 64, 64).to(getattr(torch, dtype)),), torch.randint(1000, (4,))) for _ in range(10)]
    assert_ten_steps_agree(
        ours, theirs, dtype, batches, lambda functions, y, target: functions.cross_entropy(y, target)
    )


class TorchLoRA(torch.nn.Module):
    def __init__(self, base, like):
        super().__init__()
        self.base = base
        self.lora_A, self.lora_B = (
            torch.nn.Parameter(torch.from_dlpack(x).clone()) for x in (like.lora_A, like.lora_B)
        )

    def forward(self, x):
        return self.base(x) + x @ self.lora_A.T @ self.lora_B.T


@pytest.mark.parametrize("dtype", [pytest.param("float64", marks=pytest.mark.full), "float32"])
def test_lora_on_minilm(dtype):
    theirs = models.build("minilm").to(getattr(torch, dtype))
    mask = (torch.arange(12) < torch.tensor([[12], [9]])).long()
    batches = [
        ((torch.randint(1000, 30000, (2, 12)), mask), torch.randn(2, 12, 384).to(getattr(torch, dtype)))
        for _ in range(10)
    ]
    ours = load(torch.jit.trace(copy.deepcopy(theirs), batches[0][0], check_trace=False), threads=2)
    for path, _ in ours.named_modules():
        if path.endswith(("query", "value")):
            adapter = ours.replace_module(path, nn.LoRA(ours[path], 4))
            theirs.set_submodule(path, TorchLoRA(theirs.get_submodule(path), adapter))
    assert_ten_steps_agree(ours, theirs, dtype, batches, lambda functions, y, target: functions.mse_loss(y, target))


def test_lora_on_a_convolution_starts_as_the_base_and_trains():
    model, x = load(torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, 2, 1))), torch.randn(1, 3, 8, 8)
    before = model(x)
    model[0] = nn.LoRA(model[0], 2)
    assert_same(model(x), before)
    model(x).sum().backward()
    optim.SGD(model, lr=0.1).step()
    assert model(x).sum() < before.sum() and model[0].base.weight.grad is None
