"""Random operators have PyTorch's distributions, though not its streams."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import rushlight
from oracle import as_torch, load
from rushlight.ops import call

COUNT = 20_000
ONES = torch.ones(COUNT)
WEIGHTS = torch.tensor([1.0, 0.0, 5.0, 2.0, 0.5])


@pytest.fixture(autouse=True)
def seeded_stream():
    call("aten::manual_seed", 0)


def draw(name, *args, **kwargs):
    return as_torch(call(f"aten::{name}", *args, **kwargs))


def assert_same_distribution(got, want):
    """The two-sample Kolmogorov-Smirnov test, at a level of one in a million."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    got, want = ((torch.view_as_real(x) if x.is_complex() else x).double().flatten().sort().values for x in (got, want))
    points = torch.cat([got, want]) + 1e-5  # Steps that differ only by rounding count as one.
    distance = (torch.searchsorted(got, points) - torch.searchsorted(want, points)).abs().max() / len(got)
    assert distance < 3.81 / len(got) ** 0.5


@pytest.mark.parametrize(
    "name, args",
    [
        ("rand", ([COUNT],)),
        ("randn", ([COUNT],)),
        ("rand_like", (ONES.half(),)),
        ("randn_like", (ONES.cfloat(),)),
        ("randint", (7, [COUNT])),
        ("randint", (-(2**63), 2**63 - 1, [COUNT])),
        ("randint_like", (ONES, -3, 4)),
        ("random_", (ONES.byte(),)),
        ("random_", (ONES.bool(),)),
        ("uniform_", (ONES.double(), -2.0, 5.0)),
        ("normal_", (ONES, 3.0, 0.5)),
        ("normal", (ONES * 2, ONES * 3)),
        ("normal", (1.0, 2.0, [COUNT])),
        ("log_normal_", (ONES,)),
        ("exponential_", (ONES, 3.0)),
        ("geometric_", (ONES, 0.2)),
        ("cauchy_", (ONES, 1.0, 2.0)),
        ("bernoulli", (ONES * 0.3,)),
        ("bernoulli_", (ONES.long(), 0.8)),
        *(("_standard_gamma", (ONES * shape,)) for shape in (0.01, 0.6, 1, 3, 1e6)),
        *(("poisson", (ONES * rate,)) for rate in (0, 0.2, 7, 30, 500, 1e6)),
        *(("binomial", (ONES * n, ONES * p)) for n, p in ((5, 0.3), (40, 1), (40, 0), (100, 0.9), (1e6, 1e-5))),
        ("_sample_dirichlet", (WEIGHTS.repeat(COUNT // 5, 1) + 0.5,)),
        ("multinomial", (WEIGHTS, COUNT, True)),
        ("multinomial", (WEIGHTS.repeat(COUNT, 1), 2)),
        ("dropout", (ONES, 0.3, True)),
        ("dropout_", (ONES, 1.0, True)),
        ("alpha_dropout", (ONES, 0.3, True)),
        ("feature_dropout", (ONES.view(100, -1, 1), 0.6, True)),
        ("rrelu", (-ONES, 0.1, 0.4, True)),
    ],
)
def test_distribution(name, args):
    def fresh():
        return [arg.clone() if isinstance(arg, torch.Tensor) else arg for arg in args]

    assert_same_distribution(draw(name, *fresh()), getattr(torch.ops.aten, name)(*fresh()))


def test_rounding_never_reaches_the_upper_bound():
    assert draw("rand_like", ONES.bfloat16()).max() < 1
    assert draw("uniform", ONES.bfloat16(), 2.0, 3.0).max() < 3


def test_permutations_are_equally_likely():
    orders, counts = torch.stack([draw("randperm", 3) for _ in range(1200)]).unique(dim=0, return_counts=True)
    assert orders.sort().values.tolist() == [[0, 1, 2]] * 6
    assert counts.min() > 150


def test_multinomial_takes_each_category_with_weight_once():
    assert draw("multinomial", WEIGHTS.repeat(50, 1), 4).sort().values.tolist() == [[0, 2, 3, 4]] * 50


def test_dropout_masks():
    planes = draw("feature_dropout", torch.ones(8, 8, 5), 0.5, True)
    assert planes.equal(planes[..., :1].expand(-1, -1, 5))
    values, mask = map(as_torch, call("aten::native_dropout", ONES, 0.75, True))
    assert values.equal(mask * 4.0)


def test_a_model_draws_afresh_until_it_is_seeded_again():
    def noisy(x):
        return x + torch.randn(4) - torch.randn(4)

    model = load(noisy)
    first, second = (as_torch(model(torch.zeros(4))) for _ in range(2))
    assert first.all() and not first.equal(second)
    call("aten::manual_seed", 0)
    assert as_torch(model(torch.zeros(4))).equal(first)


def test_threads_never_share_numbers():
    with ThreadPoolExecutor(4) as pool:
        numbers = torch.cat(list(pool.map(lambda _: draw("randint", 2**62, [1000]), range(40))))
    assert len(numbers.unique()) == len(numbers)


@pytest.mark.parametrize(
    "name, args, message",
    [
        ("randint", (3, 3, [1]), "no integer from 3 up to 3"),
        ("random", (ONES.byte(), 300), "uint8 doesn't hold the integers from 0 to 299"),
        ("bernoulli", (ONES * 2,), "between 0 and 1, but is 2"),
        ("dropout", (ONES, 1.5, False), "between 0 and 1, but is 1.5"),
        ("multinomial", (WEIGHTS, 6), "6 samples can't be drawn from 5 categories without replacement"),
        ("multinomial", (-WEIGHTS, 1), "must be finite and not negative"),
        ("multinomial", (WEIGHTS * 0, 1), "all the weights of a row are zero"),
    ],
)
def test_errors(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        call(f"aten::{name}", *args)
