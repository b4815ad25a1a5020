"""Each scheduler gives PyTorch's rates and momenta: from the start, after a restart, and from PyTorch's own state."""

import pytest
import torch

import rushlight

pytestmark = pytest.mark.filterwarnings("ignore")

METRICS = [5, 4, 4, 4.1, 4, 3, 3.5, 3.5, 3.5, 3.5, 6, 7, 7, 7]
SCHEDULERS = [
    lambda s, o: s.LambdaLR(o, [lambda step: 1 / (1 + step), lambda step: 0.9**step]),
    lambda s, o: s.MultiplicativeLR(o, lambda step: 0.9),
    lambda s, o: s.StepLR(o, 3),
    lambda s, o: s.MultiStepLR(o, [2, 6, 6]),
    lambda s, o: s.ConstantLR(o, 0.5, 7),
    lambda s, o: s.LinearLR(o, 0.1, 0.8, 9),
    lambda s, o: s.PolynomialLR(o, 9, 2.0),
    lambda s, o: s.CosineAnnealingLR(o, 6, 0.01),
    lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2, 0.01),
    lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.2], 2, 3, "triangular2"),
    lambda s, o: s.CyclicLR(o, 0.01, 0.1, 3, mode="exp_range", gamma=0.9, cycle_momentum=False),
    lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda cycle: 1 / cycle),
    lambda s, o: s.OneCycleLR(o, [0.1, 0.2], 14),
    lambda s, o: s.OneCycleLR(o, 0.1, epochs=3, steps_per_epoch=5, anneal_strategy="linear", three_phase=True),
    lambda s, o: s.ReduceLROnPlateau(o, patience=1, cooldown=1, min_lr=[0.01, 0]),
    lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 2, 0.5, "abs"),
    lambda s, o: s.SequentialLR(o, [s.LinearLR(o, 0.1), s.CosineAnnealingLR(o, 5), s.ExponentialLR(o, 0.9)], [3, 8]),
    lambda s, o: s.SequentialLR(o, [s.ConstantLR(o), s.CosineAnnealingWarmRestarts(o, 3)], [2]),
    lambda s, o: s.ChainedScheduler([s.ConstantLR(o, 0.5, 3), s.ExponentialLR(o, 0.9)]),
]


def start(library, make, name="SGD"):
    groups = [{"params": [library.ones(1, requires_grad=True)], "lr": rate} for rate in (0.5, 0.2)]
    optimizer = getattr(library.optim, name)(groups)
    return optimizer, make(library.optim.lr_scheduler, optimizer)


def history(optimizer, scheduler, steps):
    found = []
    for step in steps:
        scheduler.step(*[METRICS[step]] * ("Plateau" in type(scheduler).__name__))
        found += [value for group in optimizer.param_groups for value in group.get("betas", [group.get("momentum")])]
        found += scheduler.get_last_lr()
    return found


@pytest.mark.parametrize("name", ["SGD", "Adam"])
@pytest.mark.parametrize("make", SCHEDULERS)
def test_rates_and_momenta(make, name, tmp_path):
    ours, theirs = start(rushlight, make, name), start(torch, make, name)
    assert history(*ours, range(5)) == pytest.approx(history(*theirs, range(5)), rel=1e-12)
    rushlight.save_weights(tmp_path / "state.pt", [part.state_dict() for part in ours])
    restarts = [start(rushlight, make, name) for _ in range(2)]
    for parts, states in zip(
        restarts, (rushlight.load_weights(tmp_path / "state.pt"), [x.state_dict() for x in theirs])
    ):
        for part, state in zip(parts, states):
            part.load_state_dict(state)
    want = history(*theirs, range(5, 14))
    for parts in (ours, *restarts):
        assert history(*parts, range(5, 14)) == pytest.approx(want, rel=1e-9, abs=1e-15)


@pytest.mark.parametrize("make", SCHEDULERS[2:9])
def test_a_jump_to_an_epoch(make):
    ours, theirs = start(rushlight, make)[1], start(torch, make)[1]
    for epoch in (4, 11, 1, 6.5):
        ours.step(epoch)
        theirs.step(epoch)
        assert ours.get_last_lr() == pytest.approx(theirs.get_last_lr(), rel=1e-12)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("StepLR", (2,)),
        ("ExponentialLR", (0.9,)),
        ("CosineAnnealingLR", (9,)),
        ("LinearLR", ()),
        ("MultiStepLR", ([4, 6],)),
        ("ConstantLR", (0.5, 4)),
        ("PolynomialLR", (9,)),
        ("OneCycleLR", (1, 14)),
    ],
)
def test_resuming_by_last_epoch(name, arguments):
    def rates(library):
        optimizer, scheduler = start(library, lambda s, o: getattr(s, name)(o, *arguments))
        history(optimizer, scheduler, range(4))
        return history(optimizer, type(scheduler)(optimizer, *arguments, last_epoch=3), range(6))

    assert rates(rushlight) == pytest.approx(rates(torch), rel=1e-12)
